"""No password is shown, and none is taken for a host. Nothing here connects to anything."""

import os
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import refusal, streamer

from streamer import StreamerError
from streamer.live.config import read_config
from streamer.video.addresses import Address

MISTYPED = [
    "admin:s3cr3t@127.0.0.1/live",
    "rtsp:/admin:s3cr3t@127.0.0.1/live",
    "rtsp//admin:s3cr3t@127.0.0.1/live",
    "'rtsp://admin:s3cr3t@127.0.0.1/live'",
    "127.0.0.1/user=admin&password=s3cr3t",
    "rtsp://admin:s3cr3t",
    "rtsp://admin:s3cr3t@",
    "rtsp://admin:s3cr3t@127.0.0.1:99999/live",
    "rtsp://127.0.0.1:55x/user=admin&password=a@s3cr3t",
    "rtsp://admin:a@s3cr3t/b@127.0.0.1/live",
    "file://admin:s3cr3t@127.0.0.1/live",
]


@pytest.mark.parametrize(
    "text, name",
    [
        ("rtsp://admin:s3cret@cam:554/live?token=s3cret", "rtsp://cam:554/live"),
        ("rtsp://admin:s3@c/r?et#@cam/live", "rtsp://cam/live"),
        ("http://cam/video?user=me@home&pwd=s3cret", "http://cam/video"),
        ("rtsp://cam/user=admin&password=s3cret&channel=1", "rtsp://cam/user=admin"),
        ("rtsp://cam:554/user=admin&password=s3@s3x&channel=1", "rtsp://cam:554/user=admin"),
        ("rtsp://me:s3@cam/user=admin_password=s3#@s3", "rtsp://cam/user=admin"),
        ("http://cam/video;token=s3cret", "http://cam/video"),
        ("rtsp://me@home.example:s3cret@[::1]:554/live", "rtsp://[::1]:554/live"),
        ("rtsp://cam/live@main", "rtsp://cam/live@main"),
        (" RTSP://admin:s3cret@cam ", "rtsp://cam"),
        ("udp://@:1234", "udp://:1234"),
        ("0", "0"),
        ("clips/a@b?.mp4", "clips/a@b?.mp4"),
    ],
)
def test_a_source_is_named_without_its_secrets(text, name):
    assert Address(text).name == name
    assert "s3" not in repr(Address(text))


@pytest.mark.parametrize("password", ["p@ss#1", "a/b?c", "100%", "a b+c:d", "pä@ß", "#"])
def test_a_raw_password_is_escaped_for_the_connection(password):
    url = urlsplit(Address(f"rtsp://admin:{password}@cam:554/live").url.with_secrets)
    assert (url.hostname, url.port, url.path) == ("cam", 554, "/live")
    assert (url.username, unquote(url.password)) == ("admin", password)


def test_an_escaped_password_and_one_in_the_path_are_sent_as_written():
    for text in "rtsp://admin:p%40ss%231@cam/live", "rtsp://cam/user=a&password=Hunter@2024x&c=1":
        assert Address(text).url.with_secrets == text


@settings(max_examples=500)
@given(st.text("a1@#/?:&.", min_size=1, max_size=8))
def test_any_password_gives_the_right_host_or_a_refusal(password):
    try:
        address = Address(f"rtsp://admin:{password}@cam/live")
    except StreamerError as error:
        assert "two hosts" in str(error) and set(password) & set("/?")
    else:
        assert address.name == "rtsp://cam/live"
        assert unquote(urlsplit(address.url.with_secrets).password) == password


@pytest.mark.parametrize("text", MISTYPED)
def test_what_does_not_parse_is_not_shown(text, tmp_path, monkeypatch):
    monkeypatch.setenv("PW", "s3cr3t")
    config = tmp_path / "cameras.toml"
    for url in text, text.replace("s3cr3t", "${PW}"):
        config.write_text(f'[[cameras]]\nname = "gate"\nurl = "{url}"')
        with pytest.raises(StreamerError, match="camera gate") as refused:
            read_config(config)
        assert "s3cr3t" not in str(refused.value)


def test_a_variable_in_what_is_no_url_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("PW", "s3cr3t")
    (config := tmp_path / "cameras.toml").write_text('[[cameras]]\nname = "a"\nurl = "cam/${PW}"')
    with pytest.raises(StreamerError, match="neither a URL nor a file"):
        read_config(config)


def test_a_file_may_have_a_name_that_looks_like_a_password(tmp_path):
    (clip := tmp_path / "13:00@gate.mp4").touch()
    (config := tmp_path / "a.toml").write_text(f'[[cameras]]\nname = "a"\nurl = "{clip.name}"')
    assert read_config(config).cameras[0].address.path == clip


def test_no_command_repeats_a_mistyped_address(model_file, snow, tmp_path):
    text = MISTYPED[1]
    watch = "watch", "-m", model_file, "--publish", "tcp://127.0.0.1:*"
    assert "s3cr3t" not in refusal(*watch, text)
    assert "s3cr3t" not in refusal(*watch, snow, f"--mqtt={text.replace('rtsp', 'mqtt')}")
    assert "s3cr3t" not in streamer("doctor", text.replace(":/", "://"), code=2).stderr
    assert "s3cr3t" not in streamer(text, code=2).stderr  # the command was forgotten
    (config := tmp_path / "cameras.toml").write_text(
        f'mqtt.url = "me:${{PW}}@127.0.0.1"\n[[cameras]]\nname = "a"\nurl = "{snow}"'
    )
    done = streamer("doctor", config, code=2, env=os.environ | {"PW": "s3cr3t"})
    assert "mqtt://[USER" in done.stderr and "s3cr3t" not in done.stdout + done.stderr

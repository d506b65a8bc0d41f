"""The shell of the web app: its guards, signing in, and the `review` command."""

import re
from pathlib import Path

import pytest
from browsing import reviewing
from support import ROOT, refusal, streamer

from streamer.cli.app import _with_web_address

TOKEN, OTHER_TOKEN = "s3cr3t" * 3, "0th3r" * 4


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with reviewing(tmp_path_factory.mktemp("empty"), STREAMER_WEB_TOKEN=TOKEN) as app:
        yield app


def test_every_path_is_guarded(guarded):
    known = {"Authorization": f"Bearer {TOKEN}"}
    for path in "/", "/app.js", "/metrics", "site", "recordings/any", "models/any":
        assert guarded.status(path) == guarded.status(path, Authorization="Bearer no") == 401
        assert guarded.status(path, Origin="http://elsewhere.example", **known) == 403
        assert guarded.status(path, {}, Sec_Fetch_Site="cross-site", **known) == 403
        assert guarded.status(path, {}, Content_Type="text/plain", **known) == 415
    assert guarded.status("site", **known) == guarded.status("/healthz") == 200
    assert guarded.status("/%2e%2e/guard.py", **known) == 404


def test_a_refused_token_is_called_that(page, guarded):
    page.goto(guarded.url)
    assert not page.is_visible("[role=alert]")
    page.fill("#token", OTHER_TOKEN)
    page.keyboard.press("Enter")
    page.wait_for_selector("text=That token was refused")
    page.fill("#token", TOKEN)
    page.keyboard.press("Enter")
    page.wait_for_selector("#site:has-text('empty')")
    assert TOKEN not in page.url
    page.context.clear_cookies()
    page.evaluate("import('./lib/api.js').then(({ get }) => get('site')).catch(() => {})")
    page.wait_for_selector("#banner:has-text('The token was refused')")


def test_two_apps_on_one_host_both_stay_signed_in(page, guarded, tmp_path):
    with reviewing(tmp_path, STREAMER_WEB_TOKEN=OTHER_TOKEN) as other:
        page.goto(f"{guarded.url}?token={TOKEN}")
        page.goto(f"{other.url}?token={OTHER_TOKEN}")
        assert [page.goto(app.url).status for app in (guarded, other)] == [200, 200]


def test_review_refuses_what_it_cannot_serve(tmp_path, rain):
    assert "no such file or folder" in refusal("review", tmp_path / "nothing")
    assert "not a folder" in refusal("review", rain)
    assert "STREAMER_WEB_TOKEN" in refusal("review", tmp_path, "--web", "0.0.0.0:8080")


def test_no_script_turns_text_into_markup():
    scripts = list(Path(ROOT, "streamer/web/static").rglob("*.js"))
    risky = r"erHTML *\+?=[^=]|insertAdjacentHTML|document\.write|\beval\("
    assert scripts and not [path for path in scripts if re.search(risky, path.read_text())]


def test_the_web_option_may_have_no_address():
    assert _with_web_address(["--web", "rtsp://cam:554"]) == [
        "--web=127.0.0.1:8080",
        "rtsp://cam:554",
    ]
    assert _with_web_address(["--web", "[::1]:9000"]) == ["--web", "[::1]:9000"]


def test_the_report_stands_alone_and_shows_the_mistake(page, clips, tmp_path):
    rows = [
        f"{path},{'<i>rain' if path.parent.name == 'rain' or path.match('snow/3.mp4') else path.parent.name}"
        for path in clips.glob("*/*")
    ]
    (data := tmp_path / "data.csv").write_text("\n".join(["path,label", *rows]))
    streamer("evaluate", data, "--report", report := tmp_path / "report.html", "-j", 1)
    page.goto(report.as_uri())
    assert "<i>rain, taken for snow" in page.inner_text(
        "figcaption"
    ) and "snow/3.mp4" in page.inner_text("figcaption")
    assert page.eval_on_selector("figure img", "image => image.naturalWidth") == 240
    assert "motion" in page.inner_text("section:has-text('What each channel adds')")
    assert page.locator("svg circle").count() > 0

"""The Recordings page, in Chromium, against a real `review`."""

import shutil

import numpy as np
import pytest
from browsing import fits_a_phone, reviewing
from recorded import ODD, age, contents, nearest_time
from support import eventually, shared

from streamer.cli import footage

SEEN = """video => {
    const canvas = new OffscreenCanvas(48, 48), context = canvas.getContext("2d");
    context.imageSmoothingQuality = "high";
    context.drawImage(video, 0, 0, 48, 48);
    return [video.videoWidth / video.videoHeight, [...context.getImageData(0, 0, 48, 48).data]];
}"""
SEEK = """(video, time) => new Promise((resolve) => {
    video.pause();
    video.addEventListener("seeked", () => setTimeout(resolve, 50), { once: true });
    video.currentTime = time;
})"""


def has_read_all(app):
    totals = (overview := app.get("recordings/overview"))["totals"]
    return (
        not overview["activity"]["title"]
        and totals["files_read"] + totals["unreadable"] == totals["files"] == 3
    )


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """One street in the rain, where traffic passes twice. The folder cannot be written to."""
    root = tmp_path_factory.mktemp("recordings") / "gate"
    (root / "monday").mkdir(parents=True)
    footage.write_clip(
        root / "monday" / "long.mp4", [("rain", 25), ("traffic", 3), ("rain", 12)], seed=1
    )
    footage.write_clip(root / f"{ODD}.mkv", [("traffic", 4), ("rain", 4)], seed=1)
    (root / "broken.mp4").write_text("not a video")
    age(root)
    before = contents(root)
    root.chmod(0o555)
    yield root
    assert contents(root) == before


@pytest.fixture(scope="module")
def app(archive):
    with reviewing(archive) as app:
        eventually(lambda: has_read_all(app), "the reading")
        yield app


def playing_from(page, seconds):
    video = "document.querySelector('dialog video')"
    page.wait_for_function(f"() => {video}?.readyState > 2 && {video}.currentTime > {seconds}")


def test_a_new_user_goes_from_an_unusual_moment_to_a_model_by_keyboard(app, page):
    page.goto(app.url)
    cards = page.locator(".rec-card")
    assert "Cannot be read" in cards.filter(has_text="broken.mp4").inner_text()
    assert cards.locator("b").first.inner_text() == f"{ODD}.mkv"
    assert fits_a_phone(page)

    page.get_by_role("link", name="Least sure").click()
    page.get_by_role("link", name="Begin with the unusual moments").click()
    page.get_by_role("navigation", name="Folders").get_by_role("link", name="monday").click()
    page.locator(".rec-crumbs", has_text="monday").wait_for()
    cards.first.filter(has_text="at 0:2").wait_for()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    playing_from(page, 24)
    assert fits_a_phone(page)
    page.keyboard.press("t")
    page.keyboard.type("car\n")
    page.locator(".rec-timeline .labels", has_text="car").wait_for()

    track = page.locator(".rec-timeline .track").bounding_box()
    for number, (first, last) in enumerate([(2, 6), (10, 14), (16, 20)]):
        page.mouse.move(track["x"] + track["width"] * first / 40, track["y"] + 30)
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] * last / 40, track["y"] + 30)
        page.mouse.up()
        page.keyboard.press("1")
        page.locator(".rec-timeline .labels span").nth(number + 1).wait_for()
    page.keyboard.press("u")
    page.locator(".rec-timeline .labels span").nth(3).wait_for(state="detached")
    lessons = app.get("recordings/lessons")["lessons"]
    assert [each["label"] for each in lessons] == ["car", "background", "background"]
    assert 23.5 <= lessons[0]["start"] < lessons[0]["end"] <= 29.5
    assert [lessons[2]["start"], lessons[2]["end"]] == pytest.approx([10, 14], abs=0.1)

    page.keyboard.press("Escape")
    cards.first.locator(".chip", has_text="car").wait_for()
    page.keyboard.press("m")
    page.locator(".rec-example").wait_for()
    page.locator(".rec-crumbs a").click()
    assert "at 0:0" in cards.first.filter(has_text=ODD).inner_text()
    page.keyboard.press("j")
    page.keyboard.press("2")
    cards.first.locator(".chip", has_text="car").wait_for()

    page.get_by_role("button", name="Train").click()
    page.wait_for_url("**/#/models/my%20model")
    eventually(lambda: app.get("recordings/lessons")["is_trained"], "the first model")
    page.goto(app.url + "#/recordings/unsure")
    assert "%" in cards.first.locator(".words .chip").inner_text()
    eventually(lambda: not app.get("recordings/doubts")["is_looking"])
    leads = [np.ptp([*each["scores"].values()]) for each in app.get("recordings/doubts")["moments"]]
    assert len(leads) == 9
    assert leads == sorted(leads)
    assert page.title() != "1"


def test_words_that_cannot_be_searched_for_yet_find_names_and_say_what_to_do(app, page):
    page.goto(app.url)
    page.locator(".rec-card").first.wait_for()
    page.keyboard.press("/")
    page.keyboard.type("LONG\n")
    offer = page.locator(".rec-offer").inner_text()
    is_lacking = app.get("recordings/overview")["words"]["lack"]
    assert ("pip install" if is_lacking else "Turn on search by words") in offer
    assert page.locator(".rec-card b").all_inner_texts() == ["long.mp4"]


def test_a_file_in_pieces_plays_on_across_them_to_its_end_and_seeks_back(app, page, archive):
    (file,) = app.get("recordings/files", named="mkv")
    assert not file["is_plain"]
    page.goto(f"{app.url}#/recordings?file={file['id']}&t=4.3")
    playing_from(page, 4.3)
    video = page.locator("dialog video")
    video.evaluate("video => { video.playbackRate = 4 }")
    page.wait_for_function("() => document.querySelector('dialog video').ended")
    assert video.evaluate("video => [video.played.length, video.played.start(0)]") == [
        1,
        pytest.approx(4.3),
    ]
    video.evaluate(SEEK, 1.52)
    assert nearest_time(archive / file["name"], *video.evaluate(SEEN)) == pytest.approx(
        1.52, abs=0.1
    )


def test_a_plain_file_that_the_browser_gives_up_on_is_played_in_pieces(app, page):
    (file,) = app.get("recordings/files", named="long")
    page.route("**/video", lambda route: route.fulfill(body=b"damaged", content_type="video/mp4"))
    page.goto(f"{app.url}#/recordings?file={file['id']}&t=30")
    playing_from(page, 30)
    assert page.locator("dialog video").evaluate("video => video.played.start(0)") == 30


def test_requests_are_guarded_and_bad_ones_are_refused_in_words(app):
    (file,) = app.get("recordings/files", named="long")
    own = f"recordings/files/{file['id']}"
    assert app.status(f"{own}/video", Range="bytes=10-19") == 206
    for path, body in (f"{own}/video", None), ("recordings/pause", {"is_paused": True}):
        assert app.status(path, body, Origin="http://example.org") == 403
        assert app.status(path, body, Host="example.org") == 403
    for path in (
        "recordings/files/1/video",
        "recordings/files/99999999999999999999",
        "recordings/files?count=-1",
        f"{own}/piece?start=0&end=40",
        f"{own}/piece?start=nan&end=1",
        f"{own}/picture?t=1000",
        f"{own}/like?start=100&end=200",
        "recordings/search?words=car",
    ):
        assert app.status(path) == 400, path
    for folder in "..", "/", "monday/..", "mon", "\0":
        assert app.get("recordings/files", folder=folder) == []
        assert app.get(f"{own}/like", start=0, end=2, folder=folder) == []


def test_every_codec_sample_plays_upright_and_at_the_times_of_score(page, tmp_path):
    samples = shutil.copytree(shared("codec-samples"), tmp_path / "samples")
    samples.chmod(0o755)
    age(samples)
    with reviewing(samples) as app:
        eventually(
            lambda: (t := app.get("recordings/overview")["totals"])["files"] and not t["unseen"]
        )
        app.post("recordings/pause", {"is_paused": True})
        files = app.get("recordings/files")
        assert [each["name"] for each in files if each["fault"]] == ["sample_audio_only.mp4"]
        for file in (each for each in files if not each["fault"]):
            time = round(0.6 * file["seconds"], 3)
            page.goto(f"{app.url}#/recordings?file={file['id']}&t={time}")
            page.get_by_role("dialog", name=file["name"], exact=True).wait_for()
            if file["name"].endswith(".heic"):
                page.wait_for_function(
                    "() => document.querySelector('dialog img').naturalWidth == 1280"
                )
                continue
            page.wait_for_function("() => document.querySelector('dialog video').readyState > 1")
            (video := page.locator("dialog video")).evaluate(SEEK, time)
            found = nearest_time(samples / file["name"], *video.evaluate(SEEN), around=time)
            assert found == pytest.approx(time, abs=0.05), file["name"]

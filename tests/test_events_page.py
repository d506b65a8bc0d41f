"""The Events page, in Chromium, on a history that `score` made and `review` serves."""

import shutil
from types import SimpleNamespace

import pytest
from browsing import fits_a_phone, reviewing, stopped
from support import eventually, streamer

from streamer.cli import footage

CAMERA = '<img src=x onerror="document.title=1">/+#'
CONFIG = f"""
history = "history"
models = ["street.model"]
[[cameras]]
name = '{CAMERA}'
url = "0"
[[alerts]]
name = "<b>snow</b> again"
label = "snow"
above = 0.5
cooldown = 0
"""
PLAYS = (
    "() => document.querySelector('dialog video')?.getVideoPlaybackQuality().totalVideoFrames > 5"
)


@pytest.fixture(scope="module")
def site(tmp_path_factory, model_file, ffmpeg):
    """Three alerts. The oldest has a clip that browsers cannot play as it is."""
    folder = tmp_path_factory.mktemp("events")
    shutil.copy(model_file, folder)
    (config := folder / "cameras.toml").write_text(CONFIG)
    footage.write_clip(show := folder / "show.mp4", [("rain", 6), ("snow", 3)] * 2, seed=7)
    older = ffmpeg("-i", show, "-t", 9, "-c:v", "mpeg4", "-q:v", 2, folder / "older.avi")
    for path, began in (older, "2026-03-01T12:00"), (show, "2026-03-04T12:00"):
        streamer("score", path, "--config", config, "--recorded", began, "-j", 1)
    with reviewing(folder / "history") as app:
        yield SimpleNamespace(app=app, folder=folder)


@pytest.fixture
def app(site):
    yield site.app
    for alert in site.app.get("events/alerts"):
        site.app.post(f"events/alerts/{alert['id']}/verdict", {"is_right": None})
        site.app.post(f"events/alerts/{alert['id']}/mark", {"reviewed": False, "kept": False})


def lessons(app):
    return [clip["label"] for clip in app.get("models/street/clips")["clips"]]


def test_alerts_are_listed_and_each_plays_and_says_why_it_fired(page, app):
    page.goto(app.url)
    page.wait_for_function("() => document.querySelector('.alert img')?.naturalWidth > 0")
    assert page.locator(".alert .place").all_inner_texts() == [CAMERA] * 3
    assert page.inner_text(".alert .chip") == "<b>snow</b> again" and "1" not in page.title()
    assert page.locator(".alerts h2").count() == 2 and fits_a_phone(page)
    page.keyboard.press("Enter")
    for alert in app.get("events/alerts"):
        page.wait_for_url(f"**alert={alert['id']}")
        page.wait_for_selector(f".why img[src*='{alert['id']}']")
        page.wait_for_function(PLAYS)
        assert "said “snow”" in (why := page.inner_text(".because")) and "above 50%" in why
        assert page.locator(".trace .window.own").count() >= 2
        assert page.inner_text(".scores").split()[0] == "snow"
        page.wait_for_selector("[data-key=x][aria-pressed=true]")  # it has now been seen
        page.keyboard.press("j")
    page.reload()
    page.wait_for_function(PLAYS)


def test_one_key_makes_a_lesson_and_another_takes_it_back(page, app):
    page.goto(app.url)
    page.wait_for_selector(".alert")
    for key in "jrw":
        page.keyboard.press(key)
    page.wait_for_selector(".toast:has-text('waits for a label')")  # rain, or traffic?
    assert [each["is_right"] for each in app.get("events/alerts")] == [True, False, None]
    assert lessons(app) == [None, "snow"]

    page.click("text=Say what it was")
    page.click(".choice:has-text('traffic')")
    page.wait_for_selector(".toast:has-text('as “traffic”')")
    assert lessons(app) == ["traffic", "snow"]
    for left in [None, "snow"], ["snow"], []:
        page.keyboard.press("u")
        eventually(lambda left=left: lessons(app) == left)
    page.wait_for_selector(".total:has-text('3 new')")
    assert page.locator(".alert .badge").count() == 0


def test_alerts_are_filtered_and_marked(page, app):
    page.goto(app.url)
    page.fill("input[name=day]", "2026-03-04")
    page.wait_for_selector(".total:has-text('all days')")
    page.wait_for_selector(".alert")
    page.click("text=Mark all reviewed")
    page.wait_for_selector(".toast:has-text('2 alerts marked')")
    page.select_option("select[name=state]", "new")
    page.wait_for_selector("text=No such alerts")
    assert [each["reviewed"] for each in app.get("events/alerts")] == [True, True, False]
    page.click("text=Undo")
    page.wait_for_function("() => document.querySelectorAll('.alert.new').length === 2")


def test_a_timeline_goes_from_a_minute_to_a_month(page, app):
    page.goto(f"{app.url}#/events/timelines?span=60")
    page.wait_for_selector(".axis time:text-is('12:00:10')")
    assert page.locator(".timeline .name").all_inner_texts() == ["Alerts", "street"]
    assert page.locator(".alert-mark").count() == 2 and fits_a_phone(page)
    page.click(".alert-mark")
    page.wait_for_function(PLAYS)
    page.keyboard.press("Escape")
    page.click("text=Month")
    page.wait_for_selector(".axis time:has-text('Feb')")
    assert {"rain", "snow"} <= set(page.locator(".legend .chip span").all_inner_texts())
    page.click(".alert-mark[title^='2 alerts']")
    page.wait_for_selector("[aria-pressed=true]:text-is('Week')")


def test_a_server_that_stops_is_noticed_on_a_page_at_rest(page, app):
    page.goto(f"{app.url}#/events/timelines")
    page.wait_for_selector(".legend .chip")
    with stopped(app.process):
        page.wait_for_selector("#banner:has-text('out of date')")
    page.wait_for_selector("#banner", state="hidden")


def test_colours_have_names_do_not_repeat_and_ignore_arrival(page, app):
    colours = """async labels => {
        const { know, colour } = await import("./lib/labels.js");
        know(labels);
        return Object.fromEntries(labels.map((label) => [label, colour(label)]));
    }"""
    labels, found = ["unknown", "normal", *(f"class {number}" for number in range(40))], []
    for order in labels, labels[::-1]:
        page.goto(app.url)
        page.wait_for_selector(".alert")
        found.append(page.evaluate(colours, order))
    assert found[0] == found[1] and len(set(found[0].values())) == len(labels)


def test_no_request_leaves_the_history_and_bad_ones_are_refused(site, app):
    (site.folder / "history/alerts/link.jpg").symlink_to(site.folder / "cameras.toml")
    for name in "link", "..%2F..%2Fshow", "%2e%2e", "%00", "x" * 5000:
        for end in "", "/picture", "/video", "/piece?start=0&end=1":
            assert app.status(f"events/alerts/{name}{end}") == 404
    for query in "start=0&end=0", "start=nan&end=1", "start=0&end=1e11", "start=0&end=9&columns=0":
        assert app.status(f"events/timeline?camera=x&{query}") == 400
    assert app.status("events/alerts?state=1;--") == 400
    assert app.get("events/alerts", camera="' OR 1 --") == []
    assert app.status("events/overview", Host="rebound.example") == 403

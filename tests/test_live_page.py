"""The Live page, in Chromium, on a real `watch` with real cameras."""

import base64
import json
import shutil
import signal
import subprocess
from urllib.parse import quote

import cv2
import numpy as np
import psutil
import pytest
from browsing import App, fits_a_phone, stopped
from prometheus_client.parser import text_string_to_metric_families
from support import PATIENCE, PROGRAM, RtspServer, eventually, free_port, running, shared
from watching import Watch

from streamer.cli import footage
from streamer.faces.detection import DETECTOR_VARIABLE, detector

ODD = '<img src=x onerror="document.title=1">/+#'
LONG = "rtsp://127.0.0.1:554/a/very/long/address/of/the/camera/in/the/back/yard/stream/1"
TILE = ".tile:has(h2:has-text('onerror'))"
LABELLED = f"{TILE}[data-health=online] .labels .chip"


class Scene:
    """One camera that alternates between rain and snow, with two models, and one that is offline."""

    def __init__(self, folder, server, model_file):
        shutil.copy(model_file, folder / "second.model")
        self.folder, self.port = folder, free_port()
        self.cameras = {ODD: server.url("cam"), LONG: server.url("nothing")}
        rule = '[[alerts]]\nlabel = "snow"\nabove = 0.5\ncooldown = 0'
        settings = f'web = ":{self.port}"\nhistory = "history"\n{rule}'
        models = f'{shutil.copy(model_file, folder)}", "second.model'
        self.watch = Watch(folder, models, self.cameras, settings)

    def camera(self):
        return self.app.post("live/state", {"cameras": [ODD]})["cameras"][0]


@pytest.fixture(scope="module")
def scene(tmp_path_factory, model_file):
    folder = tmp_path_factory.mktemp("live")
    footage.write_clip(clip := folder / "changing.mp4", [("rain", 5), ("snow", 3)], seed=1)
    with RtspServer(folder) as server:
        scene = Scene(folder, server, model_file)
        scene.feed = server.publish("cam", clip)
        with scene.watch.started(XDG_STATE_HOME=str(folder / "state")):
            scene.app = App(scene.port, scene.watch.process)
            yield scene


@pytest.fixture
def live(page, scene):
    page.goto(scene.app.url)
    page.wait_for_selector(LABELLED)
    return page


def test_tiles_follow_labels_alerts_and_outages(live):
    for label in "rain", "snow":
        live.wait_for_selector(f"{LABELLED}:has-text('{label}')")
    live.wait_for_selector(f"{TILE} .open-alerts:has-text('snow')")
    assert live.locator(".tile h2").all_inner_texts() == [ODD, LONG] and "1" not in live.title()
    assert live.locator(f"{TILE} .strips .name").all_inner_texts() == ["street", "second"]
    assert live.eval_on_selector(f"{TILE} img", "image => image.naturalWidth") == 320
    offline = live.inner_text(".tile[data-health=offline]")
    assert "Offline" in offline and "0 s" not in offline and "fps" not in offline
    assert fits_a_phone(live)
    is_cut = "names => names.some(name => name.scrollWidth > name.clientWidth)"
    assert not live.eval_on_selector_all(".tile h2", is_cut)

    for key in "j", "Enter":
        live.keyboard.press(key)
    live.wait_for_selector(".enlarged .labels .chip")
    live.wait_for_selector(".timeline .legend .chip:has-text('snow')")
    assert live.locator(".timeline .name").all_inner_texts() == ["Alerts", "second", "street"]
    live.click("aside .alert:has(img)")
    live.wait_for_selector("dialog .because:has-text('snow')")


def test_metrics_are_served_and_other_sites_are_refused(live, scene):
    app, looking = scene.app, {"cameras": [ODD]}
    assert app.status("live/state", looking, Origin=app.url[:-1]) == 200
    assert app.status("live/state", looking, Origin="http://elsewhere.example") == 403
    assert app.status("live/state", looking, Host=f"rebound.example:{scene.port}") == 403
    assert app.status("live/state", {"cameras": 3}) == 400
    families = text_string_to_metric_families(app.open("/metrics").read().decode())
    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert [samples["streamer_camera_online", name] for name in (ODD, LONG)] == [1, 0]
    assert any(key[0] == "streamer_windows_total" and {ODD, "scene"} < set(key) for key in samples)


def test_a_moment_is_taught_however_long_its_label_takes(live, scene):
    live.keyboard.press("j")
    live.keyboard.press("t")
    live.wait_for_function("() => document.querySelector('dialog img')?.naturalWidth > 0")
    scene.watch.child("capture <img").kill()  # and with it the camera's last minute
    live.keyboard.type("<b>sleet\n")
    live.wait_for_selector(".toast:has-text('Taught to street as “<b>sleet”')")
    assert [clip["label"] for clip in scene.app.get("models/street/clips")["clips"]] == ["<b>sleet"]
    live.click("text=Undo")
    live.wait_for_selector(".toast:has-text('Undone')")
    assert not scene.app.get("models/street/clips")["clips"]


def assert_stale(live, words):
    live.wait_for_selector(f"{TILE}:not([data-health=online]) .fault:has-text('{words}')")
    assert not live.locator(f"{TILE} :is(.chip, .box)").count()
    assert "1 of 2 online" not in live.inner_text(".summary")


def test_a_stopped_watch_shows_as_out_of_date(live, scene):
    with stopped(scene.watch.process):
        assert_stale(live, "Out of date since")
        live.wait_for_selector("#banner:has-text('No answer')")
    live.wait_for_selector(LABELLED)
    assert not live.is_visible("#banner")


def test_a_stalled_link_shows_as_out_of_date(live):
    live.route("**/api/live/state", lambda request: None)  # held, and never answered
    assert_stale(live, "Out of date since")
    live.unroute_all(behavior="ignoreErrors")
    live.wait_for_selector(LABELLED)


def test_stopped_encoders_leave_no_old_labels(live, scene):
    family = psutil.Process(scene.watch.process.pid).children(recursive=True)
    with stopped(*(each for each in family if "streamer encoder" in " ".join(each.cmdline()))):
        assert_stale(live, "No labels since")
    live.wait_for_selector(LABELLED)


def test_a_stalled_camera_leaves_no_old_labels(live, scene):
    with stopped(scene.feed):
        assert_stale(live, "since")
    live.wait_for_selector(LABELLED)


def test_a_camera_that_is_added_again_starts_anew(live, scene):
    eventually(lambda: scene.camera()["labelled"] > 8)
    for cameras, state in ({LONG: scene.cameras[LONG]}, "detached"), (scene.cameras, "visible"):
        scene.watch.configure(cameras)
        scene.watch.process.send_signal(signal.SIGHUP)
        live.wait_for_selector(TILE, state=state)
    live.wait_for_selector(LABELLED)
    camera = scene.app.post("live/state", {"cameras": [ODD]})["cameras"][1]
    ends = [end for row in camera["rows"] for runs in row["runs"].values() for _, end in runs]
    assert ends and max(ends) <= camera["labelled"]


def test_a_drawn_zone_takes_effect_and_leaves_the_config_alone(page, scene):
    written = scene.watch.config.read_bytes()
    page.goto(f"{scene.app.url}#/live/{quote(ODD, safe='')}")
    page.wait_for_selector(".labels .chip")
    page.keyboard.press("z")
    sheet = page.locator(".zone-sheet").bounding_box()
    for act, across, down in ("down", 0.75, 1.2), ("up", 0.25, 0.5):
        page.mouse.move(
            sheet["x"] + across * sheet["width"], sheet["y"] + min(down, 0.9) * sheet["height"]
        )
        getattr(page.mouse, act)()
    page.wait_for_selector(".zone-row input:focus")
    page.keyboard.type("<i>lane")
    page.uncheck(".zone-row label:has-text('second') input")
    page.click("text=Save")
    page.wait_for_selector(".overlay .zone:has-text('<i>lane')")
    assert scene.watch.expect(ODD, kind="window", zone="<i>lane")["model"].startswith("street@")
    scene.watch.expect(ODD, kind="window", model="second@")  # the whole picture goes on
    saved = (path := scene.folder / "cameras.zones.json").read_bytes()
    (zone,) = json.loads(saved)["cameras"][ODD]["zones"]
    assert zone["crop"] == pytest.approx([0.25, 0.5, 0.5, 0.4], abs=0.01)
    assert scene.watch.config.read_bytes() == written

    def refusal(*zones):
        return scene.app.open("live/zones", {"camera": ODD, "drawing": {"zones": zones}}).read()

    assert b"Two zones" in refusal(zone, zone)
    assert b"some of second, street" in refusal(zone | {"models": ["/etc/passwd"]})
    scene.watch.config.write_bytes(written + b'[[alerts]]\nlabel = "rain"\nzone = "<i>lane"\n')
    assert b"Alert rain" in refusal() and path.read_bytes() == saved
    scene.watch.config.write_bytes(written)


def worst_fit(picture, boxes):
    """The least overlap that any of the boxes has with a face that is found in the picture."""
    faces = np.array([face.box for face in detector(str(shared("yunet")))(picture)])
    boxes = (np.array(boxes) * np.tile(picture.shape[1::-1], 2))[:, None]
    ends = np.minimum(boxes[..., :2] + boxes[..., 2:], faces[:, :2] + faces[:, 2:])
    common = (ends - np.maximum(boxes[..., :2], faces[:, :2])).clip(0).prod(axis=-1)
    overlaps = common / (boxes[..., 2:].prod(axis=-1) + faces[:, 2:].prod(axis=-1) - common)
    assert len(set(overlaps.argmax(axis=1))) == len(boxes), "two boxes are on one person"
    return overlaps.max(axis=1).min()


def test_boxes_fit_their_pictures_live_and_in_alerts(tmp_path):
    port, rules = free_port(), ["front", "front-right", "right"]
    settings = f'web = ":{port}"\nhistory = "history"\n'
    settings += "".join(f'[[alerts]]\nlabel = "{label}"\nabove = 0\n' for label in rules)
    watch = Watch(tmp_path, "pose", {"office": shared("face-videos/multi_face.avi")}, settings)
    with watch.started(**{DETECTOR_VARIABLE: str(shared("yunet"))}):
        app, seen = App(port, watch.process), {}

        def has_seen_enough():
            (camera,) = app.post("live/state", {"cameras": ["office"], "side": 640})["cameras"]
            if boxes := [each["box"] for each in camera["windows"] if "box" in each]:
                seen[camera["moment"]] = base64.b64decode(camera["picture"]), boxes
            return camera["labelled"] > 13 and seen

        eventually(has_seen_enough)
    for jpeg, boxes in seen.values():
        assert worst_fit(cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1), boxes) > 0.7
    windows = list((tmp_path / "history/alerts").glob("*.json"))
    assert windows
    for path in windows:
        box = json.loads(path.read_text())["box"]
        assert worst_fit(cv2.imread(path.with_suffix(".jpg")), [box]) > 0.7


def test_the_demo_serves_its_own_cameras(page):
    command = [*PROGRAM, "demo", "--web", f":{(port := free_port())}"]
    with running(command, stdout=subprocess.DEVNULL) as demo:
        page.goto(App(port, demo).url)
        page.wait_for_selector(".labels .chip:has-text('traffic')")
        page.wait_for_selector(".box:has-text('front')")
        demo.terminate()
        assert demo.wait(PATIENCE) == 0

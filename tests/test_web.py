import json
import shutil
import subprocess
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import (
    PATIENCE,
    PROGRAM,
    RtspServer,
    eventually,
    free_port,
    listening,
    need,
    refusal,
    require,
    running,
    streamer,
)
from watching import Watch

from streamer import Model
from streamer.cli import footage
from streamer.cli.app import _with_web_address

ODD = '<img src=x onerror="document.title=1">/+#'


@pytest.fixture
def page():
    need(shutil.which("chromium"), "needs the chromium browser")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with require("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=quiet
        ).new_page()
        page.set_default_timeout(1000 * PATIENCE)
        errors, addresses = [], []
        page.on("pageerror", errors.append)
        page.on("request", lambda request: addresses.append(request.url))
        yield page
    assert not errors
    assert all(address.startswith(("http://127.0.0.1:", "data:", "file:")) for address in addresses)


def status(url, body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    request = Request(
        url, body and json.dumps(body).encode(), {"Content-Type": "application/json"} | headers
    )
    try:
        return urlopen(request).status
    except HTTPError as error:
        return error.code


def test_the_page_follows_labels_and_outages_and_teaches_a_class(page, tmp_path, clips, model_file):
    shutil.copytree(clips, tmp_path / "clips", ignore=shutil.ignore_patterns("[23].mp4"))
    model, port = shutil.copy(model_file, tmp_path), free_port()
    footage.write_clip(changing := tmp_path / "changing.mp4", [("rain", 4), ("snow", 4)], seed=1)
    footage.write_clip(card := tmp_path / "card.mp4", [("test card", 3)], seed=1)
    settings = f'web = "127.0.0.1:{port}"\ntraining_folder = "clips"'
    with (
        RtspServer(tmp_path) as server,
        Watch(tmp_path, model, {ODD: server.url("cam")}, settings).started() as watch,
    ):
        feed = server.publish("cam", changing)
        eventually(lambda: listening(port))
        page.goto(f"http://127.0.0.1:{port}/")
        for label in "rain", "snow":
            page.wait_for_selector(f".labels li:has-text('{label}')")
        assert page.inner_text(".tile h2") == ODD and page.title() == "streamer"
        assert page.eval_on_selector(".tile img", "image => image.naturalWidth") == 320
        feed.kill()
        page.wait_for_selector(".tile.offline .fault:has-text('Offline')")
        server.publish("cam", card)
        page.wait_for_selector(".tile:not(.offline) .labels li:has-text('unknown')")

        for label, answer in (
            ("../up", ".refusal:has-text('no slash')"),
            ("<b>off air", "#notice:has-text('1 clip')"),
            ("<B>OFF AIR", "#notice:has-text('2 clips')"),
        ):
            if not page.is_visible("#teach"):
                for _ in range(2):
                    watch.expect(ODD, kind="window", label="unknown")
                page.click(
                    ".timeline",
                    position={"x": page.locator(".timeline").bounding_box()["width"] - 2, "y": 9},
                )
                page.wait_for_selector("#teach img[src]")
            page.fill("input[name=label]", label)
            page.click("button[name=save]")
            page.wait_for_selector(answer)
        page.click("#retrain")
        page.wait_for_selector("#notice:has-text('100.0% before')")
        watch.expect(ODD, kind="window", label="<b>off air")
        page.wait_for_selector(".labels li:has-text('<b>off air')")
        watch.assert_accounted_for(ODD)
    (kept,) = tmp_path.glob("street-*.model")
    assert (
        kept.read_bytes() == model_file.read_bytes() and "<b>off air" in Model.load(model).classes
    )


def test_other_sites_are_refused_and_metrics_are_served(tmp_path, model_file, steady):
    url = f"http://127.0.0.1:{(port := free_port())}"
    with Watch(tmp_path, model_file, {ODD: steady}, f'web = ":{port}"').started() as watch:
        watch.expect(ODD, kind="window")
        looking = {"cameras": [ODD]}
        assert status(f"{url}/api/state", looking, Origin=url) == status(f"{url}/healthz") == 200
        assert status(f"{url}/api/state", looking, Origin="http://elsewhere.example") == 403
        assert status(f"{url}/api/state", looking, Host=f"rebound.example:{port}") == 403
        assert status(f"{url}/metrics", Sec_Fetch_Site="cross-site") == 403
        assert status(f"{url}/api/state", looking, Content_Type="text/plain") == 415
        assert status(f"{url}/api/state", {"cameras": 3}) == 400
        assert status(f"{url}/api/retrain", looking) in {404, 405}  # no training folder
        families = text_string_to_metric_families(urlopen(f"{url}/metrics").read().decode())
        samples = {sample.name: sample for family in families for sample in family.samples}
        assert samples["streamer_camera_online"].value == 1
        assert samples["streamer_windows_total"].labels == {
            "camera": ODD,
            "task": "scene",
            "label": "rain",
        }


def test_a_token_is_needed_beyond_loopback_and_is_then_checked(page, tmp_path, model_file, steady):
    assert "STREAMER_WEB_TOKEN" in refusal(
        "watch", steady, "-m", model_file, "--web", "0.0.0.0:8080"
    )
    url = f"http://127.0.0.1:{(port := free_port())}"
    token = "s3cr3t" * 3
    with Watch(tmp_path, model_file, {"cam": steady}, f'web = ":{port}"').started(
        STREAMER_WEB_TOKEN=token
    ):
        eventually(lambda: listening(port))
        assert status(url) == status(f"{url}/metrics", Authorization="Bearer wrong") == 401
        assert status(f"{url}/metrics", Authorization=f"Bearer {token}") == 200
        page.goto(f"{url}/?token={token}")
        page.wait_for_selector(".tile")
        assert token not in page.url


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


def test_the_demo_serves_its_own_cameras(page):
    with running(
        [*PROGRAM, "demo", "--web", f":{(port := free_port())}"], stdout=subprocess.DEVNULL
    ) as demo:
        eventually(lambda: listening(port))
        page.goto(f"http://127.0.0.1:{port}/")
        page.wait_for_selector(".labels li:has-text('traffic')")
        page.wait_for_selector(".box:has-text('front')")
        demo.terminate()
        assert demo.wait(PATIENCE) == 0

"""The Models page, in a real browser against real `review` and `watch` processes."""

import shutil
from urllib.parse import quote

import psutil
from browsing import App, fits_a_phone, reviewing
from support import eventually, free_port
from watching import Watch

from streamer import Model
from streamer.teaching.lessons import Origin
from streamer.teaching.service import Teaching, Use

ODD = '<img src=x onerror="document.title=1">?#%'


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def teach(course, clips, labels):
    for number, (name, label) in enumerate(labels.items()):
        course.add(clips / name, 0, 2, Origin("gate", 1.8e9 + 1000 * number), label)


def test_a_first_model_is_made_mended_and_guarded_by_keyboard(page, tmp_path, clips):
    (recordings := tmp_path / "recordings").mkdir()
    with reviewing(recordings, "--workspace", tmp_path / "own") as app:
        page.goto(f"{app.url}#/models")
        page.wait_for_selector("text=There is no model yet")
        press(page, "n")
        page.fill("dialog input", "../up")
        press(page, "Enter")
        page.wait_for_selector("dialog .notice:has-text('no slash')")
        page.fill("dialog input", ODD)
        press(page, "Enter")
        page.wait_for_selector(".notice:has-text('at least two classes')")
        assert page.inner_text("h1") == ODD and page.is_disabled("[data-key=train]")

        course = Teaching(tmp_path / "own" / "models").course(ODD)
        labels = {f"{name}/{n}.mp4": name for name in ("rain", "snow") for n in range(3)}
        teach(course, clips, labels | {"snow/1.mp4": "<b>snwo", "snow/2.mp4": None})
        page.wait_for_selector(".models-tile:has-text('Needs a label')")
        page.click("[aria-label='Rename <b>snwo']")
        page.fill("dialog input", "Snow")
        press(page, "Enter")
        page.wait_for_selector(".models-classes li:has-text('snwo')", state="detached")
        page.wait_for_selector("dialog", state="detached")
        press(page, "j", "Enter")
        page.wait_for_selector("dialog :text('1 of 6')")
        page.wait_for_function("() => document.querySelector('dialog video').currentTime > 0")
        press(page, "2")
        page.wait_for_selector("dialog :text('2 of 6')")
        press(page, "d")
        page.wait_for_selector("dialog :text('3 of 6')")
        assert course.counts() == {"rain": 3, "snow": 2}
        press(page, "Escape", "u")
        page.wait_for_selector(".toast:has-text('Undone')")
        assert course.counts() == {"rain": 3, "snow": 3}

        press(page, "t")
        page.wait_for_selector(".models-result:has-text('Version 1 is in use')")
        first = course.path.read_bytes()
        assert Model.load(course.path).classes == ["rain", "snow"]
        assert app.open(f"models/{quote(ODD, safe='')}/file").read() == first

        # The same footage again, under the other label.
        for number, (name, label) in enumerate(labels.items()):
            for copy in 1, 2:
                origin = Origin("yard", 1.8e9 + 1000 * number + 100 * copy)
                course.add(clips / name, 0, 2, origin, {"rain": "snow", "snow": "rain"}[label])
        page.wait_for_selector(".notice:has-text('12 changes to learn')")
        press(page, "t")
        page.wait_for_selector(".models-result:has-text('Version 2 was not put to use')")
        assert "worse" in page.inner_text(".models-result") and course.path.read_bytes() == first
        assert page.locator(".models-change").count() and fits_a_phone(page)
        page.click("text=Use version 2 anyway")
        page.wait_for_selector(".models-versions li:has(b:text-is('Version 2')) .badge")
        assert course.path.read_bytes() != first
        page.click("[aria-label='Use version 1']")
        page.wait_for_selector(".models-versions li:has(b:text-is('Version 1')) .badge")
        assert course.path.read_bytes() == first and "streamer" in page.title()

        at = f"models/{quote(ODD, safe='')}"
        assert app.status(f"{at}/train", {}, Origin="http://elsewhere.example") == 403
        assert app.status(f"{at}/state", Host="rebound.example") == 403
        assert app.status(f"{at}/clips/lessons.json/video") == 400
        assert app.status(f"{at}/use", {"number": 9}) == 400
        assert app.status("models/other/state") == 404
        page.click("[aria-label='Delete the model']")
        press(page, "Enter")
        page.wait_for_selector("text=There is no model yet")
    assert not list((tmp_path / "own" / "models").iterdir()) and not list(recordings.iterdir())


def test_training_beside_cameras_tells_the_truth(page, tmp_path, clips, model_file, steady):
    shutil.copytree(clips, tmp_path / "clips", ignore=shutil.ignore_patterns("[23].mp4"))
    (tmp_path / "clips" / "rain" / "broken.mp4").write_text("not a video")
    street, other = (shutil.copy(model_file, tmp_path / n) for n in ("street.model", "other.model"))
    course = Teaching(tmp_path, lambda: [Use(Model.load(street))]).course("street")
    teach(course, clips, {"rain/2.mp4": "rain"})
    settings = f'web = ":{(port := free_port())}"\ntraining_folder = "clips"'
    watch = Watch(tmp_path, f'{street}", "{other}', {"gate": steady}, settings)
    with watch.started(XDG_STATE_HOME=str(tmp_path)):
        page.goto(f"{App(port).url}#/models/street")
        page.click("[data-key=train]")
        children = psutil.Process(watch.process.pid).children
        (training,) = eventually(lambda: [c for c in children() if "training" in str(c.cmdline())])
        training.suspend()
        page.wait_for_selector(".models-progress:visible")
    eventually(lambda: not training.is_running() or training.status() == "zombie")

    with watch.started(XDG_STATE_HOME=str(tmp_path)):
        page.wait_for_selector(".models-progress", state="hidden")
        watch.config.write_text((config := watch.config.read_text()) + "nonsense = 1")
        page.click("[data-key=train]")
        page.wait_for_selector(".models-result:has-text('could not load it')")
        assert "nonsense" in (told := page.inner_text(".models-result")) and "broken.mp4" in told
        assert street.read_bytes() == model_file.read_bytes()
        watch.config.write_text(config)
        page.click("text=Use version 2 anyway")
        page.wait_for_selector(".models-result:has-text('The cameras now run it')")
        watch.expect("gate", kind="window", model=Model.load(street).id)
    assert other.read_bytes() == model_file.read_bytes() != street.read_bytes()

"""Every command and example in the manual is run, on the test footage."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from skimage.data import astronaut
from support import (
    PATIENCE,
    PROGRAM,
    ROOT,
    examples,
    free_port,
    require,
    running,
    streamer,
)
from test_recipes import gesture

from streamer.cli import footage
from streamer.datasets.items import load_items
from streamer.live.config import read_config
from streamer.tasks.recipes import load_recipe

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
ELSEWHERE = ("make ", "pip ", "streamer demo", "streamer review", "python -m benchmarks")
"""CI itself runs the first two, other tests the demos and the app, and benchmarks are no tests."""


@pytest.fixture
def home(tmp_path, clips, model_file, snow):
    """A folder with all that the manual speaks of."""
    shutil.copytree(clips, tmp_path / "clips", ignore=shutil.ignore_patterns("[23].mp4"))
    for folder in "recordings", "photos/ada", "skeletons/wave", "skeletons/rise":
        (tmp_path / folder).mkdir(parents=True)
    for source, name in (
        (model_file, "my.model"),
        (snow, "clip.mp4"),
        (snow, "recordings/monday.mp4"),
    ):
        shutil.copy(source, tmp_path / name)
    footage.write_frames(tmp_path / "visit.mp4", footage.portrait_frames(2))
    cv2.imwrite(tmp_path / "photos/ada/1.png", astronaut()[:240, 60:380, ::-1])
    for name, seed in ("wave", 0), ("wave", 1), ("rise", 0), ("rise", 1):
        np.save(tmp_path / f"skeletons/{name}/{seed}.npy", gesture(name, seed))
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "sh") + examples(page, "python")]
)
def test_commands_and_programs_run(page, home, request):
    commands = [
        line
        for block in examples(page, "sh")
        for line in block.splitlines()
        if not line.startswith(ELSEWHERE)
    ]
    programs = examples(page, "python")
    environment = os.environ | {"STREAMER_FACE_DETECTOR": "cascade"}
    if re.search("--finetune|--words", str(commands)):  # too heavy for a newcomer's first run
        require("torch")
    endpoint, swaps = f"ipc://{home}/events", {}
    if re.search("streamer watch|subscribe|zmq", str([commands, programs])):
        swaps = {
            "rtsp://127.0.0.1:18654/cam": (url := request.getfixturevalue("steady")),
            "tcp://127.0.0.1:5556": endpoint,
        }
        (home / "cameras.toml").write_text(
            f'models = "my.model"\n[[cameras]]\nname = "gate"\nurl = "{url}"'
        )

    def local(text):
        for old, new in swaps.items():
            text = text.replace(old, new)
        return text.replace("--web", f"--web :{free_port()}")

    def prints_a_window(command):
        with running(
            command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            (watchdog := threading.Timer(PATIENCE, process.kill)).start()
            assert any(re.search("window|rain", line) for line in process.stdout), command
            watchdog.cancel()

    with ExitStack() as stack:
        if "subscribe" in str([commands, programs]):
            watch = (
                *PROGRAM,
                "watch",
                "--config",
                "cameras.toml",
                "--publish",
                endpoint,
                "--journal",
                "journal",
                "-q",
            )
            stack.enter_context(running(watch, cwd=home))
        for _, *arguments in (shlex.split(local(line), comments=True) for line in commands):
            if arguments[0] == "watch":
                prints_a_window([*PROGRAM, *arguments, "--publish", "tcp://127.0.0.1:*"])
            elif arguments[0] == "subscribe":
                prints_a_window([*PROGRAM, *arguments, endpoint])
            else:
                streamer(*arguments, cwd=home, env=environment)
        for program in map(local, programs):
            if endpoint in program:
                prints_a_window([sys.executable, "-u", "-c", program])
            else:
                subprocess.run(
                    [sys.executable, "-c", program], cwd=home, check=True, capture_output=True
                )


def test_the_example_files_are_valid(tmp_path, monkeypatch):
    (recipe := tmp_path / "mine.toml").write_text(*examples("docs/recipes.md", "toml"))
    assert load_recipe(str(recipe)).channels[0].coder.pooling == "max"
    (data := tmp_path / "data.csv").write_text(*examples("docs/teaching.md", "csv"))
    assert [item.start for item in load_items(data)] == [600, 1500]
    for name in "GATE_PASSWORD", "LOBBY_PASSWORD":
        monkeypatch.setenv(name, "p@ss")
    assert "p%40ss@" in read_config(ROOT / "configs" / "cameras.example.toml").cameras[0].url


@pytest.mark.parametrize("page", [*PAGES, "models/README.md"])
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        headings = re.findall("^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
            target,
            anchor,
        )

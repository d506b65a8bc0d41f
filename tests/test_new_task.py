"""The manual's example task, installed as another package would install it."""

import ast
import csv
import os

import numpy as np
from support import ROOT, examples, json_lines, refusal, streamer, windows

from streamer.cli import footage
from streamer.tasks.registry import task_homes


def test_a_task_from_another_package_is_trained_saved_scored_and_watched(tmp_path):
    (tmp_path / "light_task.py").write_text(*examples("docs/adding-a-task.md", "python"))
    (record := tmp_path / "light_task-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: light-task\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[streamer.tasks]\nlight = light_task:LightTask\n")
    installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}"}}

    def write(path, *greys):
        path.parent.mkdir(parents=True, exist_ok=True)
        footage.write_frames(
            path, (np.full((48, 64, 3), g, np.uint8) for g in np.repeat(greys, 40))
        )

    for name, grey in ("day", 200), ("day", 180), ("night", 30), ("night", 50):
        write(tmp_path / "clips" / name / f"{grey}.mp4", grey)
    write(tmp_path / "dusk.mp4", 190, 20)
    done = streamer("train", "clips", "--task", "light", "-o", "l.model", "-j", 2, **installed)
    assert "Held-out accuracy: 100.0%" in done.stdout
    done = streamer("evaluate", "clips", "-m", "l.model", "--json", **installed)
    assert json_lines(done.stdout)[0]["accuracy"] == 1

    scored = windows(json_lines(streamer("score", "dusk.mp4", "-m", "l.model", **installed).stdout))
    assert [(e["task"], e["label"]) for e in scored[::2]] == [("light", "day"), ("light", "night")]
    assert scored[0]["level"] > 150 > 50 > scored[2]["level"]
    streamer("score", "dusk.mp4", "-m", "l.model", "-o", "out.csv", **installed)
    table = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [float(row["level"]) for row in table] == [event["level"] for event in scored]
    arguments = "watch", "dusk.mp4", "-m", "l.model", "--publish", "tcp://127.0.0.1:*"
    assert windows(json_lines(streamer(*arguments, **installed).stdout)) == scored
    assert "its task, light, needs" in refusal("score", "dusk.mp4", "-m", "l.model", cwd=tmp_path)


def test_nothing_outside_the_tasks_asks_which_task_it_has():
    """Only commands that belong to one task, such as `faces`, may import from its folder."""
    names = set(task_homes())
    for path in set((ROOT / "streamer").rglob("*.py")) - set(ROOT.glob("streamer/tasks/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Compare | ast.Match):
                compared = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
                assert not compared & names, (path, node.lineno)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("streamer.tasks."):
                is_of_one_task = node.module.split(".")[2] in names
                assert not is_of_one_task or path.name == "gallery.py", (path, node.lineno)

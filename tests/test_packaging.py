import ast
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import av
import pytest
from support import ROOT

LAYERS = """compiled geometry descriptors coding learn deep faces video events jobs datasets analysis tasks
    alerts search training history sinks batch recordings teaching live web cli""".split()


def test_imports_run_one_way():
    for path in (ROOT / "streamer").glob("*/**/*.py"):
        own = path.relative_to(ROOT).parts[1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("streamer."):
                layer = node.module.split(".")[1]
                if layer in LAYERS:
                    assert LAYERS.index(layer) <= LAYERS.index(own), (path, layer)


@pytest.fixture
def scratch():
    """A temporary folder with a path that is short enough for sockets."""
    with tempfile.TemporaryDirectory() as folder:
        yield folder


def test_the_demo_runs_from_a_wheel_with_nowhere_to_cache(tmp_path, scratch):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site := tmp_path / "site")
    # Files where the cache folders would go stop even root from writing there.
    for folder in [path.parent for path in site.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home),
        "TMPDIR": scratch,
    }
    environment.pop("NUMBA_CACHE_DIR", None)
    program = "import streamer.cli as cli; print(cli.__file__); cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "demo"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(site))
    assert "synthetic" in done.stdout and "Compiling" in done.stderr
    labels = [line.split()[3] for line in done.stdout.splitlines() if " scene " in line]
    assert "pose 1" in done.stdout
    assert (labels[0], labels[5], labels[9], labels[-1]) == ("rain", "snow", "traffic", "unknown")
    (clip,) = Path(scratch).rglob("*.mp4")
    assert "ALERT    snow" in done.stdout and f"clip     {clip}" in done.stdout
    with av.open(clip) as video:
        assert max(frame.time for frame in video.decode(video=0)) > 10

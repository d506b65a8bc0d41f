import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest
from browsing import checked_page, chromium
from hypothesis import settings
from support import RtspServer, ffmpeg_installed, need, streamer

from streamer import Model
from streamer.cli import footage

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["STREAMER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "clips"
    footage.write_classes(folder, clips_each=4, seconds=3)
    return folder


@pytest.fixture(scope="session")
def model_file(clips):
    path = clips.parent / "street.model"
    streamer("train", clips, "-o", path, "--jobs", 1)
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return Model.load(model_file)


@pytest.fixture(scope="session")
def snow(clips):
    """5.4 s of a street that no training clip shows."""
    path = clips.parent / "snow.mp4"
    footage.write_clip(path, [("snow", 5.4)], seed=100)
    return path


@pytest.fixture(scope="session")
def ffmpeg():
    need(ffmpeg_installed(), "needs the ffmpeg program")
    from support import ffmpeg

    return ffmpeg


@pytest.fixture
def rain(clips):
    return clips / "rain" / "0.mp4"


@pytest.fixture
def steady(tmp_path, rain):
    with RtspServer(tmp_path) as server:
        server.publish("cam", rain)
        yield server.url("cam")


@pytest.fixture(scope="module")
def browser():
    """It lasts for one module only, since no other event loop can run in this thread meanwhile."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with checked_page(browser) as page:
        yield page

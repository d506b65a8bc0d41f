"""The service behind the Recordings page, with no server and no browser."""

import io
import os
import shutil
from itertools import pairwise

import av
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import age
from support import ROOT, eventually
from words import tiny_words_recipe

from streamer import Model
from streamer.cli import footage
from streamer.errors import InputError, StreamerError
from streamer.events.types import Window
from streamer.jobs.job import Resources
from streamer.recordings import doubts, indexes, listing, reading, scanning
from streamer.recordings.catalogue import Activity, Need, amend
from streamer.recordings.footage import LARGE, Footage, Source
from streamer.recordings.playing import Transcoder
from streamer.recordings.process import ReadingProcess
from streamer.recordings.service import Recordings
from streamer.recordings.surveying import survey
from streamer.recordings.unusual import JOINED, Peaks
from streamer.recordings.worker import Worker
from streamer.search.queries import Index
from streamer.search.store import open_store
from streamer.video.files import VideoFile
from streamer.video.frames import Frame


def opened(root, home):
    return Recordings(root, home, Resources(jobs=1))


def catch_up(service):
    age(service.archive.root)
    with service.archive.opened() as database:
        Worker(service.archive, database, Resources(jobs=1)).catch_up()


def files_of(service):
    with service.archive.opened() as database:
        return {each.name: each for each in listing.recordings(database, "", "name", "", 0, 100)}


def unusual_of(service):
    with service.archive.opened() as database:
        return listing.unusual(database, "", 0, 100)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A street in the rain, with traffic from 24 to 28 s, that has been read in one stretch."""
    folder = tmp_path_factory.mktemp("archive")
    (root := folder / "gate").mkdir()
    footage.write_clip(root / "long.mp4", [("rain", 24), ("traffic", 4), ("rain", 11)], seed=1)
    catch_up(service := opened(root, folder / "home"))
    return service


@pytest.fixture
def service(first, tmp_path):
    """A service that has read the same, and whose folder a test may change."""
    root = first.archive.root
    kept = shutil.copytree(root, tmp_path / "kept")
    yield opened(root, shutil.copytree(first.archive.home, tmp_path / "home"))
    shutil.rmtree(root)
    shutil.copytree(kept, root)


def test_the_most_unusual_moment_has_the_levels_of_score_and_a_picture_of_its_peak(first):
    (file,), best = files_of(first).values(), unusual_of(first)[0]
    model = Model.load(first.archive.model_of(1))
    flagged = [each for each in model.score(first.archive.root / "long.mp4") if each.level > 1]
    assert (best.start, best.end) == (flagged[0].start, flagged[-1].end)
    assert 22 < best.start < 25 and 27 < best.end < 30
    assert best.level == file.level == max(each.level for each in flagged)
    assert first.thumbnail(file.id, best.peak) == first.picture(file.id, best.peak + 0.001)
    assert np.argmax(first.details(file.id)["levels"]) in range(24, 28)


def test_an_interrupted_file_is_carried_on_with_each_stretch_decoded_once(service, monkeypatch):
    path, whole = service.archive.root / "long.mp4", unusual_of(service)[0]
    with open_store(service.archive.index(Need.CODES)) as store:
        codes = store.windows_of(path)
    with service.archive.opened() as database, database:
        database.execute("UPDATE files SET needs = ?", [Need.CODES | Need.LEVELS])
    spans, events = [], reading.Viewing.events

    def noting(self, source, start, end, see):
        spans.append(end)
        if spans == [13, 26, np.inf]:
            raise KeyboardInterrupt
        return events(self, source, start, end, see)

    monkeypatch.setattr(reading, "_STRETCH", 13)
    monkeypatch.setattr(reading.Viewing, "events", noting)
    with pytest.raises(KeyboardInterrupt):
        catch_up(service)
    assert service.overview()["totals"].seconds_read == pytest.approx(26)
    catch_up(service)
    catch_up(service)
    assert spans == [13, 26, np.inf, np.inf]
    assert unusual_of(service)[0] == whole
    with open_store(service.archive.index(Need.CODES)) as store:
        np.testing.assert_allclose(store.windows_of(path)["code"], codes["code"], atol=1)


def test_new_changed_growing_and_missing_files_are_noticed(service, monkeypatch):
    root, (long,) = service.archive.root, files_of(service).values()
    (root / "night").mkdir()
    path = root / "night" / os.fsdecode(b"caf\xe9.mp4")
    footage.write_clip(path, [("traffic", 3)], seed=1)
    with monkeypatch.context() as patch, service.archive.opened() as database:
        patch.setattr(scanning, "_SETTLED", 3600)
        scanning.scan(service.archive, database)
    assert list(files_of(service)) == ["long.mp4"]

    catch_up(service)
    new = files_of(service)[name := "night/caf\\xe9.mp4"]
    assert (new.state, new.seconds) == ("read", pytest.approx(3))
    assert new.level > 1  # it was judged by the model that its camera already had
    assert service.overview()["folders"][0]["name"] == "night"
    assert service.search.like(root / "long.mp4", 25, 27, "", 1)[0].file == new

    footage.write_clip(path, [("rain", 2)], seed=1)
    catch_up(service)
    assert files_of(service)[name].level < 1
    with pytest.raises(InputError, match="changed, moved or deleted"):
        service.source(new.id)

    (root / "long.mp4").rename(root / ".away")
    catch_up(service)
    assert [each.file.name for each in unusual_of(service)] == [name]
    assert service.search.like(path, 0, 2, "", 5) == []
    (root / ".away").rename(root / "long.mp4")
    monkeypatch.setattr(reading.Reader, "__call__", None)
    catch_up(service)
    assert files_of(service)["long.mp4"] == long

    path.unlink()
    monkeypatch.setattr(scanning, "_GRACE", -1)
    catch_up(service)
    with open_store(service.archive.index(Need.CODES)) as store:
        assert store.files() == [root / "long.mp4"]


def test_a_disk_that_drops_out_during_the_reading_marks_no_file_as_bad(service, monkeypatch):
    root, read = service.archive.root, reading.Reader.__call__
    footage.write_clip(root / "new.mp4", [("rain", 2)], seed=1)

    def dropping(reader, stretch):
        root.rename(root.with_name("away"))
        return read(reader, stretch)

    with monkeypatch.context() as patch:
        patch.setattr(reading.Reader, "__call__", dropping)
        catch_up(service)
    root.with_name("away").rename(root)
    catch_up(service)
    assert [(each.state, each.fault) for each in files_of(service).values()] == [("read", None)] * 2


def test_nothing_outside_the_folder_is_reached(service, tmp_path, rain):
    root, (long,) = service.archive.root, files_of(service).values()
    (outside := tmp_path / "private").mkdir()
    secret = shutil.copy(rain, outside / "secret.mp4")
    (root / "door").symlink_to(outside)
    (root / "file.mp4").symlink_to(secret)
    (root / "twin.mp4").symlink_to(root / "long.mp4")
    (root / "loop.mp4").symlink_to(root / "loop.mp4")
    (root / "list.mp4").write_text("ffconcat version 1.0\nfile door/secret.mp4\n")
    os.mkfifo(root / "pipe.mp4")
    catch_up(service)
    files = files_of(service)
    assert list(files) == ["list.mp4", "long.mp4"]
    assert [each.split(":")[0] for each in service.overview()["left_out"]] == ["door", "file.mp4"]
    with pytest.raises(InputError, match="a playlist"):
        service.piece(files["list.mp4"].id, 0, 1)
    (root / "long.mp4").unlink()
    (root / "long.mp4").symlink_to(secret)
    with pytest.raises(InputError, match="links are not followed"):
        service.picture(long.id, 1)


def test_a_file_that_is_cut_short_is_read_as_far_as_it_goes(service):
    footage.write_clip(path := service.archive.root / "cut.mkv", [("rain", 6)], seed=1)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    catch_up(service)
    cut = files_of(service)["cut.mkv"]
    assert cut.state == "read" and 2 < cut.seconds < 4
    assert cut.fault.endswith("the file is cut short")


def test_doubts_are_the_models_own_and_are_found_without_judging_everything(
    service, model_file, model, monkeypatch
):
    monkeypatch.setattr(doubts, "_CELL", 2)
    monkeypatch.setattr(doubts, "_ROUNDS", 3)
    monkeypatch.setattr(doubts, "_CELLS_PER_ROUND", 4)
    service.ask_doubts(model_file)
    assert service.doubts(model_file) == ([], True)
    catch_up(service)
    found, is_looking = service.doubts(model_file)
    scores = {each.end: each.scores for each in model.score(service.archive.root / "long.mp4")}
    assert len(found) == 12 and not is_looking
    assert all(each.scores == pytest.approx(scores[each.end], abs=1e-3) for each in found)
    leads = {end: np.diff(sorted(each.values()))[-1] for end, each in scores.items()}
    assert leads[found[0].end] <= sorted(leads.values())[2]


def test_words_are_turned_on_later_and_cost_one_more_decode(service, tmp_path, monkeypatch):
    monkeypatch.setitem(indexes._RECIPES, Need.WORDS, str(tmp_path / "missing.toml"))
    recipe, path = tiny_words_recipe(tmp_path), service.archive.root / "long.mp4"
    service.turn_on_words()
    catch_up(service)
    assert "missing.toml" in service.overview()["words"]["refusal"]
    with pytest.raises(StreamerError, match="not been turned on"):
        service.search.by_words("rain", "", 3)

    needs, read = [], reading.Reader.__call__
    monkeypatch.setattr(
        reading.Reader, "__call__", lambda *pair: needs.append(pair[1].needs) or read(*pair)
    )
    monkeypatch.setitem(indexes._RECIPES, Need.WORDS, str(recipe))
    footage.write_clip(path.with_name("new.mp4"), [("snow", 2)], seed=1)
    service.turn_on_words()
    catch_up(service)
    assert needs == [Need.WORDS, Need.CODES | Need.LEVELS | Need.WORDS]
    assert service.overview()["words"] == {"is_on": True, "lack": None, "refusal": None, "files": 2}
    matches = Index(service.archive.index(Need.WORDS)).search_words("rain", 3)
    found = service.search.by_words("rain", "", 3)
    assert [(m.file.name, m.start) for m in found] == [(m.path.name, m.start) for m in matches]
    assert len(service.search.like(path, 25, 27, "", 3)) == 3


def test_a_folder_that_has_grown_is_learned_again(tmp_path):
    (root := tmp_path / "gate").mkdir()
    footage.write_clip(root / "first.mp4", [("rain", 3)], seed=1)
    catch_up(service := opened(root, tmp_path / "home"))
    coder = (service.archive.index(Need.CODES) / "coder.zip").read_bytes()
    assert service.overview()["totals"].unjudged == 1
    footage.write_clip(root / "second.mp4", [("rain", 13)], seed=1)
    catch_up(service)
    assert (service.archive.index(Need.CODES) / "coder.zip").read_bytes() != coder
    assert service.overview()["totals"].unjudged == 0
    assert service.search.like(root / "second.mp4", 0, 13, "", 1)[0].file.name == "first.mp4"


def test_the_reading_process_is_paused_and_comes_back_when_it_dies(service):
    def readers():
        ours = (
            each
            for each in psutil.process_iter(["ppid", "cmdline"])
            if each.info["ppid"] == os.getpid()
        )
        return [each for each in ours if "streamer reading" in (each.info["cmdline"] or ())]

    service.start()
    try:
        service.pause(True)
        service.start()
        assert service.overview()["is_paused"] and not readers()
        service.pause(False)
        (reader,) = eventually(readers)
        reader.kill()
        eventually(lambda: set(readers()) - {reader})
        (service.archive.root / "empty.mp4").touch()
        age(service.archive.root)
        eventually(lambda: service.overview()["totals"].unreadable)
    finally:
        service.close()
    assert not readers()


def test_a_file_that_crashes_the_reader_twice_is_set_aside_until_the_next_start(service):
    (file,) = files_of(service).values()
    (process := ReadingProcess(service.archive, Resources(jobs=1))).close()
    for state in "read", "unreadable":
        with service.archive.opened() as database:
            amend(database, Activity, file=file.id)
        assert process._blame()
        assert files_of(service)["long.mp4"].state == state
    service.pause(True)
    service.start()
    assert files_of(service)["long.mp4"].state == "waiting"


@pytest.fixture(scope="module", params=["joined.ts", "raw.h264", "gap.mkv"])
def awkward(request, tmp_path_factory, ffmpeg):
    """Files whose times are not their stamps, and whose frames differ in brightness from those near them."""
    path = tmp_path_factory.mktemp("awkward") / request.param
    source = "-f", "lavfi", "-i", "color=s=64x48:r=10:d=6,geq=lum='30+mod(37*N,200)':cb=128:cr=128"
    gap = ["-vf", "select='not(between(t,1,4))'", "-fps_mode", "vfr"] * ("gap" in path.name)
    ffmpeg(*source, *gap, "-c:v", "libx264", "-crf", 5, "-g", 12, path)
    if "joined" in path.name:
        path.write_bytes(path.read_bytes() * 2)
    with VideoFile(path) as video:
        frames = [item for item in video.frames() if isinstance(item, Frame)]
    return path, {round(each.time, 2): each.pixels(LARGE).mean() for each in frames}


def test_pieces_from_anywhere_show_the_frames_of_score_and_leave_no_gap(awkward):
    path, frames = awkward
    found, transcoder = survey(path), Transcoder()
    assert found.seconds == pytest.approx(max(frames) + 0.1, abs=0.01)
    assert bool(found.marks) == (path.suffix != ".mkv")
    for start in 0.25, 1.25, 2.25, found.seconds - 1.75:
        piece = transcoder.piece(0, Source(path, found.marks), start, start + 1)
        with av.open(io.BytesIO(piece)) as container:
            shown = list(container.decode())
            assert sum(each.duration for each in shown) * shown[0].time_base == 1
        for each in shown:
            due = max(time for time in frames if time <= start + each.time + 0.002)
            assert each.to_ndarray(format="bgr24").mean() == pytest.approx(frames[due], abs=5)
    transcoder.close()


def test_a_raw_stream_is_not_decoded_from_its_start(tmp_path, ffmpeg):
    path = ffmpeg("-f", "lavfi", "-i", "testsrc=s=64x48:r=10:d=60", "-g", 10, tmp_path / "a.h264")
    with Footage(Source(path, survey(path).marks)) as video:
        assert next(item for item in video._from(50.5, None)).time == pytest.approx(50)


@given(st.lists(st.floats(0, 3), min_size=1, max_size=80))
def test_every_flagged_window_is_in_one_moment_and_moments_keep_apart(levels):
    peaks = Peaks(quiet=15)
    blank = dict.fromkeys(["source", "task", "model", "time", "label", "score", "scores"])
    windows = [Window(**blank, start=n, end=n + 2, level=level) for n, level in enumerate(levels)]
    for window in windows:
        peaks.add(window, Frame(None, None, window.start + 1, 0))
    for window in (each for each in windows if each.level > 1):
        (own,) = (m for m in peaks.moments if m.start <= window.start and window.end <= m.end)
        assert own.level >= window.level
    assert max(each.level for each in peaks.moments) == max(levels)
    assert all(b.start > a.end + JOINED for a, b in pairwise(peaks.moments))


def test_a_stored_catalogue_still_opens(tmp_path):
    (tmp_path / "home").mkdir()
    shutil.copy(ROOT / "tests" / "stored" / "recordings-1" / "catalogue.sqlite", tmp_path / "home")
    service = opened(tmp_path / "gate", tmp_path / "home")
    (file,), best = files_of(service).values(), unusual_of(service)[0]
    assert (file.name, file.state, file.seconds) == ("long.mp4", "read", 39)
    assert best.start < 25 < best.end and best.box
    assert service.thumbnail(file.id, best.peak).startswith(b"\xff\xd8")
    assert len(service.details(file.id)["levels"]) == 39
    assert service.overview()["totals"].seconds_read == 39

"""Clips are described once, and nothing in the cache can change a model."""

import os
import random
import shutil
import stat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from streamer import StreamerError, train
from streamer.analysis import describing
from streamer.analysis.descriptions import Share, describe
from streamer.datasets import keeping
from streamer.datasets.items import Item
from streamer.datasets.keeping import Keeper, Worked
from streamer.jobs import cache
from streamer.jobs.cache import Cache
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.tasks.recipes import load_recipe
from streamer.training import scope


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "clips"


@pytest.fixture
def decoded(monkeypatch):
    """The names of the clips that training has decoded, for any purpose."""
    names = set()

    def noting(function):
        return lambda *arguments: names.add(arguments[-1].path.name) or function(*arguments)

    monkeypatch.setattr(describing, "describe", noting(describe))
    monkeypatch.setattr(scope, "look_of", noting(scope.look_of))
    return names


@pytest.fixture
def few(clips, tmp_path):
    for path in [*clips.glob("rain/[01].mp4"), *clips.glob("snow/[01].mp4")]:
        (own := tmp_path / "few" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, own / f"{own.name}-{path.name}")
    return tmp_path / "few"


def test_training_again_decodes_only_new_clips_and_gives_the_same_bytes(
    few, snow, folder, decoded, tmp_path, monkeypatch
):
    train(few, jobs=1)
    assert len(decoded) == 4
    decoded.clear()
    moved = few.rename(tmp_path / "moved")
    (moved / "rain" / "rain-1.mp4").rename(moved / "rain" / "renamed.mp4")
    shutil.copy(snow, moved / "snow" / "new.mp4")
    train(moved, again := tmp_path / "again.model", jobs=1)
    assert decoded == {"new.mp4"}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700

    rng = random.Random(0)
    for number, path in enumerate(sorted(folder.iterdir())):
        content = bytearray(path.read_bytes())
        content[rng.randrange(len(content) if number % 3 else 100)] ^= 0x40
        path.write_bytes(content[: len(content) // 2] if number % 4 == 1 else content)
    train(moved, damaged := tmp_path / "damaged.model", jobs=1)
    monkeypatch.setenv("STREAMER_CACHE", "OFF")
    train(moved, afresh := tmp_path / "afresh.model", jobs=1)
    assert again.read_bytes() == damaged.read_bytes() == afresh.read_bytes()


def test_another_stretch_crop_or_recipe_is_described_afresh(rain, folder, decoded):
    fast, clip = load_recipe("fast"), Item(rain, "rain", "a")

    def is_described(item=clip, recipe=fast):
        decoded.clear()
        describing.DescribedItems.read([item], recipe, None, Job(), folder).close()
        return bool(decoded)

    assert is_described()
    assert not is_described(clip._replace(label="snow", group="b"), replace(fast, tolerance=3))
    assert is_described(clip._replace(start=0.5))
    assert is_described(clip._replace(end=2))
    assert is_described(clip._replace(crop=(0, 0, 0.5, 1)))
    assert is_described(recipe=replace(fast, window=3))
    assert is_described(recipe=replace(fast, channels=fast.channels[:2]))


@pytest.mark.parametrize(
    ("then", "now", "suits"),
    [
        (Share(100, 3), Share(7, 1), True),
        (Share(100, 3), Share(70, 2), True),
        (Share(3, 2), Share(3, 1), True),
        (Share(100, 1), Share(100, 3), False),
        (Share(100, 1), Share(3, 1), False),
        (Share(3, 1), Share(100, 1), False),
    ],
)
def test_a_description_suits_another_share_only_if_it_holds_the_same(snow, then, now, suits):
    recipe, item = load_recipe("fast"), Item(snow, "snow", "a")
    old = describe(recipe, None, Runtime(), then, item)
    assert now.is_in(recipe, old.notes) == suits
    if suits:
        new = describe(recipe, None, Runtime(), now, item)
        assert old.notes.windows == new.notes.windows
        assert old.notes.copies[: now.least_copies] == new.notes.copies
        assert all(map(np.array_equal, old.arrays, new.arrays))


def kept_bytes(path, folder, work=None):
    """Keep a file's bytes as an array, and say whether the file was read for it."""
    calls = []

    def reading(item):
        calls.append(item)
        return Worked(0, [np.fromfile(item.path, np.uint8)])

    keeper = Keeper(work or reading, int, "bytes", folder)
    ((_, kept),) = keeper.each("", [Item(path, "", "")], Job())
    return kept, bool(calls)


@pytest.mark.parametrize("most_hashed", [0, 100])
def test_a_file_replaced_with_its_size_and_date_kept_is_noticed(
    tmp_path, folder, monkeypatch, most_hashed
):
    monkeypatch.setattr(keeping, "_MOST_HASHED", most_hashed)
    (path := tmp_path / "a.mp4").write_bytes(b"\0old")
    assert [kept_bytes(path, folder)[1] for _ in range(2)] == [True, False]
    (other := tmp_path / "b.mp4").write_bytes(b"\0new")
    shutil.copystat(path, other)
    other.replace(path)
    assert kept_bytes(path, folder)[0].array(0).tobytes() == b"\0new"


def test_playlists_faults_and_files_still_being_written_are_not_kept(tmp_path, folder):
    (playlist := tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    kept_bytes(playlist, folder)
    (path := tmp_path / "a.mp4").write_bytes(b"\0")
    kept_bytes(path, folder, lambda item: Worked(0, is_sound=False))
    kept_bytes(path, folder, lambda item: Worked(path.write_bytes(b"\0 longer")))
    assert not list(folder.iterdir())


def test_the_cache_may_be_deleted_while_it_is_in_use(tmp_path, folder):
    (path := tmp_path / "a.mp4").write_bytes(b"\0old")
    first, second = (kept_bytes(path, folder)[0] for _ in range(2))
    shutil.rmtree(folder)
    assert first.array(0).tobytes() == b"\0old"
    path.write_bytes(b"\0other")
    with pytest.raises(StreamerError, match="mp4: vanished or changed"):
        second.array(0)


def test_a_cache_that_cannot_be_made_is_done_without(tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(b"\0old")
    assert kept_bytes(path, path / "below a file")[0].array(0).tobytes() == b"\0old"


def test_entries_of_other_code_are_not_used(folder, monkeypatch):
    Cache(folder).put(b"key", b"notes", [])
    assert Cache(folder).get(b"key").header.notes == b"notes"
    monkeypatch.setattr(cache, "_program", lambda: b"another release")
    assert Cache(folder).get(b"key") is None


@given(st.integers(0, 200), st.integers(1, 255))
def test_no_changed_byte_goes_unnoticed(tmp_path_factory, place, flip):
    store, arrays = Cache(tmp_path_factory.mktemp("cache")), [np.ones(9, "f"), np.eye(3)]
    path = store.put(b"key", b"notes", arrays).path
    content = bytearray(path.read_bytes())
    content[place % len(content)] ^= flip
    path.write_bytes(content)
    entry = store.get(b"key")
    assert entry is None or any(entry.array(number) is None for number in range(2))


def test_the_cache_is_bounded_and_keeps_what_is_in_use(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    monkeypatch.setattr(cache, "_GRANT", 0)
    array, first = [np.zeros(1000, np.uint8)], Cache(folder)
    (folder / "notes.txt").write_text("not an entry")
    entries = [first.put(key, b"", array) for key in (b"a", b"b", b"c", b"d")]
    assert list(map(bool, entries)) == [True, True, True, False]
    for age, entry in zip((30, 20, 10), entries, strict=False):
        os.utime(entry.path, (entry.path.stat().st_mtime - age,) * 2)
    second = Cache(folder)
    assert second.get(b"a") and second.put(b"d", b"", array)
    assert [entry.path.exists() for entry in entries[:3]] == [True, False, True]
    os.utime(entries[2].path, (0, 0))
    Cache(folder)
    assert not entries[2].path.exists()
    assert (folder / "notes.txt").exists()

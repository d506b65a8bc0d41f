"""The Recordings page of `review`, in Chromium, with 1,000 hours indexed.

One clip is really read. What that gives is then repeated for hard links to long and short files,
so the catalogue and the index have their true sizes. Make it smaller with STREAMER_BENCHMARK_HOURS.
"""

import os
import shutil
import statistics
import time

import numpy as np

from benchmarks.harness import CACHE, ffmpeg, header, looped, row, street
from streamer.jobs.job import Resources
from streamer.recordings import keeping, listing
from streamer.recordings.catalogue import Need
from streamer.recordings.reading import thumbnail_step
from streamer.recordings.scanning import scan
from streamer.recordings.service import Recordings
from streamer.recordings.surveying import survey
from streamer.recordings.worker import Worker
from streamer.search.store import open_store
from tests.browsing import checked_page, chromium, reviewing

HOURS = float(os.environ.get("STREAMER_BENCHMARK_HOURS", 1000))
LONG, SIZE = round(min(7200, 1800 * HOURS)), "1280x720"
FORMATS = {"mp4": "MP4", "mkv": "Matroska", "ts": "MPEG-TS", "h264": "Raw H.264"}
_SHOWN = """() => {
    const images = [...document.querySelectorAll(".rec-card img")].slice(0, 10);
    return images.length && images.every((image) => image.naturalWidth) && performance.now();
}"""
_STARTED = """(time) => {
    const video = document.querySelector("dialog video");
    return video?.readyState > 2 && !video.seeking && video.currentTime > time && performance.now();
}"""


def _link(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    os.link(source, path)
    os.utime(path, (1.7e9, 1.7e9))


def _archive():
    """Half the hours are in long files, and half in files of a minute."""
    folder = CACHE / f"recordings-{HOURS:g}"
    root, workspace = folder / "footage", folder / "workspace"
    if (done := folder / "done").exists():
        return root, workspace
    shutil.rmtree(folder, ignore_errors=True)
    clip = street(SIZE, 60)
    short = ffmpeg(
        "-i",
        clip,
        "-c",
        "copy",
        "-bsf:v",
        "h264_metadata=sample_aspect_ratio=1",
        "-aspect",
        "16:9",
        CACHE / "wide.mp4",
    )
    long = looped(short, LONG)
    _link(short, root / "sample.mp4")
    archive = Recordings(root, workspace / "recordings", Resources()).archive
    with archive.opened() as database:
        Worker(archive, database, Resources(jobs=1)).catch_up()
        for suffix in FORMATS:
            _link(
                ffmpeg("-i", long, "-c", "copy", long.with_suffix(f".{suffix}")),
                root / f"long.{suffix}",
            )
        for number in range(round(HOURS * 1800 / LONG)):
            _link(long, root / "yard" / f"{number:04}.mp4")
        for number in range(round(HOURS * 30)):
            _link(short, root / "gate" / f"day {number // 1440:02}" / f"{number:05}.mp4")
        scan(archive, database)
        with open_store(archive.index(Need.CODES)) as store, database:
            _repeat(archive, database, store)
    done.touch()
    return root, workspace


def _repeat(archive, database, store):
    sample, chance, surveys = archive.root / "sample.mp4", np.random.default_rng(0), {}
    windows, step = store.windows_of(sample), thumbnail_step(3600 * HOURS)
    for file in database.execute("SELECT * FROM files WHERE needs IS NULL").fetchall():
        path = archive.locate(file["path"])
        found = surveys[file["stamp"]] = surveys.get(file["stamp"]) or survey(path)
        keeping.keep_survey(database, file["id"], found)
        records = np.resize(windows, int(found.seconds) - 1)
        records["start"], records["end"] = np.arange(len(records)), np.arange(len(records)) + 2
        store.put(path, file["stamp"], None, records.tobytes())
        peaks = np.arange(20.5, found.seconds - 2, 120).tolist()
        times = [*range(step, int(found.seconds), step), *peaks]
        keeping.keep_pictures(database, file["id"], ((each, found.poster) for each in times))
        moments = [(file["id"], t - 1, t + 1, t, chance.lognormal(-1, 0.5)) for t in peaks]
        database.executemany("INSERT INTO unusual VALUES (?, ?, ?, ?, ?, 'speed', 'null')", moments)
        levels = chance.random(len(records)).astype("<f2").tobytes()
        database.execute("UPDATE details SET levels = ? WHERE file = ?", [levels, file["id"]])
        level = max(each[-1] for each in moments)
        database.execute("UPDATE files SET needs = 0, level = ? WHERE id = ?", [level, file["id"]])


def _settle(app):
    while app.get("recordings/overview")["activity"]["title"]:
        time.sleep(0.5)


def _cell(milliseconds):
    return f"{statistics.median(milliseconds) / 1000:.2f} ({max(milliseconds) / 1000:.2f})"


def opening():
    """seconds from asking for a page, with an empty cache, until its first ten pictures show."""
    root, workspace = _archive()
    with Recordings(root, workspace / "recordings", Resources()).archive.opened() as database:
        totals = listing.totals(database, "")
    print(f"{totals.seconds / 3600:,.0f} hours in {totals.files:,} files\n")
    with reviewing(root, "--workspace", workspace) as app, chromium() as browser:
        _settle(app)
        (file,) = app.get("recordings/files", named="long.mp4")
        pages = {
            "All recordings": "",
            "…newest first": "?order=newest",
            "One folder": "?folder=yard",
            "Unusual": "/unusual",
            "More like this": f"/like?like={file['id']}_100_104",
        }
        header("Page", "Median (worst) of 5")
        for name, address in pages.items():
            times = []
            for _ in range(5):
                with checked_page(browser) as page:
                    page.goto(f"{app.url}#/recordings{address}")
                    times.append(page.wait_for_function(_SHOWN).json_value())
            row(name, _cell(times))


def playing():
    """seconds until a 720p recording moves, which has a key frame every 10 s and lasts two hours."""
    root, workspace = _archive()
    places = np.random.default_rng(0).uniform(0.5, 0.98, (5, 2)) * LONG
    with reviewing(root, "--workspace", workspace) as app, chromium() as browser:
        _settle(app)
        header("Format", "Played", "Opened in its second half", "After a seek")
        for suffix, name in FORMATS.items():
            (file,), opened, sought = app.get("recordings/files", named=f"long.{suffix}"), [], []
            for first, second in places.round(1).tolist():
                with checked_page(browser) as page:
                    page.goto(f"{app.url}#/recordings?folder=yard")
                    page.wait_for_function(_SHOWN)
                    go = f"location.hash += '&file={file['id']}&t={first}'"
                    seek = f"document.querySelector('dialog video').currentTime = {second}"
                    for times, deed, place in (opened, go, first), (sought, seek, second):
                        began = page.evaluate(f"{deed}, performance.now()")
                        times.append(
                            page.wait_for_function(_STARTED, arg=place).json_value() - began
                        )
            row(name, "as it is" if file["is_plain"] else "in pieces", _cell(opened), _cell(sought))


PARTS = [opening, playing]

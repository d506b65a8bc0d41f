"""Finding which recordings come from one camera, and learning what is ordinary for each camera."""

import math
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress

import numpy as np

from streamer.datasets.views import Look, number_views
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.recordings.catalogue import WITHIN, Archive, Need, within
from streamer.tasks.model import Model
from streamer.tasks.task import Options
from streamer.training.planning import plan_training

_LEAST_SECONDS = 15
"""A view with less footage than this has nothing to be compared with."""
_ENOUGH_SECONDS, _GROWTH = 48 * 3600, 3
"""Until a view's model has had days and nights, it is learned again when there is so many times more."""
_HOURS, _HOURS_UNSOUGHT = 48, 4
"""A sample is drawn from files that last about so long, or less if they must be decoded whole for it."""
_MOST_SOURCES, _MOST_VIEWS = 200, 2000


def assign_views(database: sqlite3.Connection, looks: Mapping[int, Look]) -> None:
    """Give each file the view that its look shows. A view is known by the look of its first file."""
    if not looks:
        return
    query = "SELECT id, look, shape FROM views ORDER BY learned DESC, id DESC LIMIT ?"
    known = database.execute(query, [_MOST_VIEWS]).fetchall()
    cut = len(next(iter(looks.values())).edges)
    stored = (np.frombuffer(row["look"], "<f2").astype(np.float32) for row in known)
    earlier = [Look(each[:cut], each[cut:], "") for each in stored]
    clusters = number_views([*earlier, *looks.values()]).tolist()
    views: dict[tuple[int, float], int | None] = {}
    for cluster, row in zip(clusters, known, strict=False):
        views.setdefault((cluster, row["shape"]), row["id"])
    for cluster, (file, look) in zip(clusters[len(known) :], looks.items(), strict=True):
        query = "SELECT round(1.0 * width / height, 1) FROM files WHERE id = ?"
        (shape,) = database.execute(query, [file]).fetchone()
        if (cluster, shape) not in views:
            row = np.concatenate([look.edges, look.gist]).astype("<f2").tobytes(), shape
            added = database.execute("INSERT INTO views (look, shape) VALUES (?, ?)", row)
            views[cluster, shape] = added.lastrowid
        database.execute("UPDATE files SET view = ? WHERE id = ?", [views[cluster, shape], file])


def view_to_learn(database: sqlite3.Connection, files: Sequence[sqlite3.Row]) -> int | None:
    """Name a view of these files that has no model yet, or has outgrown its model."""
    query = """SELECT (SELECT total(seconds) FROM files WHERE view = views.id AND gone IS NULL)
        >= max(? * learned, ?) FROM views WHERE id = ? AND learned < ?"""
    for view in dict.fromkeys(file["view"] for file in files):
        row = database.execute(query, [_GROWTH, _LEAST_SECONDS, view, _ENOUGH_SECONDS]).fetchone()
        if row and row[0]:
            return int(view)
    return None


def learn_view(archive: Archive, database: sqlite3.Connection, view: int, job: Job) -> None:
    """Fit the view's anomaly model to a sample of its footage, and have its files judged by it."""
    query = f"""SELECT path, seconds, marks IS NOT NULL AS is_marked FROM files
        JOIN details ON file = id WHERE view = :view AND {WITHIN} ORDER BY name"""
    files = database.execute(query, within("") | {"view": view}).fetchall()
    reached = np.cumsum([file["seconds"] for file in files])
    hours = _HOURS_UNSOUGHT if any(file["is_marked"] for file in files) else _HOURS
    count = min(math.ceil(len(files) * 3600 * hours / reached[-1]), _MOST_SOURCES)
    evenly = (np.arange(count) + 0.5) * reached[-1] / count
    chosen = (
        np.unique(np.searchsorted(reached, evenly)) if count < len(files) else range(len(files))
    )
    task, items = plan_training(Options(task="anomaly")), []
    for number in chosen:
        with suppress(StreamerError):  # reading it will say what is wrong
            items += task.items(archive.locate(files[number]["path"]))
    with closing(task.study(items, job)) as study:
        try:
            model = Model(study.fit(list(range(len(study.items)))))
        except StreamerError:  # its clips are all too brief
            model = None
    if model:
        archive.model_of(view).parent.mkdir(exist_ok=True)
        model.save(archive.model_of(view))
    with database:
        database.execute("UPDATE views SET learned = ? WHERE id = ?", [reached[-1], view])
        if model:
            add_need(database, Need.LEVELS, view)


def add_need(database: sqlite3.Connection, need: Need, view: int | None = None) -> None:
    """Have the files of a view, or all files, read again from their starts."""
    chosen = "needs >= 0" + ("" if view is None else f" AND view = {view:d}")
    database.execute(f"DELETE FROM stretches WHERE file IN (SELECT id FROM files WHERE {chosen})")
    database.execute(f"UPDATE files SET needs = needs | ?, share = 0 WHERE {chosen}", [need])

"""Labelled items, from a folder with a subfolder per class or from a CSV."""

import logging
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sized
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from streamer.arrays import Floats
from streamer.datasets.columns import IS_TEST, angle_columns, find_columns, is_header
from streamer.datasets.untrimmed import with_background
from streamer.errors import StreamerError
from streamer.labels import BACKGROUND, UNKNOWN, clean_label, label_key
from streamer.learn.report import Verdict
from streamer.tables import Column, parse_number, parse_seconds, read_rows
from streamer.userfiles import file_errors
from streamer.video.crops import parse_crop
from streamer.video.files import video_length
from streamer.video.folders import MEDIA_SUFFIXES, media_files, subfolders
from streamer.video.hops import Crop

log = logging.getLogger(__name__)


class Item(NamedTuple):
    path: Path
    label: str
    group: str
    """Items of one group are never parted by a split."""
    start: float = 0.0
    end: float = math.inf
    fold: str | None = None
    is_test: bool | None = None
    crop: Crop | None = None

    def verdict(self, classes: list[str], judged: Iterable[tuple[Floats, bool]]) -> Verdict:
        """Judge the item from the scores of each window, and from whether each was known."""
        pairs = list(judged)
        scores = np.array([scores for scores, _ in pairs]).reshape(len(pairs), len(classes))
        known = np.array([known for _, known in pairs], bool)
        return Verdict(
            self.label, self.group, classes, scores, known, (str(self.path), self.start, self.end)
        )


HeadAngles: TypeAlias = dict[tuple[Path, float], tuple[float, ...]]
"""Yaw and pitch in degrees, by an item's path and start."""


def load_items(
    data: Path,
    suffixes: frozenset[str] = MEDIA_SUFFIXES,
    untrimmed: bool = False,
    length_of: Callable[[Path], float] = video_length,
    unlabelled: str | None = None,
    angles: HeadAngles | None = None,
) -> list[Item]:
    """Read the items of a CSV, or those files in a folder's subfolders that have the `suffixes`.

    With `untrimmed`, the rows mark events, and the rest of each listed file becomes items of the
    class `background`. `length_of` then gives a file's length in seconds, or raises InputError.
    With `unlabelled`, a CSV needs no column of labels, and without one its rows have that label.
    If `angles` is given, the rows that have a yaw and a pitch are entered in it.
    """
    with file_errors(data):
        if data.is_dir():
            items = _from_folder(data, suffixes, untrimmed, angles)
        else:
            items = _from_table(data, None if untrimmed else unlabelled, angles)
    if not items:
        raise StreamerError(f"{data}: no clips found; expected a subfolder of clips for each class")
    if untrimmed:
        return with_background(_with_one_spelling(items, UNKNOWN, BACKGROUND), length_of)
    return _with_one_spelling(items, UNKNOWN)


def _from_folder(
    folder: Path, suffixes: frozenset[str], untrimmed: bool, angles: HeadAngles | None
) -> list[Item]:
    items = [
        Item(path, each.name, str(path))
        for each in subfolders(folder)
        for path in media_files(each, suffixes)
    ]
    if (index := folder / "index.csv").is_file():
        listed = _from_table(index, None, angles)
        log.info("Reading labels and groups from %s", index)
        return (
            listed if untrimmed else listed + _as_classes(folder, _unlisted(index, listed, items))
        )
    if untrimmed:
        raise StreamerError(f"{folder}: untrimmed footage needs a CSV that marks its events")
    return _as_classes(folder, items)


def _unlisted(index: Path, listed: list[Item], found: list[Item]) -> list[Item]:
    """Give the clips that an index does not list, where their subfolder is named for a class.

    It is, unless it holds listed clips and its name is none of the index's labels.
    """
    paths = {os.path.realpath(item.path) for item in listed}
    unlisted, in_use = [], set()
    for item in found:
        if paths.isdisjoint(map(os.path.realpath, (item.path, item.path.parent))):
            unlisted.append(item)
        else:
            in_use.add(label_key(item.label))
    in_use -= {label_key(item.label) for item in listed}
    if left := [item.path for item in unlisted if label_key(item.label) in in_use]:
        log.warning("%s gives no class for %s, such as %s: left out", index, _clips(left), left[0])
    if added := [item for item in unlisted if label_key(item.label) not in in_use]:
        message = "%s does not list %s, such as %s: each is taught as the class of its subfolder"
        log.warning(message, index, _clips(added), added[0].path)
    return added


def _clips(some: Sized) -> str:
    return f"{len(some)} clip{'s' * (len(some) != 1)}"


def _as_classes(folder: Path, items: list[Item]) -> list[Item]:
    _check_one_class_each(items)
    try:
        return [item._replace(label=clean_label(item.label)) for item in items]
    except StreamerError as error:
        raise StreamerError(f"{folder}: a subfolder cannot name a class. {error}") from None


def _check_one_class_each(items: list[Item]) -> None:
    """Refuse a file that links have put into two classes."""
    firsts: dict[str, Item] = {}
    for item in items:
        first = firsts.setdefault(os.path.realpath(item.path), item)
        if label_key(first.label) != label_key(item.label):
            raise StreamerError(
                f"{first.path} and {item.path} are one file in two classes; remove the link"
            )


def _from_table(path: Path, unlabelled: str | None, angles: HeadAngles | None) -> list[Item]:
    _, rows = read_rows(path, is_header)
    if unlabelled and not rows:
        _, rows = read_rows(path, lambda cells: is_header([*cells, "label"]))
        for number, row in enumerate(rows):
            row.cells.insert(0, unlabelled if number else "label")
    if not rows:
        wanted = "a column `path`" if unlabelled else "the columns `path` and `label`"
        raise StreamerError(f"{path}: no header row with {wanted}")
    header = rows[0].cells
    rows = [
        row
        for row in rows[1:]
        if list(map(str.lower, row.cells)) != list(map(str.lower, header))
        and not (row.cells[0].startswith("#") and not any(row.cells[1:]))
    ]
    if not rows:
        raise StreamerError(f"{path}: has a header, but no rows below it")
    try:
        columns, unread = find_columns(header, [row.cells for row in rows])
    except ValueError as error:
        raise StreamerError(f"{path}: {error}") from None
    items = []
    for line, cells in rows:
        try:
            if any(cells[len(header) :]):
                raise ValueError("more cells than the header has; put text with commas in quotes")
            items.append((line, _item(cells, columns, path.parent)))
        except (ValueError, StreamerError) as error:
            raise StreamerError(f"{path}, line {line}: {error}") from None
    for meaning, field in ("split", "is_test"), ("fold", "fold"):
        blank = [line for line, item in items if getattr(item, field) is None]
        if 0 < len(blank) < len(items):
            name = columns[meaning].name
            raise StreamerError(
                f"{path}, line {blank[0]}: `{name}` is empty, but other rows have one"
            )
    if angles is not None and (pair := angle_columns(header, [row.cells for row in rows])):
        unread = [name for name in unread if name not in (column.name for column in pair)]
        for (_, item), (_, cells) in zip(items, rows, strict=True):
            if all(column.place < len(cells) and cells[column.place] for column in pair):
                angles[item.path, item.start] = tuple(parse_number(cells[c.place]) for c in pair)
    if unread:
        log.info("%s: these columns are not used: %s", path, ", ".join(unread))
    return list(dict.fromkeys(item for _, item in items))


def _item(cells: list[str], columns: dict[str, Column], folder: Path) -> Item:
    row = defaultdict(
        str, {meaning: cells[c.place] for meaning, c in columns.items() if c.place < len(cells)}
    )
    for meaning in "path", "label":
        if not row[meaning]:
            raise ValueError(f"`{columns[meaning].name}` is empty")
    path = folder / row["path"]
    if not path.exists():
        path = folder / os.path.expanduser(row["path"].replace("\\", "/"))  # noqa: PTH111 (never raises)
    if path.is_dir() and (inside := _file_named_in(path, cells)):
        raise ValueError(f"the folder and the file {inside} are in two columns; join them in one")
    times = {
        meaning: parse_seconds(row[meaning], columns[meaning].unit)
        for meaning in ("start", "end" if row["end"] else "duration")
        if row[meaning]
    }
    start = times.get("start", 0.0)
    end = times.get("end", start + times.get("duration", math.inf))
    if end <= start:
        raise ValueError(f"the end ({end:g} s) is not after the start ({start:g} s)")
    if (split := row["split"].lower()) and split not in IS_TEST:
        raise ValueError(f"`{columns['split'].name}` must be train or test, not {row['split']!r}")
    return Item(
        path,
        clean_label(row["label"]),
        _key(row["group"]) or str(path),
        start,
        end,
        _key(row["fold"]) or None,
        IS_TEST.get(split),
        parse_crop(row["crop"]) if row["crop"] else None,
    )


def _key(name: str) -> str:
    """Make the spellings of one group or fold equal. A spreadsheet may save 1 as 1.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", label_key(name))


def _file_named_in(folder: Path, cells: list[str]) -> str | None:
    return next(
        (path.name for path in folder.iterdir() if path.name in cells and path.is_file()), None
    )


def _with_one_spelling(items: list[Item], *fixed: str) -> list[Item]:
    """Give each class its commonest spelling, unless it is one of the `fixed` labels."""
    spellings = {label: label for label in fixed}
    for label, _ in Counter(item.label for item in items).most_common():
        spellings.setdefault(label_key(label), label)
    return [item._replace(label=spellings[label_key(item.label)]) for item in items]

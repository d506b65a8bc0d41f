"""Labelled items, from a folder with a subfolder per class or from a CSV."""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats
from streamer.errors import StreamerError
from streamer.labels import UNKNOWN, label_key
from streamer.learn.report import Verdict
from streamer.tables import parse_seconds, read_rows
from streamer.userfiles import file_errors
from streamer.video.folders import MEDIA_SUFFIXES, is_hidden, media_files

log = logging.getLogger(__name__)

_COLUMNS = "path", "label", "start", "end", "group", "fold", "split"
_IS_TEST = {"train": False, "training": False} | dict.fromkeys(
    ("test", "testing", "val", "valid", "validation"), True
)


class Item(NamedTuple):
    path: Path
    label: str
    group: str
    """Items of one group are never parted by a split."""
    start: float = 0.0
    end: float = math.inf
    fold: str | None = None
    is_test: bool | None = None

    def verdict(self, classes: list[str], judged: Iterable[tuple[Floats, bool]]) -> Verdict:
        """From the scores of each window, and whether it was known."""
        pairs = list(judged)
        scores = np.array([scores for scores, _ in pairs]).reshape(len(pairs), len(classes))
        known = np.array([known for _, known in pairs], bool)
        return Verdict(
            self.label, self.group, classes, scores, known, (str(self.path), self.start, self.end)
        )


def load_items(data: Path, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> list[Item]:
    with file_errors(data):
        items = _from_folder(data, suffixes) if data.is_dir() else _from_table(data)
    if not items:
        raise StreamerError(f"{data}: no clips found; expected a subfolder of clips for each class")
    return _with_one_spelling(items)


def _from_folder(folder: Path, suffixes: frozenset[str]) -> list[Item]:
    classes = [path for path in sorted(folder.iterdir()) if path.is_dir() and not is_hidden(path)]
    items = [
        Item(path, each.name, str(path)) for each in classes for path in media_files(each, suffixes)
    ]
    if (index := folder / "index.csv").is_file():
        listed = _from_table(index)
        paths = {item.path for item in listed}
        unlisted = [i.path for i in items if i.path not in paths and i.path.parent not in paths]
        if not unlisted:
            log.info("Reading labels and groups from %s", index)
            return listed
        log.warning("%s does not list %s, so the subfolders are used instead", index, unlisted[0])
    return items


def _from_table(path: Path) -> list[Item]:
    _, rows = read_rows(path, lambda cells: {"path", "label"} <= {cell.lower() for cell in cells})
    if not rows:
        raise StreamerError(f"{path}: no header row with the columns `path` and `label`")
    header = [cell.lower() for cell in rows[0].cells]
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise StreamerError(f"{path}: has two columns named `{twice[0]}`")
    items = []
    for line, cells in rows[1:]:
        if [cell.lower() for cell in cells] == header or (
            cells[0][:1] == "#" and not any(cells[1:])
        ):
            continue
        try:
            if any(cells[len(header) :]):
                raise ValueError("more cells than the header has; put text with commas in quotes")
            items.append((line, _item(dict(zip(header, cells, strict=False)), path.parent)))
        except ValueError as error:
            raise StreamerError(f"{path}, line {line}: {error}") from None
    for column, field in ("split", "is_test"), ("fold", "fold"):
        blank = [line for line, item in items if getattr(item, field) is None]
        if 0 < len(blank) < len(items):
            raise StreamerError(
                f"{path}, line {blank[0]}: `{column}` is empty, but other rows have one"
            )
    return list(dict.fromkeys(item for _, item in items))


def _item(row: dict[str, str], folder: Path) -> Item:
    for column in "path", "label":
        if not row.get(column):
            raise ValueError(f"`{column}` is empty")
    path = folder / row["path"]
    if not path.exists():
        path = folder / Path(row["path"].replace("\\", "/")).expanduser()
    start = parse_seconds(row["start"]) if row.get("start") else 0.0
    end = parse_seconds(row["end"]) if row.get("end") else math.inf
    if end <= start:
        raise ValueError(f"`end` ({row['end']}) is not after `start`")
    if (split := row.get("split", "").lower()) and split not in _IS_TEST:
        raise ValueError(f"`split` must be train or test, not {row['split']!r}")
    group = row.get("group", "").casefold() or str(path)
    fold = row.get("fold", "").casefold()
    return Item(path, row["label"], group, start, end, fold or None, _IS_TEST.get(split))


def _with_one_spelling(items: list[Item]) -> list[Item]:
    spellings = {UNKNOWN: UNKNOWN}
    for label, _ in Counter(item.label for item in items).most_common():
        spellings.setdefault(
            label_key(label), " ".join(unicodedata.normalize("NFC", label).split())
        )
    return [item._replace(label=spellings[label_key(item.label)]) for item in items]

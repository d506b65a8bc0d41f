"""What the columns of a label file mean, under the names that people and other programs give them.

A column that is not read is passed over only if it cannot change which footage a row means.
"""

import re
from collections import defaultdict

from streamer.tables import TIME_UNITS, Column, name_words, parse_number

IS_TEST = {"train": False, "training": False} | dict.fromkeys(
    ("test", "testing", "val", "valid", "validation"), True
)
"""The values that a `split` column may have."""

_UNIT = f"(?:(?:in)?(?P<unit>{'|'.join(TIME_UNITS)})|(?:h?h)?mm?ss?(?:ms)?)?"
_TIME = "(?:event|clip|segment|action|video)?(?:timestamp|time|t)?(?:{})(?:timestamp|time|s?at)?"
_SPELLINGS = {
    "path": "(?:relative|full)?(?:video|clip|image|img|media|recording)?(?:file)?(?:path)?"
    "|(?:(?:video|clip|image|img|media|recording)(?:file)?|file|f)name|paths|files",
    "label": "(?:class|label|category|tag|action|activity|event|behaviou?r)(?:name|label|type|s)?",
    "start": _TIME.format("start|begin|from|onset|in") + _UNIT,
    "end": _TIME.format("end|stop|finish|to|until|out") + _UNIT,
    "duration": _TIME.format("duration|dur") + _UNIT,
    "group": "group(?:s|id|name)?",
    "fold": "(?:k|cv)?fold(?:s|id|no|number|index)?",
    "split": "(?:data|dataset)?split(?:name)?",
    "crop": "crop(?:xywh)?",
}
"""For each meaning, a pattern for its names in lower case, without spaces or punctuation."""

_STRETCH = re.compile(
    r".*\b(start|begin|beginning|onset|end|stop|finish|offset|duration)(s|ed|ing)?\b.*"
    r"|(start|begin|end|stop|first|last|from|to|in|out) ?(frame|f|idx|index|tc|time)\b.*"
    r"|(frame ?(start|end|from|to|no|nr|num|number|id|idx|index)?|time ?(stamp|code|range)?|t"
    rf"|length|segment|interval|range|{'|'.join(TIME_UNITS)})s?( (\d|min|max|{'|'.join(TIME_UNITS)}))?"
    r"|tmin|tmax"
)
_PLACE = re.compile(
    r".*\b(crop|b?box|roi)(es|s)?\b.*|region|rect|left|top|[xy]( ?(\d|min|max|cent(er|re)))?"
)
_CHOICE = re.compile(r"(is )?(test|train|training|val|valid|validation)")
_EXCLUSION = re.compile(r"(is )?(ignored?|excluded?|skip|included?|keep|use|enabled|deleted)")


_ANGLES = "(?:yaw|pan)(?:deg|degrees)?", "(?:pitch|tilt)(?:deg|degrees)?"


def is_header(cells: list[str]) -> bool:
    return {"path", "label"} <= _named(cells).keys()


def find_columns(header: list[str], rows: list[list[str]]) -> tuple[dict[str, Column], list[str]]:
    """Return the column for each meaning, and the names of the harmless columns that are left.

    Raises ValueError if a column is ambiguous, or could change the meaning and cannot be read.
    """
    values = [
        {cells[place].lower() for cells in rows if place < len(cells)} - {""}
        for place in range(len(header))
    ]
    named = _named(header)
    if "split" not in named:
        for place, name in enumerate(header):
            is_taken = any(each.place == place for found in named.values() for each in found)
            if not is_taken and _is_split(name, values[place]):
                named["split"].append(Column(place, name))
    columns = {meaning: _only(meaning, found) for meaning, found in named.items()}
    if "start" not in columns:
        columns.pop("duration", None)  # it could be the length of an event or of the file
    read = {column.place for column in columns.values()}
    settled = {meaning for meaning, column in columns.items() if values[column.place]}
    unread = [name for place, name in enumerate(header) if place not in read and values[place]]
    for name in unread:
        if remedy := _remedy(" ".join(name_words(name)), settled):
            raise ValueError(
                f"the column `{name}` could change what a row means, and cannot be read; "
                f"{remedy}, or remove the column"
            )
    return columns, [name for name in unread if name]


def angle_columns(header: list[str], rows: list[list[str]]) -> list[Column]:
    """Return the columns of a head's yaw and pitch, or none unless both hold only degrees."""
    found = [
        [
            Column(n, name)
            for n, name in enumerate(header)
            if re.fullmatch(pattern, "".join(name_words(name)))
        ]
        for pattern in _ANGLES
    ]
    if not all(found):
        return []
    columns = list(map(_only, ("yaw", "pitch"), found))
    cells = (row[each.place] for each in columns for row in rows if each.place < len(row))
    try:
        return columns if all(abs(parse_number(cell)) <= 180 for cell in cells if cell) else []
    except ValueError:
        return []


def _named(header: list[str]) -> defaultdict[str, list[Column]]:
    named = defaultdict(list)
    for place, name in enumerate(header):
        if joined := "".join(name_words(name)):
            for meaning, pattern in _SPELLINGS.items():
                if match := re.fullmatch(pattern, joined):
                    unit = TIME_UNITS.get(match.groupdict().get("unit") or "")
                    named[meaning].append(Column(place, name, unit))
    return named


def _is_split(name: str, values: set[str]) -> bool:
    """Know a split by its values. With only one side of it present, its name must fit too."""
    sides = {IS_TEST.get(value) for value in values}
    is_named = bool({"set", "subset", "usage", "partition", "phase"} & set(name_words(name)))
    return None not in sides and len(sides) + is_named >= 2


def _only(meaning: str, found: list[Column]) -> Column:
    """Choose among several columns: the one with the manual's own name is meant."""
    first, *others = [each for each in found if name_words(each.name) == [meaning]] or found
    if others:
        raise ValueError(
            f"two columns, `{first.name}` and `{others[0].name}`, could be the `{meaning}`; keep one"
        )
    return first


def _remedy(words: str, settled: set[str]) -> str | None:
    """Say what to write instead of a column that matters. A harmless column gives None."""
    if _STRETCH.fullmatch(words) and not ("start" in settled and settled & {"end", "duration"}):
        return "give `start` and `end` in seconds"
    if _PLACE.fullmatch(words) and "crop" not in settled:
        return "give a `crop` of X,Y,W,H as fractions"
    if _CHOICE.fullmatch(words) and "split" not in settled:
        return "give a `split` of train or test"
    if _EXCLUSION.fullmatch(words):
        return "delete the rows that are not wanted"
    return None

"""Going through a history's alerts: finding them a page at a time, counting them, and judging them."""

import math
import time
from typing import Any, Literal, NamedTuple

import msgspec

from streamer.history.queries import History, StoredAlert

_STATES = {
    "all": "1",
    "new": "NOT reviewed",
    "reviewed": "reviewed",
    "kept": "kept",
    "right": "id IN (SELECT id FROM verdicts WHERE is_right)",
    "wrong": "id IN (SELECT id FROM verdicts WHERE NOT is_right)",
}


class Selection(msgspec.Struct):
    """Some of the alerts. They began from `since` on, and before `before`."""

    camera: str | None = None
    rule: str | None = None
    state: Literal["all", "new", "reviewed", "kept", "right", "wrong"] = "all"
    since: float = -math.inf
    before: float = math.inf
    before_id: str = ""
    """Those that began exactly at `before` are included if their ids come before this."""

    def clause(self) -> tuple[str, list[Any]]:
        times = "began >= ?1 AND began <= ?2 AND (began < ?2 OR id < ?3)"
        names = "(?4 IS NULL OR camera = ?4) AND (?5 IS NULL OR rule = ?5)"
        values = [self.since, self.before, self.before_id, self.camera, self.rule]
        return (
            f"INDEXED BY listed_alerts WHERE {times} AND {names} AND {_STATES[self.state]}",
            values,
        )


class Count(NamedTuple):
    camera: str
    rule: str
    label: str
    alerts: int
    new: int


def newest(history: History, selection: Selection, limit: int) -> list[StoredAlert]:
    clause, values = selection.clause()
    return history.alerts_where(f"{clause} ORDER BY began DESC, id DESC LIMIT ?6", *values, limit)


def counts(history: History) -> list[Count]:
    query = "SELECT camera, rule, label, count(*), sum(NOT reviewed) FROM alerts GROUP BY 1, 2, 3"
    return list(map(Count._make, history.database.execute(query)))


def review_all(history: History, selection: Selection) -> tuple[int, int]:
    """Mark alerts as reviewed. Give how many were new, and the number that `unreview` takes."""
    clause, values = selection.clause()
    chosen, batch = f"SELECT rowid FROM alerts {clause} AND NOT reviewed", time.time_ns() // 1000
    with history.database as database:
        query = f"UPDATE alerts SET reviewed = ?6 WHERE rowid IN ({chosen})"
        return database.execute(query, [*values, batch]).rowcount, batch


def unreview(history: History, batch: int) -> None:
    with history.database as database:
        database.execute("UPDATE alerts SET reviewed = 0 WHERE reviewed = ?", [batch])


def verdict_on(history: History, alert_id: str) -> bool | None:
    """Whether an alert was called right, or None if it has not been judged."""
    query = "SELECT is_right FROM verdicts WHERE id = ?"
    row = history.database.execute(query, [alert_id]).fetchone()
    return bool(row[0]) if row else None


def record_verdict(history: History, alert_id: str, is_right: bool | None, is_taught: bool) -> None:
    """A verdict also marks its alert as reviewed. None takes a verdict back."""
    with history.database as database:
        database.execute("DELETE FROM verdicts WHERE id = ?", [alert_id])
        if is_right is not None:
            database.execute("INSERT INTO verdicts VALUES (?, ?)", [alert_id, is_right])
        query = "UPDATE alerts SET taught = ?, reviewed = reviewed OR ? WHERE id = ?"
        database.execute(query, [is_taught, is_right is not None, alert_id])

"""What the Events page asks of a history: timelines at any scale, and alerts a page at a time."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT
from test_history import CAMERA, ORIGIN, alert, store, window

from streamer.events.types import Status
from streamer.history import reviewing
from streamer.history.charts import Chart, fill_chart
from streamer.history.folder import HistoryFolder
from streamer.history.queries import open_history
from streamer.history.reviewing import Selection

MONTH = 30 * 86400


@pytest.fixture
def folder(tmp_path):
    return HistoryFolder(tmp_path / "history")


def chart_of(path, start, end, camera=CAMERA):
    with open_history(path) as history:
        fill_chart(chart := Chart(start, end, 500), history, camera)
    return chart


def totals(chart):
    return {
        (row.model, row.zone, lane.label): lane.seconds
        for row in chart.rows()
        for lane in row.lanes
    }


@given(st.lists(st.tuples(st.integers(-20, 120), st.integers(1, 40)), min_size=1, max_size=8))
def test_each_column_has_the_share_of_its_time_that_a_label_had(stretches):
    chart, naive, found = Chart(0, 100, 10), np.zeros(200), np.zeros(10)
    chart.add("m@1", None, "x", np.array([(start, start + n, 1.0) for start, n in stretches]))
    for start, length in stretches:
        naive[max(start, 0) : max(start + length, 0)] += 1
    for first, after, share in (run for row in chart.rows() for run in row.lanes[0].runs):
        found[first:after] = share
    assert found == pytest.approx(naive[:100].reshape(10, 10).mean(axis=1))


@pytest.mark.parametrize("span", [120, 86400, MONTH])
@pytest.mark.parametrize("is_packed", [False, True])
def test_every_model_and_zone_has_a_row_with_all_of_its_labels(folder, span, is_packed):
    events = []
    for second in range(100):
        fights = "fight" if 20 <= second < 74 else "calm"
        events += [
            window(second, "rain", model="weather@1"),
            window(second, fights, model=f"fights@{second // 50}"),
            window(second, "fall" if second == 70 else "calm", model="falls@1", zone="stairs"),
        ]
    store(folder, events, is_packed)
    found = totals(chart_of(folder.path, ORIGIN + 110 - span, ORIGIN + 110))
    assert found["fights", None, "fight"] == pytest.approx(54, abs=1)
    assert found["falls", "stairs", "fall"] == 1 and found["weather", None, "rain"] == 101
    assert len(found) == 5


def test_people_with_one_label_count_once(folder):
    store(folder, [window(second, track=track) for second in range(9) for track in (1, 2)])
    assert totals(chart_of(folder.path, ORIGIN, ORIGIN + 50)) == {("m", None, "calm"): 10}


def test_alerts_and_outages_are_marked_and_crowds_are_counted(folder):
    gap = Status(source=CAMERA, state="dropped", detail="overload", start=30, end=40)
    store(folder, [alert("a", 0, 4), alert("b", 10, 12), alert("c", 90, None), gap])
    near = chart_of(folder.path, ORIGIN, ORIGIN + 100)
    assert [(mark.id, mark.end - ORIGIN) for mark in near.alerts] == [
        ("a", 4),
        ("b", 12),
        ("c", 100),
    ]
    assert [(mark.start - ORIGIN, mark.text) for mark in near.outages] == [(30, "overload")]
    assert [mark.many for mark in chart_of(folder.path, ORIGIN, ORIGIN + MONTH).alerts] == [3]


def test_a_history_of_the_first_release_has_timelines_and_takes_verdicts(tmp_path):
    path = shutil.copytree(ROOT / "tests/stored/1/history", tmp_path / "history")
    with open_history(path) as history:
        (kept,) = reviewing.newest(history, Selection(), 9)
        reviewing.record_verdict(history, kept.event.id, False, is_taught=False)
        assert reviewing.newest(history, Selection(state="wrong"), 9)[0].reviewed
    near, far = (chart_of(path, kept.start - n, kept.start + n, "street") for n in (60, MONTH))
    assert totals(near) == totals(far) and list(totals(far).values()) == [6]


def test_pages_miss_no_alert_even_where_they_began_together(folder):
    store(folder, [alert(f"{number:02}", number // 7, 50) for number in range(30)])
    selection, seen = Selection(), []
    with open_history(folder.path) as history:
        while page := reviewing.newest(history, selection, 4):
            seen += [each.event.id for each in page]
            selection = Selection(before=page[-1].start, before_id=seen[-1])
    assert seen == [f"{number:02}" for number in reversed(range(30))]


def test_undoing_a_review_of_all_leaves_earlier_marks(folder):
    store(folder, [alert(str(start), start, 50) for start in range(5)])
    with open_history(folder.path) as history:
        history.mark("0", "reviewed")
        count, batch = reviewing.review_all(history, Selection(before=ORIGIN + 4))
        assert count == 3 and reviewing.counts(history)[0].new == 1
        reviewing.unreview(history, batch)
        assert reviewing.counts(history)[0].new == 4


def test_tallies_and_verdicts_go_with_their_rows(folder):
    store(folder, [window(0), alert("a")], pack=True)
    with open_history(folder.path) as history:
        reviewing.record_verdict(history, "a", True, is_taught=False)
        for table, beside in ("blocks", "tallies"), ("alerts", "verdicts"):
            assert history.database.execute(f"SELECT * FROM {beside}").fetchall()
            history.database.execute(f"DELETE FROM {table}")
            assert not history.database.execute(f"SELECT * FROM {beside}").fetchall()

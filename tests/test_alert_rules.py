"""Rules, thresholds and budgets, on made-up windows."""

import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulated_day import budgeted, day_of_scores
from streamer import InputError, Model, StreamerError
from streamer.alerts.alerter import Alerter
from streamer.alerts.binding import Binding, bind_rules
from streamer.alerts.rules import Rule
from streamer.alerts.thresholds import learn_thresholds
from streamer.events.types import Status, Window, timestamp
from streamer.learn.report import Verdict
from streamer.live.config import read_config
from streamer.tasks.model import Part


def window(start, score, began=0, **fields):
    label = "fight" if score > 0.5 else "calm"
    common = {"source": "bar", "task": "scene", "model": "m", "scores": {}, "label": label}
    moment = None if began is None else timestamp(began + start + 2)
    return Window(start=start, end=start + 2, time=moment, score=score, **common | fields)


def alerter_of(above=0.9, **keys):
    return Alerter([Binding(Rule(label="fight", **keys), "fight", None, {"m": above})])


def alerts(scores, began=0, **keys):
    """Each alert as the end of the window that raised it, its start, its end and its peak."""
    alerter, raised, ended = alerter_of(**keys), {}, []
    for start, score in enumerate(scores):
        for alert in alerter.follow(window(start, score, began)):
            raised.setdefault(alert.id, start + 2)
            ended += [alert] * (alert.end is not None)
    return [(raised[a.id], a.start, a.end, a.score) for a in [*ended, *alerter.finish()]]


def test_one_window_is_enough_and_one_event_is_one_alert():
    assert alerts([0, 0, 0.95, 0, 0]) == [(4, 2, 4, 0.95)]
    assert alerts([0.6, 0.91, 0.7, 0, 0, 0.99, 0.6, *[0] * 9]) == [(3, 1, 8, 0.99)]
    assert alerts([0.9] * 9) == []


def test_lasting_must_be_unbroken():
    assert alerts([0.95] * 3 + [0.6] * 2 + [0.95] * 3, lasting="5s") == []
    assert alerts([0.95, 0, 0, 0, *[0.95] * 5], lasting=5) == [(9, 4, 10, 0.95)]


def test_a_cooldown_holds_back_a_repeat_but_not_an_event_that_outlasts_it():
    scores = [1, *[0] * 9, 1, *[0] * 9, *[1] * 20]
    assert [each[:2] for each in alerts(scores)] == [(2, 0), (32, 20)]
    assert len(alerts(scores, cooldown=0)) == 3


def test_weak_windows_cannot_keep_an_alert_open_for_ever():
    assert [each[1] for each in alerts([1, *[0.6] * 100, 1])] == [0, 101]


@given(
    st.lists(st.sampled_from([0, 0.6, 0.95]), max_size=150), st.integers(0, 40), st.integers(0, 6)
)
def test_alerts_keep_their_distance_and_begin_on_strong_windows(scores, cooldown, lasting):
    found = alerts(scores, cooldown=cooldown, lasting=lasting)
    for raised, start, end, peak in found:
        assert scores[start] == scores[raised - 2] == peak == 0.95
        assert start + lasting <= raised <= end
    assert all(b[0] >= a[2] + cooldown for a, b in zip(found, found[1:], strict=False))  # noqa: RUF007
    assert lasting > 2 or bool(found) == (0.95 in scores)


def test_a_rule_listens_only_to_its_zone_and_models_and_keeps_the_peaks_box():
    alerter = alerter_of()
    assert not alerter.follow(window(0, 1, zone="door")) + alerter.follow(window(0, 1, model="x"))
    for start, score in enumerate([0.92, 0.99, 0.95]):
        alerter.follow(window(start, score, box=(start, 0, 1, 1)))
    assert not alerter.expire(6)
    assert [(alert.box[0], alert.end) for alert in alerter.expire(8)] == [(1, 4)]


@pytest.mark.parametrize("hours", ["22:00-06:00", "10pm – 6AM", "22-24, 0:00 to 06.00"])
def test_hours_are_local_and_may_cross_midnight(hours):
    def fires(hour):
        return bool(alerts([1], time.mktime((2027, 1, 2, hour, 0, 0, 0, 0, -1)), hours=hours))

    assert [hour for hour in range(24) if fires(hour)] == [0, 1, 2, 3, 4, 5, 22, 23]
    with pytest.raises(InputError, match="--recorded"):
        alerts([1], None, hours=hours)


def status(second, state, detail="", start=None):
    return Status(source="bar", state=state, detail=detail, start=start, time=timestamp(second))


def test_an_outage_must_last_and_ends_when_the_camera_is_back():
    alerter = Alerter([Binding(Rule(label="offline"), "offline", None, {})])
    events = [status(100, "offline", "timed out", 50), status(104, "online")]
    events += [status(110, "offline", "refused", 60), *(status(t, "heartbeat") for t in (115, 120))]
    events += [status(125, "heartbeat"), status(127, "online"), status(160, "heartbeat")]
    found = [(alert.start, alert.end, alert.reason) for e in events for alert in alerter.follow(e)]
    assert found == [(60, None, "refused"), (60, 77, "refused")]


def test_tampering_is_heard_from_a_model_or_from_the_camera():
    alerter = Alerter([Binding(Rule(label="tampered", cooldown=0), "tampered", None, {})])
    events = [window(t, 0, **({"reason": "covered"} if t < 12 else {})) for t in range(20)]
    events += [status(21, "damaged", "the picture is frozen"), window(30, 0)]
    events += [status(32, "heartbeat"), status(33, "online")]
    found = [(alert.start, alert.end) for event in events for alert in alerter.follow(event)]
    assert found == [(0, None), (0, 13), (21, None), (21, 33)]


def test_a_threshold_clears_calm_footage_but_for_one_alert_an_hour():
    def verdict(label, peak, windows=100, known=True):
        scores = np.array([[1 - peak, peak]] + [[1.0, 0]] * (windows - 1))
        return Verdict(label, "", ["calm", "fight"], scores, np.full(windows, known))

    verdicts = [verdict("calm", peak) for peak in (0.7, 0.8, 0.9, 0.3)]
    verdicts += [verdict("fight", 1), verdict("calm", 0.99, known=False)]
    assert learn_thresholds(verdicts, 1)["fight"].above == 0.9
    assert learn_thresholds(verdicts, 1, unseen=7000)["fight"].above == 0.7
    assert learn_thresholds(verdicts, 1)["fight"].calm_seconds == 500


def test_an_older_model_gets_a_strict_threshold_and_a_wrong_rule_is_refused(model):
    old = Model.load(Path(__file__).parent / "stored" / "1" / "cubes.model")
    cameras = {"a": [Part(model, None, None)], "b": [Part(old, "door", None)]}
    bound = bind_rules([Rule(label="RAIN")], cameras)
    assert [(b.label, b.zone, *b.thresholds.values()) for b in bound["a"] + bound["b"]] == [
        ("rain", None, model.thresholds["rain"].above),
        ("rain", "door", 0.95),
    ]
    learner = {"": [Part(Model.load("anomaly"), None, None)]}
    assert list(bind_rules([Rule(label="anomaly")], learner)[""][0].thresholds.values()) == [1.25]
    assert not bind_rules([Rule(label="rain", model="x/cubes.model")], cameras)["a"]
    for keys, cause in [
        ({"label": "rian"}, "no model has the label rian; there are rain"),
        ({"cameras": "c"}, "no camera is named c"),
        ({"cameras": "a", "zone": "door"}, "match none of street"),
        ({"above": 90}, "from 0 to less than 1"),
    ]:
        with pytest.raises(StreamerError, match=cause):
            bind_rules([Rule(**{"label": "rain"} | keys)], cameras)


@pytest.mark.parametrize(
    "keys, cause",
    [
        ('hours = "night"', "like 22:00-06:00"),
        ('hours = "9-5pm"', "am or pm for both"),
        ('hours = "25:00-01:00"', "does not exist"),
        ('cooldown = "a while"', "not a time"),
        ("above = 0.9\nper_day = 3", "not both"),
        ('[[alerts]]\nlabel = "fight"', "two alerts are named fight"),
    ],
)
def test_a_bad_rule_is_explained(tmp_path, keys, cause):
    (path := tmp_path / "cameras.toml").write_text(
        f'[[cameras]]\nname = "a"\nurl = 0\n[[alerts]]\nlabel = "fight"\n{keys}'
    )
    with pytest.raises(StreamerError, match=cause):
        read_config(path)


@pytest.mark.parametrize("per_day, seed", [(5, 100), (20, 101), (60, 102)])
def test_a_budget_is_kept_through_drift_and_bursts_and_strong_events_still_fire(per_day, seed):
    false_alerts, caught = budgeted(*day_of_scores(seed), per_day)
    assert per_day / 2 <= false_alerts + caught <= 2 * per_day and caught == 3

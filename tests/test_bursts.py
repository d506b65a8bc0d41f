"""Reading in bursts, on a simulated clock: it must save wake-ups, and cost no time or truth."""

import math
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from streamer.video import bursts, pace
from streamer.video.hops import Break, Hop

STEP, FRAMES = 0.04, 1500
STEADY = np.arange(FRAMES) * STEP


class Reader:
    """Reads packets that come at the given times, and cuts hops of one second from them."""

    def __init__(
        self, monkeypatch, arrivals, size=1000, picture=(640, 360), work=0.0003, turn=float
    ):
        self.now, self.wakes, self.most_unread = 0.0, 0, 0
        self.delays, self.errors, self.lags = [], [], []
        self._arrivals, self._size, self._read, self._turn = arrivals, size, 0, turn
        clocks = SimpleNamespace(monotonic=lambda: self.now, thread_time=lambda: 0)
        for module in bursts, pace:
            monkeypatch.setattr(module, "time", clocks)
        demand, timeline = bursts.Demand({1.0: set()}), SimpleNamespace(step=STEP, end=0)
        demand.stopping = SimpleNamespace(wait=self._sleep)
        reading, pacing = bursts.Bursts(demand, timeline), pace.Pace()
        packets = reading.gathered(
            self._packets(), SimpleNamespace(width=picture[0], height=picture[1])
        )
        for packet in pacing.timed(packets, lambda: reading.overdue):
            waited = self.now - arrivals[packet.pts]
            self.errors.append(waited - max(reading.held, pacing.lag))
            self.lags.append(pacing.lag)
            self.now += work(packet.pts) if callable(work) else work
            timeline.end = (packet.pts + 1) * STEP
            if packet.pts % 25 == 24:
                self.delays.append(self.now - arrivals[packet.pts])
                demand.follow(Hop(1.0, packet.pts // 25, 0, 0, True, []))

    def _sleep(self, seconds):
        self.now, self.wakes = self.now + seconds + self._turn(), self.wakes + 1
        unread = np.searchsorted(self._arrivals, self.now + 1e-6) - self._read
        self.most_unread = max(self.most_unread, unread)

    def _packets(self):
        for number, arrival in enumerate(self._arrivals):
            if arrival > self.now + 1e-6:
                self._sleep(arrival - self.now)
            self._read += 1
            yield SimpleNamespace(
                pts=number, dts=number, time_base=Fraction(1, 25), size=self._size
            )


def jittered(seconds):
    return np.maximum.accumulate(STEADY + np.random.default_rng(0).uniform(0, seconds, FRAMES))


@pytest.mark.parametrize(
    "arrivals",
    [STEADY, jittered(0.01), STEADY * 1.001, STEADY * 0.999],
    ids=["steady", "jitter", "slow clock", "fast clock"],
)
def test_a_punctual_camera_seldom_wakes_its_reader(monkeypatch, arrivals):
    reader = Reader(monkeypatch, arrivals)
    assert reader.wakes < 3 * 60 and max(reader.delays) < 0.025
    assert min(reader.errors) > -0.05 and max(reader.errors) < 0.01


@pytest.mark.parametrize(
    "arrivals",
    [jittered(0.15), np.ceil(STEADY / 0.2) * 0.2, STEADY * 0.95, STEADY * 1.05],
    ids=["jitter", "lumps", "very fast clock", "very slow clock"],
)
def test_an_erratic_camera_is_not_labelled_late(monkeypatch, arrivals):
    assert np.quantile(Reader(monkeypatch, arrivals).delays, 0.9) < 0.07


def test_a_busy_machine_does_not_make_its_readers_wake_more(monkeypatch):
    rng = np.random.default_rng(0)
    reader = Reader(monkeypatch, STEADY, turn=lambda: rng.exponential(0.03))
    assert reader.wakes < 3 * 60 and np.quantile(reader.errors[24::25], 0.9) < 0.01


def test_a_stall_of_the_network_is_not_taken_for_a_slow_reader(monkeypatch):
    reader = Reader(monkeypatch, STEADY + 1.5 * (STEADY > 20.1))
    assert max(reader.lags) < 0.2 and max(reader.delays) < 0.025


def test_no_more_is_left_unread_than_a_socket_holds(monkeypatch):
    reader = Reader(monkeypatch, STEADY, size=10_000)
    assert 5 < reader.most_unread <= 10 and max(reader.delays) < 0.01
    assert Reader(monkeypatch, STEADY, size=60_000).most_unread == 1


def test_large_pictures_are_not_kept_for_the_end_of_a_hop(monkeypatch):
    assert max(Reader(monkeypatch, STEADY, picture=(1920, 1080), work=0.005).delays) < 0.025


def test_a_burst_that_is_starved_of_processor_time_knows_that_it_is_behind(monkeypatch):
    reader = Reader(monkeypatch, STEADY[:600], work=lambda number: 0.08 * (number >= 500))
    assert max(reader.lags[:500]) == 0 and reader.lags[512] > 0.7
    assert np.abs(reader.errors).max() < 0.05


def test_frames_can_wait_only_until_the_soonest_hop_ends():
    demand = bursts.Demand({1.0: set(), 0.5: set()})
    demand.follow(Hop(0.5, 6, 3, 3.5, True, []))
    assert demand.due == -math.inf
    demand.follow(Hop(0.5, 7, 3.5, 4, True, []))
    demand.follow(Hop(1.0, 3, 3, 4, True, []))
    assert demand.due == 4.5
    demand.follow(Break())
    assert demand.due == -math.inf

"""A heavy network, however slow, holds up no other model."""

import threading
from types import SimpleNamespace

import pytest
from support import PATIENCE, eventually
from words import tiny_words_recipe

from streamer import train
from streamer.analysis.analyzer import Analyzer
from streamer.deep.network import Runner
from streamer.jobs.runtime import Runtime
from streamer.live import heavy, inference, wire
from streamer.live.wire import Captured
from streamer.video.files import VideoFile
from streamer.video.hops import Break
from streamer.video.sampling import cut_into_hops


class Rig:
    """The inference stage and an encoder's analyzer. The heavy network waits to be let go."""

    def __init__(self, models, clip, monkeypatch):
        assignments = [each.assigned() for each in models]
        self.analyzer, self.events = Analyzer(assignments, "gate", Runtime("cpu")), []
        with VideoFile(clip) as video:
            *self.hops, _ = cut_into_hops(video.frames(), self.analyzer.needs)
        outbox = SimpleNamespace(forward=self._encode, close=lambda: None)
        monkeypatch.setattr(inference, "Sender", lambda *_, **__: outbox)
        monkeypatch.setattr(wire, "_age", lambda _: 0)
        for name in "_CAMERAS_WAIT", "_FILES_WAIT":
            monkeypatch.setattr(heavy, name, PATIENCE)
        supervisor = SimpleNamespace(
            send=lambda m: self.events.extend(m.events), close=outbox.close
        )
        self.stage = inference.Inference(None, supervisor)
        camera = SimpleNamespace(
            assignments=lambda _: assignments, runtime=Runtime("cpu"), encoder=""
        )
        self.stage.follow(SimpleNamespace(models=dict, cameras={"gate": camera}))
        self.go, run = threading.Event(), Runner.__call__
        monkeypatch.setattr(Runner, "__call__", lambda *both: self.go.wait(PATIENCE) and run(*both))

    def _encode(self, message, vitals):
        self.events += self.analyzer.push(message.footage)

    def send(self, footage, is_live=True):
        for each in footage:
            self.stage.handle(Captured("gate", each, is_live), lambda _: None)

    def ends(self, model):
        return [e.end for e in self.events if e.kind == "window" and e.model.startswith(model)]


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    return train(words={"snow": "snow"}, recipe=tiny_words_recipe(tmp_path_factory.mktemp("words")))


@pytest.fixture
def rig(described, model, snow, monkeypatch):
    yield (rig := Rig([described, model], snow, monkeypatch))
    rig.go.set()
    rig.stage.close()


def test_the_others_do_not_wait_and_the_heavy_model_catches_up(rig):
    rig.send(rig.hops[:4])
    assert (rig.ends("street"), rig.ends("model")) == ([2, 3, 4], [])
    rig.go.set()
    eventually(lambda: len(rig.ends("model")) == 3)
    assert rig.ends("street") == rig.ends("model")


def test_what_the_heavy_model_misses_is_reported_and_costs_the_others_nothing(rig, monkeypatch):
    rig.go.set()
    for hop in rig.hops[:5]:
        monkeypatch.setattr(heavy, "_CAMERAS_WAIT", -1 if hop.index == 2 else PATIENCE)
        rig.send([hop])
        rig.stage._lane.prepare(lambda: None)
    assert (rig.ends("street"), rig.ends("model")) == ([2, 3, 4, 5], [2, 5])
    (status,) = (each for each in rig.events if each.kind == "status")
    assert status.state == "dropped" and "words" in status.detail


def test_a_cameras_break_cancels_the_queue(rig):
    rig.send([*rig.hops, Break()])
    assert rig.ends("street")[-1] == 5.4
    rig.go.set()
    rig.stage._lane.prepare(lambda: None)
    assert rig.ends("model") == []


def test_a_files_break_waits_for_the_queue(rig):
    rig.send([*rig.hops, Break()], is_live=False)
    assert rig.ends("street") == [2, 3, 4, 5]
    rig.go.set()
    rig.stage._lane.prepare(lambda: None)
    assert rig.ends("street") == rig.ends("model") == [2, 3, 4, 5, 5.4]


def test_a_failure_in_the_thread_is_raised_in_the_process(rig, monkeypatch):
    monkeypatch.setattr(Runner, "__call__", lambda *_: 1 / 0)
    rig.send(rig.hops[:1])
    rig.stage._lane.prepare(lambda: None)
    with pytest.raises(ZeroDivisionError):
        rig.send(rig.hops[1:2])

import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest
from msgspec.structs import replace
from support import eventually, free_port, listening, need, require, running
from watching import Watch

from streamer.events.types import Alert, Segment, Status
from streamer.sinks.mqtt import MqttBridge, MqttConfig

mqtt = require("paho.mqtt.client")


class Broker:
    def __init__(self, folder):
        self._program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
        need(self._program, "needs the mosquitto broker")
        self.port = free_port()
        self._config = folder / "mosquitto.conf"
        self._config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n")

    @contextlib.contextmanager
    def running(self):
        with running([self._program, "-c", self._config], stderr=subprocess.DEVNULL) as process:
            eventually(lambda: listening(self.port))
            yield process

    def retained(self, topic):
        messages = {}
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: (
            message.retain and messages.update({message.topic: message.payload.decode()})
        )
        client.connect("127.0.0.1", self.port)
        answers = []
        client.on_subscribe = lambda *answer: answers.append(answer)
        client.subscribe(topic)
        client.subscribe("nothing")  # which is answered after the retained messages
        while len(answers) < 2:
            assert not client.loop(0.05)
        client.disconnect()
        return messages


@pytest.fixture
def broker(tmp_path):
    return Broker(tmp_path)


def test_state_survives_a_broker_restart_and_the_will_is_read(broker, tmp_path, model_file, steady):
    with Watch(
        tmp_path,
        model_file,
        {"a/+#": steady},
        f'mqtt = {{ url = "mqtt://me:${{PASSWORD}}@127.0.0.1:{broker.port}" }}',
    ).started() as watch:
        watch.expect("a/+#", kind="segment")  # labels flow with no broker at all
        for is_last in False, True:
            with broker.running():
                (text,) = eventually(
                    lambda: broker.retained("homeassistant/sensor/+/scene/config")
                ).values()
                sensor = json.loads(text)
                assert (
                    sensor["state_topic"] == "streamer/a%2F%2B%23/scene"
                    and sensor["device"]["name"] == "a/+#"
                )
                eventually(
                    lambda sensor=sensor: (
                        '"label": "rain"' in str(broker.retained(sensor["state_topic"]))
                    )
                )
                assert all(
                    broker.retained(each["topic"]) == {each["topic"]: "online"}
                    for each in sensor["availability"]
                )
                if is_last:
                    watch.process.send_signal(signal.SIGKILL)
                    eventually(
                        lambda: (
                            broker.retained("streamer/availability")
                            == {"streamer/availability": "offline"}
                        )
                    )


def test_what_a_dying_broker_never_took_does_not_replace_newer_state(broker, caplog):
    topic = "streamer/gate/availability"
    with contextlib.closing(MqttBridge(MqttConfig(f"mqtt://127.0.0.1:{broker.port}"))) as bridge:
        with broker.running() as process:
            eventually(lambda: broker.retained("streamer/availability"))
            process.send_signal(signal.SIGSTOP)
            bridge.send(Status(source="gate", state="online"))
            caplog.clear()
        eventually(lambda: "cannot be reached" in caplog.text)
        bridge.send(Status(source="gate", state="offline"))
        with broker.running():
            eventually(lambda: broker.retained(topic))
            assert broker.retained(topic) == {topic: "offline"}


def segment(label, source="gate", **fields):
    return Segment(
        source=source, task="face", model="m@0", start=0, end=None, time=None, label=label, **fields
    )


@contextlib.contextmanager
def bridged(broker, *events, prefix="streamer"):
    config = MqttConfig(f"mqtt://127.0.0.1:{broker.port}", prefix)
    with contextlib.closing(MqttBridge(config)) as bridge:
        for event in events:
            bridge.send(event)
        topic = f"{prefix}/availability"
        eventually(lambda: broker.retained(topic) == {topic: "online"})
        yield bridge
    eventually(lambda: broker.retained(topic) == {topic: "offline"})


def labels(retained):
    return {
        topic: json.loads(text)["label"] if text[0] == "{" else text
        for topic, text in retained.items()
    }


def test_what_an_earlier_run_left_is_reset_before_the_next_is_online(broker):
    gate, yard = (Status(source=name, state="online") for name in ("gate", "yard"))
    with broker.running(), bridged(broker, gate, segment("bob"), prefix="streamer/other"):
        with bridged(broker, gate, yard, segment("ada"), segment("eve", "yard", zone="door")):
            assert labels(broker.retained("streamer/gate/face")) == {"streamer/gate/face": "ada"}
        with bridged(broker, gate):
            assert labels(broker.retained("streamer/#")) == {
                "streamer/availability": "online",
                "streamer/gate/availability": "online",
                "streamer/gate/face": "none",
                "streamer/yard/availability": "offline",
                "streamer/yard/door/face": "none",
                "streamer/other/availability": "online",
                "streamer/other/gate/availability": "online",
                "streamer/other/gate/face": "bob",
            }


def test_each_zone_has_its_topic_and_its_entity(broker):
    events = segment("ada"), segment("bob", zone="a/b"), segment("eve", zone="a b")
    with broker.running(), bridged(broker, *events):
        configs = broker.retained("homeassistant/sensor/+/+/config")
        sensors = {each["name"]: each for each in map(json.loads, configs.values())}
        assert {name: labels(broker.retained(s["state_topic"])) for name, s in sensors.items()} == {
            "face": {"streamer/gate/face": "ada"},
            "a/b face": {"streamer/gate/a%2Fb/face": "bob"},
            "a b face": {"streamer/gate/a%20b/face": "eve"},
        }
        assert len({each["unique_id"] for each in sensors.values()}) == 3
        assert len({each["device"]["identifiers"][0] for each in sensors.values()}) == 1


def test_one_label_gives_way_to_the_next_with_no_none_between(broker):
    with broker.running(), bridged(broker, segment("ada")) as bridge:
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        heard = []
        client.on_message = lambda *said: heard.append(json.loads(said[2].payload)["label"])
        client.connect("127.0.0.1", broker.port)
        client.subscribe("streamer/gate/face")
        eventually(lambda: client.loop(0.05) or heard)
        for event in replace(segment("ada"), end=1), segment("bob"), replace(segment("bob"), end=2):
            bridge.send(event)
        eventually(lambda: client.loop(0.05) or "none" in heard)
        client.disconnect()
    assert heard == ["ada", "bob", "none"]


def test_a_frozen_camera_has_a_problem_and_stays_available(broker):
    frozen = Status(source="gate", state="heartbeat", detail="frozen")
    with broker.running(), bridged(broker, frozen) as bridge:
        assert broker.retained("streamer/gate/#") == {
            "streamer/gate/availability": "online",
            "streamer/gate/problem": "frozen",
        }
        bridge.send(Status(source="gate", state="online"))
        eventually(lambda: "none" in broker.retained("streamer/gate/problem").values())


def test_each_rule_is_an_entity_that_is_on_during_its_alerts(broker):
    config, rule = MqttConfig(f"mqtt://127.0.0.1:{broker.port}"), "fight/+# é"
    topic = "streamer/gate/alerts/fight%2F%2B%23%20%C3%A9"
    first = Alert(source="gate", id="1", rule=rule, label="fight", start=0, end=None, time=None)
    second, heard = replace(first, id="2"), []

    def shows(state, **fields):
        expected = {"state": state, **fields}.items()
        eventually(
            lambda: any(
                expected <= json.loads(text).items()
                for text in broker.retained(f"{topic}/state").values()
            )
        )

    with broker.running():
        listener = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        listener.on_message = lambda _, __, message: heard.append(json.loads(message.payload))
        listener.connect("127.0.0.1", broker.port)
        listener.subscribe(f"{topic}/events", qos=1)
        with contextlib.closing(MqttBridge(config)) as bridge:
            bridge.add_rules("gate", [rule])
            found = eventually(lambda: broker.retained("homeassistant/binary_sensor/+/+/config"))
            (entity,) = map(json.loads, found.values())
            assert (entity["name"], entity["state_topic"]) == (rule, f"{topic}/state")
            assert entity["availability"] == [{"topic": "streamer/availability"}]
            shows("OFF")
            events = [
                first,
                second,
                replace(second, end=3),
                replace(first, end=4, clip="c"),
                second,
            ]
            for event in events[:3]:
                bridge.send(event)
            shows("ON", id="1")
            bridge.send(events[3])
            shows("OFF", clip="c")
            bridge.send(events[4])
            shows("ON", id="2")
            eventually(lambda: listener.loop(0.05) or len(heard) == len(events))
            assert heard == [event.to_dict() for event in events]
        with contextlib.closing(MqttBridge(config)):
            shows("OFF")

import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest
from support import eventually, free_port, listening, need, require, running
from watching import Watch

from streamer.events.types import Status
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
        client.subscribe(topic)
        for _ in range(6):
            client.loop(0.05)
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

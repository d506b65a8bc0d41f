"""Each camera's smoothed labels as retained MQTT state, announced to Home Assistant."""

import hashlib
import json
import logging
import re
import threading
from collections import defaultdict
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import msgspec

from streamer.errors import StreamerError
from streamer.events.types import Event, Segment, Status

log = logging.getLogger(__name__)


class MqttConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    prefix: str = "streamer"
    discovery: str = "homeassistant"
    """Empty for none."""

    def __post_init__(self) -> None:
        if not self.prefix or re.search(r"[+#\0]", self.prefix + self.discovery):
            raise ValueError("a topic prefix cannot be empty or hold + or #")


class MqttBridge:
    """Only the latest state is kept, so a dead broker costs neither time nor memory."""

    def __init__(self, config: MqttConfig) -> None:
        try:
            from paho.mqtt import client, enums
        except ImportError:
            raise StreamerError(
                'MQTT needs an extra; in streamer\'s folder, run: pip install ".[mqtt]"'
            ) from None
        self._config, self._availability = config, f"{config.prefix}/availability"
        self._retained = {self._availability: "online"}
        self._tasks: defaultdict[str, set[str]] = defaultdict(set)
        self._client = client.Client(enums.CallbackAPIVersion.VERSION2)
        self._client.will_set(self._availability, "offline", qos=1, retain=True)
        self._client.reconnect_delay_set(1, 5)
        self._client.on_connect, self._client.on_connect_fail = self._connected, self._failed
        self._complaint = ""
        self._publishing = threading.Lock()
        try:
            url = urlsplit(config.url)
            port = url.port or {"mqtt": 1883, "mqtts": 8883}[url.scheme]
            if url.scheme == "mqtts":
                self._client.tls_set()
            if url.username:
                self._client.username_pw_set(unquote(url.username), unquote(url.password or ""))
            self._client.connect_async(url.hostname or "", port, keepalive=15)
        except (ValueError, KeyError):
            raise StreamerError(
                "The MQTT broker must be given as mqtt://[USER:PASSWORD@]HOST[:PORT], or mqtts://"
            ) from None
        self._client.loop_start()

    def _connected(
        self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any
    ) -> None:
        if reason.is_failure:
            self._complain(f"the broker refuses: {reason}")
            return
        self._complaint = ""
        for topic in list(self._retained):  # a broker that restarted may have forgotten them
            self._publish(topic)

    def _failed(self, client: Any, userdata: Any) -> None:
        self._complain("the broker cannot be reached")

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            log.warning("MQTT: %s; still trying", complaint)
        self._complaint = complaint

    def send(self, event: Event) -> None:
        camera = f"{self._config.prefix}/{quote(event.source, safe='')}"
        if isinstance(event, Status) and event.state in {"online", "offline"}:
            self._retain(f"{camera}/availability", event.state)

    def show(self, source: str, current: list[Segment]) -> None:
        """The segments of a camera that are open now."""
        camera = f"{self._config.prefix}/{quote(source, safe='')}"
        self._tasks[source] |= {segment.task for segment in current}
        for task in self._tasks[source]:
            labels = sorted(segment.label for segment in current if segment.task == task)
            self._announce(source, task, camera)
            state = {
                "label": ", ".join(dict.fromkeys(labels)) or "none",
                "labels": labels,
                "count": len(labels),
            }
            self._retain(f"{camera}/{task}", json.dumps(state))

    def _announce(self, source: str, task: str, camera: str) -> None:
        if self._config.discovery:
            device = f"streamer_{hashlib.sha256(camera.encode()).hexdigest()[:12]}"
            sensor = {
                "name": task,
                "unique_id": f"{device}_{task}",
                "state_topic": f"{camera}/{task}",
                "json_attributes_topic": f"{camera}/{task}",
                "value_template": "{{ value_json.label[:255] }}",
                "availability": [
                    {"topic": self._availability},
                    {"topic": f"{camera}/availability"},
                ],
                "availability_mode": "all",
                "device": {"identifiers": [device], "name": source, "manufacturer": "streamer"},
            }
            self._retain(
                f"{self._config.discovery}/sensor/{device}/{task}/config", json.dumps(sensor)
            )

    def _retain(self, topic: str, payload: str) -> None:
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            if self._client.is_connected():
                self._publish(topic)

    def _publish(self, topic: str) -> None:
        # At QoS 1, paho would send what went unacknowledged again, after the newer state.
        with self._publishing:
            self._client.publish(topic, self._retained[topic], qos=0, retain=True)

    def close(self) -> None:
        with suppress(RuntimeError, ValueError):  # not connected: the will speaks for us
            self._client.publish(
                self._availability, "offline", qos=1, retain=True
            ).wait_for_publish(0.2)
        self._client.disconnect()

"""Each camera's smoothed labels and alerts as retained MQTT state, announced to Home Assistant."""

import hashlib
import json
import logging
import re
import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import msgspec

from streamer.errors import StreamerError
from streamer.events.types import Alert, Event, Segment, Status, encode
from streamer.video.addresses import Url, parse_url

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MOST_QUEUED = 10_000
_NO_ALERT = json.dumps({"state": "OFF"})
_HANDOVER = 0.25
"""Seconds for which an ended segment stays on show, so that no `none` comes before the next."""


class MqttConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    prefix: str = "streamer"
    discovery: str = "homeassistant"
    """Home Assistant's discovery prefix. If it is empty, nothing is announced."""

    def __post_init__(self) -> None:
        if not self.prefix or re.search(r"[+#\0]", self.prefix + self.discovery):
            raise ValueError("a topic prefix cannot be empty or hold + or #")


def parse_broker(text: str) -> Url:
    url = parse_url(text)
    if url is None or url.scheme not in _PORTS:
        raise StreamerError(
            "The MQTT broker must be given as mqtt://[USER:PASSWORD@]HOST[:PORT], or mqtts://"
        )
    return url


class _Sensor(NamedTuple):
    """What one topic of labels is about."""

    source: str
    zone: str
    task: str


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _labels_payload(labels: list[str]) -> str:
    label = ", ".join(dict.fromkeys(labels)) or "none"
    return json.dumps({"label": label, "labels": labels, "count": len(labels)})


def _at_rest(payload: bytes) -> str | None:
    """What replaces a payload that an earlier run left behind; None if it needs no replacing."""
    if payload.startswith(b'{"label": '):
        return _labels_payload([])
    if payload.startswith(b'{"state": "ON"'):
        return _NO_ALERT
    return {b"online": "offline", b"frozen": "none"}.get(payload)


class MqttBridge:
    """The sink that keeps the state of each camera on a broker.

    Only the latest state is kept, so a dead broker costs no time. Alerts alone wait for it to
    return. On connecting, it reads what the broker has retained under its prefix, resets whatever
    an earlier run left there, and only then declares itself online.
    """

    def __init__(self, config: MqttConfig) -> None:
        url = parse_broker(config.url)
        try:
            from paho.mqtt import client, enums
        except ImportError:
            raise StreamerError(
                'MQTT needs an extra; in streamer\'s folder, run: pip install ".[mqtt]"'
            ) from None
        self._config, self._availability = config, f"{config.prefix}/availability"
        self._retained = {self._availability: "online"}
        self._found: dict[str, bytes] = {}
        self._last_request: int | None = None
        self._is_ready = False
        self._open: defaultdict[_Sensor, dict[object, str]] = defaultdict(dict)
        self._alerts: defaultdict[str, dict[str, Alert]] = defaultdict(dict)
        """The open alerts of each rule's topic, by their ids."""
        self._complaint = ""
        self._lock = threading.RLock()
        self._client = client.Client(enums.CallbackAPIVersion.VERSION2)
        self._client.will_set(self._availability, "offline", qos=1, retain=True)
        self._client.reconnect_delay_set(1, 5)
        self._client.max_queued_messages_set(_MOST_QUEUED)
        self._client.on_connect, self._client.on_connect_fail = self._connected, self._failed
        self._client.on_message, self._client.on_subscribe = self._received, self._subscribed
        if url.scheme == "mqtts":
            self._client.tls_set()
        if url.user:
            self._client.username_pw_set(unquote(url.user), unquote(url.password or ""))
        self._client.connect_async(url.hostname, url.port or _PORTS[url.scheme], keepalive=15)
        self._client.loop_start()

    def _connected(
        self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any
    ) -> None:
        if reason.is_failure:
            self._complain(f"the broker refuses: {reason}")
            return
        self._complaint, self._found, self._is_ready = "", {}, False
        client.subscribe(f"{self._config.prefix}/#")
        # MQTT does not mark the end of the retained messages, but this is answered after them.
        _, self._last_request = client.subscribe(self._availability)

    def _received(self, client: Any, userdata: Any, message: Any) -> None:
        if message.retain:
            self._found[message.topic] = message.payload
            if self._is_ready:
                self._reset_leftovers()

    def _subscribed(
        self, client: Any, userdata: Any, request: int, reasons: Any, properties: Any
    ) -> None:
        if request == self._last_request:
            with self._lock:
                self._is_ready = True
                self._reset_leftovers()
                # A broker that restarted may have forgotten them. The availability goes last.
                for topic in reversed(self._retained):
                    self._publish(topic)

    def _reset_leftovers(self) -> None:
        # Another `watch` may have a prefix below ours, which its cameras' topics give away.
        theirs = tuple(
            f"{parts[0]}/"
            for topic in self._found
            if (parts := topic.rsplit("/", 2))[-1] == "availability"
            and len(parts[0]) > len(self._config.prefix)
        )
        with self._lock:
            for topic, payload in self._found.items():
                is_leftover = topic not in self._retained and not topic.startswith(theirs)
                if is_leftover and (at_rest := _at_rest(payload)):
                    self._retain(topic, at_rest)

    def _failed(self, client: Any, userdata: Any) -> None:
        self._complain("the broker cannot be reached")

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            log.warning("MQTT: %s; still trying", complaint)
        self._complaint = complaint

    def send(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, Status):
                self._show_health(event)
            elif isinstance(event, Segment):
                self._follow(event)
            elif isinstance(event, Alert):
                self._show_alert(event)

    def add_rules(self, source: str, rules: list[str]) -> None:
        """Give each of a camera's rules its entity, before it has raised anything."""
        with self._lock:
            for rule in rules:
                topic = self._topic(source, "alerts", rule, "state")
                details = {
                    "name": rule,
                    "state_topic": topic,
                    "json_attributes_topic": topic,
                    "value_template": "{{ value_json.state }}",
                    # Not the camera's too, since a rule may be about the camera being offline.
                    "availability": [{"topic": self._availability}],
                }
                self._announce_entity("binary_sensor", source, f"alert_{_digest(rule)}", details)
                self._retain(topic, self._retained.get(topic, _NO_ALERT))

    def _show_alert(self, alert: Alert) -> None:
        topic = self._topic(alert.source, "alerts", alert.rule)
        open_alerts = self._alerts[topic]
        if alert.end is None:
            open_alerts[alert.id] = alert
        else:
            open_alerts.pop(alert.id, None)
        shown = next(reversed(open_alerts.values()), alert)
        state = {"state": "ON" if open_alerts else "OFF", **shown.to_dict()}
        self._retain(f"{topic}/state", json.dumps(state))
        self._client.publish(f"{topic}/events", encode(alert), qos=1)

    def _topic(self, *levels: str) -> str:
        return "/".join([self._config.prefix, *(quote(each, safe="") for each in levels if each)])

    def _show_health(self, status: Status) -> None:
        health = status.detail if status.state == "heartbeat" else status.state
        if health not in {"online", "offline", "frozen"}:
            return
        availability = "offline" if health == "offline" else "online"
        self._retain(self._topic(status.source, "availability"), availability)
        problem = self._topic(status.source, "problem")
        if health == "frozen" or problem in self._retained:
            self._announce(_Sensor(status.source, "", "problem"), has_labels=False)
            self._retain(problem, "frozen" if health == "frozen" else "none")

    def _follow(self, segment: Segment) -> None:
        sensor = _Sensor(segment.source, segment.zone or "", segment.task)
        if segment.end is None:
            self._open[sensor][segment.model, segment.track] = segment.label
            self._show_labels(sensor)
        else:
            self._open[sensor].pop((segment.model, segment.track), None)
            later = threading.Timer(_HANDOVER, self._show_labels, [sensor])
            later.daemon = True
            later.start()

    def _show_labels(self, sensor: _Sensor) -> None:
        with self._lock:
            self._announce(sensor, has_labels=True)
            self._retain(self._topic(*sensor), _labels_payload(sorted(self._open[sensor].values())))

    def _announce(self, sensor: _Sensor, has_labels: bool) -> None:
        """Tell Home Assistant of a sensor, as an entity of its camera."""
        source, zone, task = sensor
        entity = f"{task}_{_digest(zone)}" if zone else task  # an id holds only plain characters
        labels = {
            "json_attributes_topic": self._topic(*sensor),
            "value_template": "{{ value_json.label[:255] }}",
        }
        details = {
            "name": f"{zone} {task}" if zone else task,
            "state_topic": self._topic(*sensor),
            **(labels if has_labels else {}),
            "availability": [
                {"topic": self._availability},
                {"topic": self._topic(source, "availability")},
            ],
            "availability_mode": "all",
        }
        self._announce_entity("sensor", source, entity, details)

    def _announce_entity(
        self, component: str, source: str, entity: str, details: Mapping[str, object]
    ) -> None:
        if not self._config.discovery:
            return
        device = f"streamer_{_digest(self._topic(source))}"
        description = {
            **details,
            "unique_id": f"{device}_{entity}",
            "device": {"identifiers": [device], "name": source, "manufacturer": "streamer"},
        }
        topic = f"{self._config.discovery}/{component}/{device}/{entity}/config"
        self._retain(topic, json.dumps(description))

    def _retain(self, topic: str, payload: str) -> None:
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            if self._is_ready and self._client.is_connected():
                self._publish(topic)

    def _publish(self, topic: str) -> None:
        # At QoS 1, paho would send what went unacknowledged again, after the newer state.
        self._client.publish(topic, self._retained[topic], qos=0, retain=True)

    def close(self) -> None:
        for sensor in list(self._open):
            self._show_labels(sensor)
        with suppress(RuntimeError, ValueError):  # not connected: the will speaks for us
            self._client.publish(
                self._availability, "offline", qos=1, retain=True
            ).wait_for_publish(0.2)
        self._client.disconnect()

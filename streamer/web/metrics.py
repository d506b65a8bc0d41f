"""The series that Prometheus is given about each camera."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamer.web.camera_states import CameraStates


class Metrics(Collector):
    def __init__(self, states: CameraStates) -> None:
        self._states = states

    def collect(self) -> Iterator[Metric]:
        online = GaugeMetricFamily(
            "streamer_camera_online", "1 while frames arrive.", labels=["camera"]
        )
        delay = GaugeMetricFamily(
            "streamer_delay_seconds",
            "From the last window's last frame to its label.",
            labels=["camera"],
        )
        frames = CounterMetricFamily("streamer_frames", "Frames decoded.", labels=["camera"])
        dropped = CounterMetricFamily(
            "streamer_dropped_seconds", "Footage that got no window.", labels=["camera"]
        )
        windows = CounterMetricFamily("streamer_windows", "Windows labelled.")
        frozen = GaugeMetricFamily(
            "streamer_camera_frozen", "1 while the same picture repeats.", labels=["camera"]
        )
        for record in self._states.records():
            watched, name = record.watched, record.watched.camera.name
            online.add_metric([name], watched.coverage.online)
            frames.add_metric([name], watched.capture.vitals.frames)
            dropped.add_metric([name], record.dropped)
            if record.delay is not None:
                delay.add_metric([name], record.delay)
            if record.has_frozen:
                frozen.add_metric([name], watched.coverage.frozen)
            for (task, label, zone), count in list(record.counts.items()):
                labels = {"camera": name, "task": task, "label": label}
                windows.add_sample(
                    "streamer_windows_total", labels | ({"zone": zone} if zone else {}), count
                )
        return iter(
            [online, delay, frames, dropped, windows, *([frozen] if frozen.samples else [])]
        )

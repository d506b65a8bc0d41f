"""The routes that other programs poll: `/healthz`, and `/metrics` for Prometheus."""

import time

import prometheus_client
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from streamer.web.api import get
from streamer.web.camera_states import camera_states
from streamer.web.metrics import Metrics
from streamer.web.site import Site


def routes(site: Site) -> list[Route]:
    registry = prometheus_client.CollectorRegistry()
    if site.watcher:
        registry.register(Metrics(site.service(camera_states)))

    async def health() -> Response:
        """Reports on this program alone, since restarting it would not mend a camera."""
        is_well = not site.watcher or time.monotonic() < site.watcher.last_step + 5
        return PlainTextResponse("ok" if is_well else "stalled", 200 if is_well else 503)

    async def metrics() -> Response:
        text = prometheus_client.generate_latest(registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    return [get("/healthz", health), get("/metrics", metrics)]

"""The one app that `watch --web` and `review` serve: static files over a JSON API."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from streamer.web import monitoring
from streamer.web.api import get
from streamer.web.guard import Guard
from streamer.web.routes import events, live, models, recordings
from streamer.web.site import Site

_PARTS = {"live": live, "events": events, "recordings": recordings, "models": models}


def build_app(site: Site, token: str | None) -> ASGIApp:
    """The guard stands around the whole app, so no route can be left outside it."""
    parts = {name: own for name, part in _PARTS.items() if (own := part.routes(site))}

    def describe() -> dict[str, object]:
        name = site.name.encode(errors="replace").decode()
        return {"name": name, "parts": list(parts), **events.known_labels(site)}

    routes: list[BaseRoute] = [
        get("/api/site", describe),
        *(Mount(f"/api/{name}", routes=routes) for name, routes in parts.items()),
        *monitoring.routes(site),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Guard(Starlette(routes=routes), token)

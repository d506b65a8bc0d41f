"""The dashboard's server. It runs in a thread beside the supervisor, which never waits for it."""

import asyncio
import os
import re
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import prometheus_client
import uvicorn
import zmq
import zmq.asyncio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from streamer.errors import StreamerError
from streamer.events.endpoints import is_loopback
from streamer.live import previews
from streamer.live.supervisor import WatchedCamera
from streamer.live.watcher import Watcher
from streamer.web.camera_states import CameraStates
from streamer.web.guard import Guard
from streamer.web.teaching import TrainingFolder

TOKEN_VARIABLE = "STREAMER_WEB_TOKEN"
_PICTURE_PATIENCE, _CLIP_PATIENCE, _PICTURE_LIFE = 0.4, 60.0, 0.3
_LONGEST_MOMENT = 60

T = TypeVar("T")
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e10)]


class _Looking(msgspec.Struct):
    cameras: list[str]
    """Those in view, whose pictures are wanted."""


class _Moment(msgspec.Struct):
    camera: str
    start: _Seconds
    end: _Seconds
    label: str = ""

    def __post_init__(self) -> None:
        if not 0 < self.end - self.start <= _LONGEST_MOMENT:
            raise ValueError(f"a moment lasts up to {_LONGEST_MOMENT} s")


def _taking(
    shape: type[T], handle: Callable[[T], Awaitable[Any]]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            answer = await handle(msgspec.json.decode(await request.body(), type=shape))
        except (StreamerError, msgspec.DecodeError, OSError) as error:
            return PlainTextResponse(str(error), 400)
        return Response(msgspec.json.encode(answer), media_type="application/json")

    return endpoint


async def _ask(
    line: zmq.asyncio.Socket, request: previews.Request, patience: float
) -> previews.Reply:
    try:
        async with asyncio.timeout(patience):
            await line.send(msgspec.msgpack.encode(request))
            return msgspec.msgpack.decode(await line.recv(), type=previews.Reply)
    except TimeoutError:
        return previews.Reply(refusal="the camera's process does not answer")


def listen(address: str) -> tuple[socket.socket, str | None]:
    """A listening socket, and the token that its address calls for."""
    host, _, port = address.rpartition(":")
    host, token = host.strip("[]") or "127.0.0.1", os.environ.get(TOKEN_VARIABLE) or None
    if not re.fullmatch(r"\d{1,5}", port) or int(port) > 65535:
        raise StreamerError(f"--web {address}: expected HOST:PORT, such as 127.0.0.1:8080")
    if (token or not is_loopback(host)) and not re.fullmatch(
        r"[\w.~-]{16,}", token or "", re.ASCII
    ):
        raise StreamerError(
            f"{address}: others could see the cameras; set {TOKEN_VARIABLE} to 16+ letters and digits"
        )
    try:
        return socket.create_server(
            (host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ), token
    except OSError as error:
        raise StreamerError(
            f"{address}: cannot serve the dashboard there: {os.strerror(error.errno or 0).lower()}"
        ) from None


class Dashboard:
    def __init__(
        self,
        watcher: Watcher,
        listener: socket.socket,
        token: str | None,
        training_folder: TrainingFolder | None,
    ) -> None:
        self._watcher = watcher
        self._training_folder = training_folder
        self._states = CameraStates(watcher)
        self._pictures: dict[str, tuple[float, bytes]] = {}
        self._lines: dict[str, zmq.asyncio.Socket] = {}
        self._context = zmq.asyncio.Context.shadow(zmq.Context.instance())
        self._metrics = prometheus_client.CollectorRegistry()
        self._metrics.register(self._states)
        watcher.add_sink(self._states)
        actions = {"state": _taking(_Looking, self._state)}
        if training_folder:
            actions |= {
                "preview": _taking(_Moment, self._preview),
                "teach": _taking(_Moment, self._teach),
                "retrain": _taking(dict, self._retrain),
            }
        routes = [
            *(
                Route(f"/api/{name}", endpoint, methods=["POST"])
                for name, endpoint in actions.items()
            ),
            Route("/metrics", self._scrape),
            Route("/healthz", self._health),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ]
        app = Guard(Starlette(routes=routes), token)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", limit_concurrency=200
        )
        self._server = uvicorn.Server(config)
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        threading.Thread(target=self._server.run, args=[[listener]], daemon=True).start()

    def close(self) -> None:
        self._server.should_exit = True

    async def _scrape(self, request: Request) -> Response:
        return Response(
            prometheus_client.generate_latest(self._metrics),
            media_type=prometheus_client.CONTENT_TYPE_LATEST,
        )

    async def _health(self, request: Request) -> Response:
        """Reports on this program alone, since restarting it would not mend a camera."""
        is_well = time.monotonic() < self._watcher.last_step + 5
        return PlainTextResponse("ok" if is_well else "stalled", 200 if is_well else 503)

    async def _state(self, looking: _Looking) -> Any:
        shown = set(looking.cameras)
        cameras = [
            watched
            for watched in self._watcher.cameras
            if watched.camera.name in shown and watched.coverage.online
        ]
        pictures = await asyncio.gather(*map(self._picture, cameras))
        return {
            "cameras": self._states.cameras(shown),
            "pictures": {
                watched.camera.name: picture
                for watched, picture in zip(cameras, pictures, strict=True)
            },
            "retraining": self._training_folder and self._training_folder.retraining,
        }

    async def _picture(self, watched: WatchedCamera) -> bytes:
        """The camera's latest picture, which all the browsers that are looking share."""
        name = watched.camera.name
        taken, picture = self._pictures.get(name, (0, b""))
        if taken < time.monotonic() - _PICTURE_LIFE:
            self._pictures[name] = (
                time.monotonic() + _PICTURE_PATIENCE,
                picture,
            )  # one asker at a time
            line = self._lines[name] = self._lines.get(name) or self._line_to(watched)
            picture = (await _ask(line, previews.Request(), _PICTURE_PATIENCE)).picture
            self._pictures[name] = time.monotonic(), picture
        return picture

    def _line_to(self, watched: WatchedCamera) -> zmq.asyncio.Socket:
        line = self._context.socket(zmq.REQ)
        # A request that went unanswered must not block the next, nor be taken for its answer.
        for option, value in (zmq.LINGER, 0), (zmq.REQ_RELAXED, 1), (zmq.REQ_CORRELATE, 1):
            line.set(option, value)
        line.connect(self._watcher.preview_endpoint(watched))
        return line

    async def _ask_once(self, watched: WatchedCamera, request: previews.Request) -> previews.Reply:
        with self._line_to(watched) as line:
            return await _ask(line, request, _CLIP_PATIENCE)

    def _camera_of(self, moment: _Moment) -> WatchedCamera:
        if (watched := self._watcher.find(moment.camera)) is None:
            raise StreamerError(f"No camera is named {moment.camera}")
        return watched

    async def _preview(self, moment: _Moment) -> Any:
        reply = await self._ask_once(
            self._camera_of(moment), previews.Request((moment.start, moment.end))
        )
        return {"picture": reply.picture}

    async def _teach(self, moment: _Moment) -> Any:
        assert self._training_folder
        watched = self._camera_of(moment)
        began = round(time.time() - time.monotonic() + watched.capture.vitals.epoch)
        clip = self._training_folder.clip_path(moment.label, moment.camera, began + moment.start)
        # A model that remembers a crop was trained on whole frames, and crops this clip itself.
        is_whole = any(model.crop for model in watched.camera.teachable)
        request = previews.Request((moment.start, moment.end), str(clip), is_whole)
        reply = await self._ask_once(watched, request)
        if reply.refusal:
            raise StreamerError(f"Not saved: {reply.refusal}")
        self._training_folder.withdraw_others(clip)
        return {"label": clip.parent.name, "clips": len(list(clip.parent.iterdir()))}

    async def _retrain(self, nothing: object) -> Any:
        assert self._training_folder
        cameras = [watched.camera for watched in self._watcher.cameras]
        models = {m.path for camera in cameras for m in camera.teachable if m.path}
        if not models:
            raise StreamerError("No camera runs a scene model")
        self._training_folder.retrain(sorted(models), cameras[0].runtime)
        return {}

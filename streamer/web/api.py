"""Turning plain functions into routes that take and give JSON."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from streamer.errors import StreamerError
from streamer.events.writers import printable

LASTING = {"Cache-Control": "private, max-age=86400"}
"""The headers of an answer that will not change."""


class NotFound(StreamerError):
    """A request names something that does not exist, or no longer does."""


def get(path: str, handler: Callable[..., Any]) -> Route:
    """The handler takes nothing, or one Struct that is filled from the path and the query."""
    return _route("GET", path, handler)


def post(path: str, handler: Callable[..., Any]) -> Route:
    """The handler takes nothing, or one Struct that is filled from the path and the JSON body."""
    return _route("POST", path, handler)


def _route(method: str, path: str, handler: Callable[..., Any]) -> Route:
    shapes = [get_type_hints(handler)[name] for name in inspect.signature(handler).parameters]

    async def endpoint(request: Request) -> Response:
        try:
            arguments = [await _argument(request, shape) for shape in shapes]
            if inspect.iscoroutinefunction(handler):
                answer = await handler(*arguments)
            else:
                answer = await run_in_threadpool(handler, *arguments)
        except (StreamerError, msgspec.DecodeError, UnicodeError, OSError) as error:
            words = printable(str(error)).encode(errors="replace")
            return PlainTextResponse(words, 404 if isinstance(error, NotFound) else 400)
        if isinstance(answer, Response):
            return answer
        return Response(msgspec.json.encode(answer), media_type="application/json")

    return Route(path, endpoint, methods=[method])


async def _argument(request: Request, shape: type) -> Any:
    if request.method == "POST":
        given = msgspec.json.decode(await request.body(), type=dict)
    else:
        given = dict(request.query_params)
    return msgspec.convert(given | dict(request.path_params), shape, strict=False)

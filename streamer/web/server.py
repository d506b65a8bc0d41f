"""The app's server. It runs in a thread, so that the supervisor never waits for it."""

import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from streamer.errors import StreamerError
from streamer.events.endpoints import is_loopback
from streamer.web.app import build_app
from streamer.web.site import Site

TOKEN_VARIABLE = "STREAMER_WEB_TOKEN"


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
            f"{address}: others could see the footage; set {TOKEN_VARIABLE} to 16+ letters and digits"
        )
    try:
        return socket.create_server(
            (host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ), token
    except OSError as error:
        raise StreamerError(
            f"{address}: cannot serve the web app there: {os.strerror(error.errno or 0).lower()}"
        ) from None


@contextmanager
def serve(site: Site, listener: socket.socket, token: str | None) -> Iterator[str]:
    """Give the app's address while it is served, and close the site afterwards."""
    with closing(site):
        config = uvicorn.Config(
            build_app(site, token),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            limit_concurrency=200,
        )
        server = uvicorn.Server(config)
        host, port = listener.getsockname()[:2]
        threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        finally:
            server.should_exit = True

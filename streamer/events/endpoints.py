"""Where sockets listen, and who may connect: loopback by default, and CURVE keys beyond it."""

import ipaddress
import os
from pathlib import Path

import zmq
import zmq.auth

from streamer.errors import StreamerError
from streamer.events.types import DEFAULT_ENDPOINT
from streamer.userfiles import file_errors


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host in {"localhost", "lo"}


def is_local(endpoint: str) -> bool:
    scheme, _, address = endpoint.partition("://")
    return scheme == "ipc" or (scheme == "tcp" and is_loopback(address.rpartition(":")[0]))


def check_exposure(endpoint: str, keys: Path | str | None, insecure: bool) -> None:
    if keys:
        _key_pair(Path(keys) / "server.key_secret")
    elif "://" in endpoint and not (is_local(endpoint) or insecure):
        advice = "add --keys FOLDER (made by `streamer keys`), or --insecure"
        raise StreamerError(f"{endpoint}: other machines could read the events; {advice}")


def replay_endpoint(endpoint: str) -> str:
    """The request socket is at the next port, or beside the publisher's file."""
    head, _, port = endpoint.rpartition(":")
    return (
        f"{head}:{int(port) + 1}"
        if endpoint.startswith("tcp://") and port.isdigit()
        else f"{endpoint}-replay"
    )


def bind(socket: zmq.Socket[bytes], endpoint: str, keys: Path | None) -> str:
    """Listen at an endpoint, and return it with any `*` for a port filled in."""
    socket.set(zmq.MAXMSGSIZE, 4096)  # a client sends only subscriptions and short requests
    socket.set(zmq.IPV6, "[" in endpoint)
    if keys:
        socket.curve_publickey, socket.curve_secretkey = _key_pair(keys / "server.key_secret")
        socket.curve_server = True
    try:
        socket.bind(endpoint.replace("://localhost:", "://127.0.0.1:"))
    except zmq.ZMQError as error:
        causes: dict[int | None, str] = {
            zmq.EADDRINUSE: "the port is in use",
            zmq.EINVAL: f"expected an endpoint such as {DEFAULT_ENDPOINT}",
        }
        cause = causes.get(error.errno, zmq.strerror(error.errno or 0).lower())
        raise StreamerError(f"{endpoint}: cannot publish there: {cause}") from None
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def connected(kind: int, endpoint: str, keys: Path | None) -> zmq.Socket[bytes]:
    secrets = (
        (*_key_pair(keys / "client.key_secret"), _key_pair(keys / "server.key")[0])
        if keys
        else None
    )
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    socket.set(zmq.LINGER, 0)
    socket.set(zmq.IPV6, "[" in endpoint)
    socket.set(zmq.RCVHWM, 10_000)
    if secrets:
        socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = secrets
    try:
        socket.connect(endpoint)
    except zmq.ZMQError:
        socket.close()
        raise StreamerError(
            f"{endpoint}: expected an endpoint such as {DEFAULT_ENDPOINT}"
        ) from None
    return socket


def _key_pair(path: Path) -> tuple[bytes, bytes]:
    try:
        public, secret = zmq.auth.load_certificate(path)
    except (OSError, ValueError):
        raise StreamerError(
            f"{path}: not there, or not a key; `streamer keys FOLDER` makes them"
        ) from None
    return public, secret or b""


def make_keys(folder: Path) -> None:
    """Write a server's and a client's key pair, which only their owner can read."""
    if existing := sorted(folder.glob("*.key*")):
        raise StreamerError(f"{existing[0]}: already exists, and keys are never replaced")
    before = os.umask(0o077)
    try:
        with file_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            for name in "server", "client":
                zmq.auth.create_certificates(folder, name)
    finally:
        os.umask(before)

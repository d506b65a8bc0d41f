"""Cameras with the habits of real ones, each served on 127.0.0.1 by a thread of the test."""

import contextlib
import re
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler

import cv2
import numpy as np
from support import need, running


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, request, address):
        """Clients hang up whenever they like."""


@contextlib.contextmanager
def _serving(handler, tls=None):
    with _Server(("127.0.0.1", 0), handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def self_signed(folder, names="IP:127.0.0.1"):
    """The paths of a new certificate and its key."""
    need(shutil.which("openssl"), "needs the openssl program")
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "camera.pem", folder / "camera.key"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=camera".split()
    files = "-addext", f"subjectAltName={names}", "-out", certificate, "-keyout", key
    subprocess.run([*command, *files], check=True, capture_output=True)
    return certificate, key


@contextlib.contextmanager
def http_camera(answer, tls=None):
    """Yields its URL. `answer(path)` gives a content type, and bytes or an iterable of them."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            kind, body = answer(self.path)
            self.send_response(200)
            self.send_header("Content-Type", kind)
            if isinstance(body, bytes):
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

        def log_message(self, *arguments):
            pass

    with _serving(Handler, tls) as port:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{port}"


def jpeg(seed):
    noise = np.random.default_rng(seed).integers(100, 140, (120, 160, 3), np.uint8)
    return cv2.imencode(".jpg", noise)[1].tobytes()


def motion_jpeg(pictures, opening=b"--frame\r\n"):
    """Ten pictures a second. The opening is what comes before the first part."""

    def parts():
        yield opening
        for picture in pictures:
            head = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
            yield head + picture + b"\r\n--frame\r\n"
            time.sleep(0.1)

    return "multipart/x-mixed-replace; boundary=frame", parts()


@contextlib.contextmanager
def udp_only_camera(clip):
    """An RTSP camera that answers every SETUP with UDP, whatever was asked for."""
    media = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=cam\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
    media += "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while request := b"".join(iter(self._line, b"")).decode():
                method, fields, body = request.split()[0], "Session: 1\r\n", ""
                if method == "DESCRIBE":
                    fields, body = f"Content-Length: {len(media)}\r\n", media
                elif method == "SETUP":
                    port = int((re.findall(r"client_port=(\d+)", request) or [0])[0])
                    fields += f"Transport: RTP/AVP;unicast;client_port={port}-{port + 1};"
                    fields += f"server_port={own}-{own}\r\n"
                elif method == "PLAY":
                    command = "ffmpeg -v quiet -re -stream_loop -1 -i".split()
                    command += [clip, *"-c copy -bsf:v h264_mp4toannexb -f rtp".split()]
                    command += [f"rtp://127.0.0.1:{port}?localaddr=127.0.0.1"]
                    feeds.enter_context(running(command, stdout=subprocess.DEVNULL))
                number = re.search(r"CSeq: (\d+)", request)[1]
                self.wfile.write(
                    f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\n{fields}\r\n{body}".encode()
                )

        def _line(self):
            return b"" if (line := self.rfile.readline()) == b"\r\n" else line

    with (
        contextlib.ExitStack() as feeds,
        socket.socket(type=socket.SOCK_DGRAM) as reports,
        _serving(Handler) as port,
    ):
        reports.bind(("127.0.0.1", 0))
        own = reports.getsockname()[1]
        yield f"rtsp://127.0.0.1:{port}/cam"


@contextlib.contextmanager
def behind_tls(port, tls):
    """Yields a port at which a plain server on another is reached through TLS."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.do_handshake()
            with socket.create_connection(("127.0.0.1", port)) as server:
                ends = {self.request: server, server: self.request}
                while data := (ready := select.select(ends, [], [])[0][0]).recv(1 << 16):
                    ends[ready].sendall(data)

    with _serving(Handler, tls) as outer:
        yield outer

"""A webhook's receiver on 127.0.0.1, which can be told how to answer."""

import contextlib
import json
from http.server import BaseHTTPRequestHandler

from loopback_cameras import _serving


class Receiver:
    def __init__(self):
        self.status, self.location = 200, None
        """A status of None hangs up without an answer."""
        self.requests, self.taken = [], []

    def events(self):
        return {(event["id"], event["end"] is None) for event in self.taken}


@contextlib.contextmanager
def receiving(tls=None):
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (status := receiver.status) == 200:
                receiver.taken.append(event)
            receiver.requests.append((self.path, self.headers))
            if status:
                self.send_response(status)
                if receiver.location:
                    self.send_header("Location", receiver.location)
                self.end_headers()

        def log_message(self, *arguments):
            pass

    with _serving(Handler, tls) as port:
        receiver.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        yield receiver

"""Alerts posted to each rule's webhook. A webhook's URL is a secret, and is never shown."""

import http.client
import logging
import ssl
import threading
import time
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing
from string import punctuation
from urllib.parse import quote, unquote_to_bytes

from streamer.alerts.rules import Rule
from streamer.errors import StreamerError
from streamer.events.types import Alert, Event, encode
from streamer.video.addresses import Url, parse_url

log = logging.getLogger(__name__)

_TIMEOUT, _FIRST_RETRY, _LONGEST_RETRY, _LONGEST_CLOSE = 10.0, 0.5, 10.0, 1.0
_MOST_WAITING = 10_000
_NEVER_TAKEN = {400, 409, 413, 415, 422}
"""Answers that refuse this one event, which would otherwise hold up all the later ones."""


def parse_webhook(text: str) -> Url:
    url = parse_url(text)
    if url is None or url.scheme not in {"http", "https"}:
        raise StreamerError("its webhook must be an http:// or https:// URL")
    return url


def _post(url: Url, alert: Alert) -> int:
    """Give the status of the answer. This client follows no redirect and uses no proxy."""
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "streamer",
        "Idempotency-Key": f"{alert.id}-{'begins' if alert.end is None else 'ends'}",
    }
    if url.user is not None:
        login = unquote_to_bytes(f"{url.user}:{url.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(login).decode()}"
    path = quote("/" + url.path.partition("#")[0].removeprefix("/"), punctuation)
    with closing(kind(url.hostname, url.port or kind.default_port, timeout=_TIMEOUT)) as connection:
        connection.request("POST", path, encode(alert), headers)
        return connection.getresponse().status


class _Webhook:
    """One rule's events, which a thread posts in order until each has been taken."""

    def __init__(self, rule: str, url: Url, settled: Callable[[Alert], None]) -> None:
        self._rule, self._settled = rule, settled
        self.url: Url | None = url
        """None ends the thread."""
        self.waiting: deque[Alert] = deque()
        self.complaint = ""
        self.wake = threading.Event()
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        retry = _FIRST_RETRY
        while url := self.url:
            if not self.waiting:
                self.wake.wait()
                self.wake.clear()
            elif len(self.waiting) > _MOST_WAITING:
                self.waiting.popleft()
            elif complaint := self._try(url, self.waiting[0]):
                if complaint != self.complaint:
                    log.warning("Alert %s: its webhook %s; still trying", self._rule, complaint)
                self.complaint = complaint
                time.sleep(retry)
                retry = min(2 * retry, _LONGEST_RETRY)
            else:
                self._settled(self.waiting[0])
                self.waiting.popleft()
                self.complaint, retry = "", _FIRST_RETRY

    def _try(self, url: Url, alert: Alert) -> str:
        """Say why the event must be sent again, if it must. An error's own text may hold the URL."""
        try:
            status = _post(url, alert)
        except ssl.SSLCertVerificationError:
            return "has a certificate that is not trusted"
        except TimeoutError:
            return "does not answer in time"
        except (OSError, ValueError, http.client.HTTPException):
            return "cannot be reached"
        if status in _NEVER_TAKEN:
            log.warning("Alert %s: its webhook refused %s with %d", self._rule, alert.id, status)
        elif status // 100 == 3:
            return "answers with a redirect, which is not followed"
        elif status // 100 != 2:
            return f"answers {status}"
        return ""


class Webhooks:
    """The sink that posts alerts. Each rule has its own thread, so no receiver delays anything."""

    def __init__(self) -> None:
        self._webhooks: dict[str, _Webhook] = {}
        self.on_settled: Callable[[Alert], None] = lambda alert: None
        """It is called, from any thread, with each event that is not to be sent again."""

    def route(self, rules: Iterable[Rule]) -> None:
        """Serve these rules from now on. What waits for a rule goes to its new URL."""
        urls = {rule.title: parse_webhook(rule.webhook) for rule in rules if rule.webhook}
        for title in self._webhooks.keys() - urls.keys():
            webhook = self._webhooks.pop(title)
            webhook.url = None
            webhook.wake.set()
        for title, url in urls.items():
            if title not in self._webhooks:
                self._webhooks[title] = _Webhook(title, url, lambda alert: self.on_settled(alert))
            self._webhooks[title].url = url

    def serves(self, rule: str) -> bool:
        return rule in self._webhooks

    def send(self, event: Event) -> None:
        if isinstance(event, Alert) and (webhook := self._webhooks.get(event.rule)):
            webhook.waiting.append(event)
            webhook.wake.set()

    def close(self) -> None:
        deadline = time.monotonic() + _LONGEST_CLOSE
        for title, webhook in self._webhooks.items():
            while webhook.waiting and not webhook.complaint and time.monotonic() < deadline:
                time.sleep(0.01)
            if count := len(webhook.waiting):
                log.warning("Alert %s: %d events have not reached its webhook", title, count)
        self.route([])

"""What a user types to name a live source or a broker.

A URL is parsed once, here. The connection is made to the parts that were found, and only those
parts are ever shown. A text that does not parse is never repeated, since nobody can tell which
piece of it is the password.
"""

import os
import re
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from streamer.errors import StreamerError

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_PLACE = re.compile(
    r"(?P<host>[\w.-]*|\[[0-9A-Fa-f:.]+(?:%\w+)?\])(?::(?P<port>[0-9]{1,5}))?(?P<path>[/?].*)?"
)
_SECRET_KEYS = "pass(?:word|wd|phrase|code)?|pwd?|psw|token|auth|secret|key"
_SECRET = re.compile(rf"[&_;/]?(?:{_SECRET_KEYS})=", re.IGNORECASE)
_PARAMETERS = re.compile(
    rf"\?\w+=|/(?:[^@]*?[&_;/])?(?:user(?:name)?|{_SECRET_KEYS})=", re.IGNORECASE
)
"""Some cameras take `user=…&password=…` in the path. From there on, an @ is part of a value."""
_MISTYPED = re.compile(r":/{2}|^\W*(?:rtsp|rtmp|http)s?(?::|//)", re.IGNORECASE)
_HOSTLESS_SCHEMES = {"udp", "rtp", "srt"}
"""These may name only a port, on which the footage is then awaited."""


@dataclass(frozen=True, repr=False)
class Url:
    """The parts of a URL. The user and the password are percent-encoded."""

    scheme: str
    user: str | None
    password: str | None
    host: str
    port: int | None
    path: str
    """Everything after the host and port, with any query."""

    @property
    def hostname(self) -> str:
        return self.host.strip("[]")

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self._place}"

    @property
    def name(self) -> str:
        """The URL without credentials or query, which is safe to show."""
        return self.origin + _SECRET.split(re.split("[?#]", self.path)[0])[0]

    @property
    def with_secrets(self) -> str:
        """The URL to connect to, which every parser splits in the same way."""
        login = ":".join(part for part in (self.user, self.password) if part is not None)
        return f"{self.scheme}://{login and f'{login}@'}{self._place}{self.path}"

    @property
    def _place(self) -> str:
        return self.host if self.port is None else f"{self.host}:{self.port}"


def parse_url(text: str) -> Url | None:
    """Parse a URL whose password may hold any character, escaped or not.

    The result is None if the text does not begin with a scheme. StreamerError is raised if it has
    no host, or if it can be read as naming either of two hosts.
    """
    if not (match := _SCHEME.fullmatch(text.strip())):
        return None
    scheme, rest = match[1].lower(), match[2]
    parameters = _PARAMETERS.search(rest)
    head = rest[: parameters.start()] if parameters else rest
    if ":" not in re.split("[/?]", head)[0]:  # there is no password, so a slash ends the host
        head = re.split("[/?]", head)[0]
    # The credentials end at one of the @ signs, unless there are none. No path has a # before an @.
    ends = [-1, *(found.start() for found in re.finditer("@", head))]
    splits = (
        (max(end, 0), rest[end + 1 :]) for end in ends if not re.search("#.*@", head[end + 1 :])
    )
    readings = [url for end, place in splits if (url := _reading(scheme, rest[:end], place))]
    if len(readings) > 1:
        raise StreamerError(
            "the URL could name two hosts; in a password or a path, write @ as %40, "
            "and in a password, write / as %2F and ? as %3F"
        )
    if not readings:
        raise StreamerError(
            "the URL is not of the form SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH]"
        )
    return readings[0]


def _reading(scheme: str, login: str, place: str) -> Url | None:
    if not (found := _PLACE.fullmatch(place)):
        return None
    host, port = found["host"], int(found["port"]) if found["port"] else None
    if (port or 0) > 65535 or not (host or (port and scheme in _HOSTLESS_SCHEMES)):
        return None
    user, colon, password = login.partition(":")
    credentials = _escaped(user) if login else None, _escaped(password) if colon else None
    return Url(scheme, *credentials, host, port, found["path"] or "")


def _escaped(text: str) -> str:
    return quote(unquote_to_bytes(os.fsencode(text)), safe="!$&'()*,;=")


def may_hold_secret(text: str) -> bool:
    """Whether a text looks like an address with credentials or a query, well formed or not."""
    return bool(re.search(r":.*@|:/.*\?", text) or _SECRET.search(text))


@dataclass(frozen=True, repr=False)
class Address:
    """A URL, a webcam's number or a file's path. Show only `name`, since `text` can hold secrets.

    `certificate` and `verify` say how far a camera's TLS certificate is to be trusted. A text that
    looks like a mistyped URL raises StreamerError, unless `folder` has a file of that name.
    """

    text: str
    certificate: str | None = None
    verify: bool = True
    folder: InitVar[Path] = Path()
    url: Url | None = field(init=False)

    def __post_init__(self, folder: Path) -> None:
        url = None if self.text.startswith("file://") else parse_url(self.text)
        object.__setattr__(self, "url", url)
        file = str(self.path or "")
        is_suspect = may_hold_secret(file) or _MISTYPED.search(self.text.removeprefix("file://"))
        if url is None and is_suspect and not os.path.exists(folder / file):  # noqa: PTH110
            raise StreamerError(
                "the address is neither a file nor a URL such as rtsp://USER:PASSWORD@HOST/PATH"
            )

    def __repr__(self) -> str:
        return f"Address({self.name!r})"

    @property
    def name(self) -> str:
        """The address without credentials or query."""
        return self.url.name if self.url else self.text

    @property
    def webcam(self) -> int | None:
        number = re.fullmatch(r"(?:/dev/video)?([0-9]{1,4})", self.text)
        return int(number[1]) if number else None

    @property
    def path(self) -> Path | None:
        is_file = self.url is None and self.webcam is None
        return Path(self.text.removeprefix("file://")) if is_file else None

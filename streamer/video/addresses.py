"""What a user types to name a live source."""

import re
from dataclasses import dataclass
from pathlib import Path

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]+://)(?P<rest>.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, repr=False)
class Address:
    """A URL, a webcam's number or a file's path. Show only `name`: `text` can hold secrets."""

    text: str

    def __repr__(self) -> str:
        return f"Address({self.name!r})"

    @property
    def name(self) -> str:
        """Without credentials or query."""
        if not (url := _URL.fullmatch(self.text)):
            return self.text
        # A password may hold any character unescaped, so everything up to the last @ goes.
        before, _, after = url["rest"].rpartition("@")
        if (
            re.match(r"[^/?@:]*(:\d+)?[/?]", before) and "?" in before
        ):  # unless the @ is in the query
            after = before
        # Some cameras take `user=…&password=…` in the path.
        return url["scheme"] + re.split(r"[?#]|[&_;/]?(?i:pass(?:word|wd)?|pwd)=", after)[0]

    @property
    def webcam(self) -> int | None:
        number = re.fullmatch(r"(?:/dev/video)?([0-9]{1,4})", self.text)
        return int(number[1]) if number else None

    @property
    def path(self) -> Path | None:
        if self.text.startswith("file://"):
            return Path(self.text.removeprefix("file://"))
        return None if _URL.fullmatch(self.text) or self.webcam is not None else Path(self.text)

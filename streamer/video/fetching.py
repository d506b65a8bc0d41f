"""Fetching HLS from a camera whose certificate is trusted by the config alone.

FFmpeg applies its TLS options to the playlist but not to the segments, so it cannot do this itself.
"""

import io
from http.client import HTTPException
from urllib import request
from urllib.error import HTTPError
from urllib.parse import unquote

from streamer.errors import InputError
from streamer.video.addresses import Address
from streamer.video.certificates import certificate_fault, tls_context

_MOST_BYTES = 256 << 20


class Fetcher:
    """PyAV's `io_open`. Give FFmpeg `url`, which holds no password, as the playlist to open."""

    def __init__(self, address: Address, patience: float) -> None:
        url = address.url
        assert url
        self._address, self._patience = address, patience
        self.url = url.origin + url.path
        logins = request.HTTPPasswordMgrWithDefaultRealm()
        if url.user:
            logins.add_password(None, url.origin, unquote(url.user), unquote(url.password or ""))
        # Not build_opener, which would let a playlist name local files.
        self._opener = request.OpenerDirector()
        for handler in (
            request.HTTPSHandler(context=tls_context(address)),
            request.HTTPBasicAuthHandler(logins),
            request.HTTPDigestAuthHandler(logins),
            request.HTTPRedirectHandler(),
            request.HTTPErrorProcessor(),
            request.HTTPDefaultErrorHandler(),
            request.UnknownHandler(),
        ):
            self._opener.add_handler(handler)

    def __call__(self, url: str, flags: int, options: dict[str, str]) -> io.BytesIO:
        try:
            with self._opener.open(url, timeout=self._patience) as response:
                return io.BytesIO(response.read(_MOST_BYTES))
        except (OSError, HTTPException, ValueError) as error:
            # The error's own text may hold the URL.
            code = f" (HTTP {error.code})" if isinstance(error, HTTPError) else ""
            fault = certificate_fault(self._address) or f"its stream cannot be fetched{code}"
            raise InputError(fault) from None

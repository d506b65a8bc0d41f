"""Opening a camera's URL in the way that this camera needs, and reading its packets."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from streamer.errors import InputError
from streamer.processes import Vitals
from streamer.video.addresses import Address
from streamer.video.certificates import certificate_fault, tls_options
from streamer.video.decoding import Packet, video_stream
from streamer.video.fetching import Fetcher
from streamer.video.replaying import Player

SILENCE, GRACE = 3.0, 1.0
"""Seconds without data after which a camera is offline, and further seconds until it has hung."""
_OPEN_TIMEOUT, _SEGMENT_SILENCE = 12.0, 20.0
_POLL_INTERVAL = 0.2
_NOT_VIDEO = "it sends nothing that can be read as video"
_OPTIONS = {
    "rtsp_flags": "prefer_tcp",  # UDP loses packets under load
    "allowed_media_types": "video",
    "protocol_whitelist": "crypto,data,http,httpproxy,https,rtmp,rtmps,rtp,srt,srtp,tcp,tls,udp",
    "fpsprobesize": "0",  # timestamps are used, so the rate need not be measured first
    "live_start_index": "-1",  # HLS begins with its newest segment
}
_SECOND_TRIES: dict[str, dict[str, Any]] = {
    # Some cameras answer a request for TCP with UDP.
    "rtsp": {"options": {"rtsp_transport": "udp"}},
    # Many frame their Motion JPEG wrongly. This reader looks only for the pictures.
    "http": {"format": "mjpeg"},
    "https": {"format": "mjpeg"},
}
"""How to open a URL of each scheme again, when the camera's first answer makes no sense."""


class Connection:
    """The link to one network camera. It can be opened again after any fault."""

    def __init__(self, address: Address, vitals: Vitals) -> None:
        assert address.url
        self._address, self._url, self._vitals = address, address.url, vitals
        self._player, self._opened = Player(), ExitStack()
        self._silence, self._pictures = SILENCE, 0
        self.is_stamped = False
        """Whether the packets bring their own times, and so need not be timed as they come."""

    def streams(self) -> Iterator[tuple[VideoStream, Iterator[Packet]]]:
        """The camera's stream with its packets, which must be read to their end.

        A URL that answers with a single picture is asked again and again, and each answer is one
        more stream. Raises InputError or av.FFmpegError.
        """
        patience = _OPEN_TIMEOUT
        while True:
            asked = time.monotonic()
            container = self._opened.enter_context(self._open(patience))
            stream = video_stream(container, "the camera")
            self.is_stamped = not _is_unstamped(container)
            if not self.is_stamped and not stream.codec_context.width:
                raise InputError(_NOT_VIDEO)
            self._pictures = 0
            packets = self._packets(container, stream)
            yield stream, self._player.play(packets) if self._is_recorded(container) else packets
            if self.is_stamped or self._pictures != 1:
                return
            self.close()
            patience = SILENCE
            time.sleep(max(asked + _POLL_INTERVAL - time.monotonic(), 0))

    def close(self) -> None:
        self._vitals.allow(SILENCE + GRACE)  # closing waits for the server too
        self._opened.close()

    def _open(self, patience: float) -> InputContainer:
        try:
            container = self._try(patience)
        except av.InvalidDataError:
            if self._url.scheme not in _SECOND_TRIES:
                raise
            return self._try(patience, **_SECOND_TRIES[self._url.scheme])
        except OSError:
            self._vitals.allow(_OPEN_TIMEOUT)
            if fault := certificate_fault(self._address):
                raise InputError(fault) from None
            raise
        if container.format.name == "hls" and self._silence != _SEGMENT_SILENCE:
            container.close()  # nothing comes between segments, and a timeout is set on opening
            self._silence = _SEGMENT_SILENCE
            return self._open(patience)
        return container

    def _try(
        self, patience: float, format: str | None = None, options: dict[str, str] | None = None
    ) -> InputContainer:
        self._vitals.allow(2 * patience + GRACE)  # the probe after opening has as long again
        url, fetcher = self._url.with_secrets, None
        options = _OPTIONS | tls_options(self._address) | (options or {})
        is_trusted_here = self._address.certificate or not self._address.verify
        if is_trusted_here and self._url.scheme == "https" and self._url.name.endswith(".m3u8"):
            fetcher = Fetcher(self._address, SILENCE)
            url, options = fetcher.url, options | {"http_persistent": "0", "http_multiple": "0"}
        timeout = patience, self._silence
        return av.open(url, "r", format, options, timeout=timeout, io_open=fetcher)

    def _is_recorded(self, container: InputContainer) -> bool:
        is_download = self._url.scheme in {"http", "https"} and bool(container.duration)
        return container.format.name == "hls" or (is_download and self.is_stamped)

    def _packets(self, container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
        tick = float(stream.time_base or 1)
        packets = container.demux(stream)
        while True:
            self._vitals.allow(self._silence + GRACE)
            asked = time.monotonic()
            try:
                packet = next(packets, None)
            finally:
                # FFmpeg may hide a timeout behind a leftover packet, an end, or another error.
                if time.monotonic() >= asked + self._silence:
                    raise InputError(f"timed out: nothing came for {self._silence:g} s") from None
            if packet is None:
                return
            self._vitals.allow(SILENCE + GRACE)
            if not self.is_stamped and packet.size:
                packet.pts = packet.dts = math.ceil(time.monotonic() / tick)
                packet.duration = 0
                self._pictures += 1
            yield packet


def _is_unstamped(container: InputContainer) -> bool:
    """Pictures sent over HTTP have no timestamps, and FFmpeg would make up 25 frames a second."""
    name = container.format.name
    return name in {"mpjpeg", "mjpeg", "image2"} or name.endswith("_pipe")


def explain(error: av.FFmpegError) -> str:
    """The cause in a few words. The error's own text holds the URL, and so the password."""
    if isinstance(error, av.ExitError):
        return "timed out"
    if isinstance(error, av.HTTPUnauthorizedError):
        return "wrong user name or password"
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return _NOT_VIDEO
    return (error.strerror or "failed").lower()

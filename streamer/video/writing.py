"""Writing pictures, whose arrays are BGR, as video and as JPEG."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from streamer.arrays import Pixels
from streamer.errors import InputError
from streamer.userfiles import file_errors, replacing

_TICK = Fraction(1, 1000)


def write_video(
    path: Path, pictures: Iterable[tuple[float, Pixels | av.VideoFrame]], quality: int = 26
) -> None:
    """H.264 in MP4, from pictures with their times. The file appears whole or not at all."""
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", 25, {"preset": "superfast", "crf": str(quality)})
        codec = stream.codec_context
        stream.time_base = codec.time_base = _TICK
        codec.thread_type = "FRAME"  # PyAV's default, slices, is slower
        last = -1
        for time, picture in pictures:
            frame = (
                picture
                if isinstance(picture, av.VideoFrame)
                else av.VideoFrame.from_ndarray(picture, "bgr24")
            )
            if last < 0:
                codec.width, codec.height = (n + n % 2 for n in (frame.width, frame.height))
                codec.colorspace = frame.colorspace
            frame.pts = last = max(round(time / _TICK), last + 1)
            frame.time_base = _TICK
            container.mux(stream.encode(frame))
        if last < 0:
            raise InputError("that footage is no longer to be had")
        container.mux(stream.encode())


class JpegWriter:
    """Keeps its encoder while the size stays the same, since making one costs more than using it."""

    def __init__(self) -> None:
        self._converter = VideoReformatter()
        self._encoder: av.VideoCodecContext | None = None

    def __call__(self, picture: Pixels) -> bytes:
        height, width, _ = picture.shape
        if (encoder := self._encoder) is None or (encoder.height, encoder.width) != (height, width):
            encoder = self._encoder = av.CodecContext.create("mjpeg", "w")
            encoder.height, encoder.width, encoder.pix_fmt = height, width, "yuvj420p"
            encoder.time_base, encoder.thread_count = _TICK, 1
            encoder.options = {"qmin": "5", "qmax": "5", "huffman": "default"}
        frame = av.VideoFrame.from_ndarray(picture, "bgr24")
        frame = self._converter.reformat(
            frame, format="yuvj420p", interpolation="FAST_BILINEAR", threads=1
        )
        return b"".join(map(bytes, encoder.encode(frame)))

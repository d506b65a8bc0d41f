"""Writing pictures, which are BGR, as video and as JPEG."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from streamer.arrays import Pixels
from streamer.errors import InputError
from streamer.userfiles import naming, replacing

_TICK = Fraction(1, 1000)


def write_video(path: Path, pictures: Iterable[tuple[float, Pixels]], quality: int = 23) -> None:
    """H.264 in MP4, from pictures with their times. The file appears whole or not at all."""
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast", "crf": str(quality)})
        stream.time_base = stream.codec_context.time_base = _TICK
        last = -1
        for time, picture in pictures:
            if last < 0:
                stream.height, stream.width = (side + side % 2 for side in picture.shape[:2])
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts = last = max(round(time / _TICK), last + 1)
            frame.time_base = _TICK
            container.mux(stream.encode(frame))
        if last < 0:
            raise InputError("that footage is no longer to be had")
        container.mux(stream.encode())


def jpeg(picture: Pixels, coarseness: int = 5) -> bytes:
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.height, encoder.width, _ = picture.shape
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuvj420p", _TICK, 1
    encoder.options = {"qmin": str(coarseness), "qmax": str(coarseness), "huffman": "default"}
    frame = av.VideoFrame.from_ndarray(picture, "bgr24").reformat(format="yuvj420p", threads=1)
    return b"".join(map(bytes, encoder.encode(frame)))

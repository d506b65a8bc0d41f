"""The routes of alerts' pictures and clips. A request names an alert, and never a path."""

from pathlib import Path
from typing import Annotated

import msgspec
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from streamer.history.folder import HistoryFolder
from streamer.recordings.footage import Source
from streamer.recordings.playing import Transcoder
from streamer.userfiles import file_stamp
from streamer.video.clips import FORMATS
from streamer.web.api import LASTING, NotFound, get
from streamer.web.site import Site

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e5)]
_LONGEST_PIECE = 10


class _One(msgspec.Struct):
    id: str


class _Piece(_One):
    start: _Seconds
    end: _Seconds

    def __post_init__(self) -> None:
        if not 0.0009 < self.end - self.start <= _LONGEST_PIECE:
            raise ValueError(f"a piece lasts up to {_LONGEST_PIECE} s")


def _transcoder(site: Site) -> Transcoder:
    return Transcoder()


def routes(site: Site, history: Path) -> list[Route]:
    folder = HistoryFolder(history)

    def file_of(alert: _One, *suffixes: str) -> Path:
        for path in folder.files_of(alert.id):
            if path.suffix in suffixes:
                return path
        raise NotFound("That alert has no such file")

    def picture(asked: _One) -> Response:
        """The page puts the file's stamp in the address, so a new picture has a new one."""
        return FileResponse(file_of(asked, ".jpg"), headers=LASTING)

    def video(asked: _One) -> Response:
        return FileResponse(path := file_of(asked, *FORMATS), filename=path.name)

    def piece(asked: _Piece) -> Response:
        path = file_of(asked, *FORMATS)
        key = path, file_stamp(path)
        made = site.service(_transcoder).piece(key, Source(path), asked.start, asked.end)
        return Response(made, media_type="video/mp4")

    return [get(f"/alerts/{{id}}/{each.__name__}", each) for each in (picture, video, piece)]

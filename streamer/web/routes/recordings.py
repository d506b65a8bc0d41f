"""The routes of the Recordings page. A request names a file by its number, and never by a path."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from streamer.errors import StreamerError
from streamer.jobs.job import Resources
from streamer.recordings import listing
from streamer.web.api import LASTING, NotFound, get, post
from streamer.web.routes.models import teaching_of
from streamer.web.site import Site

if TYPE_CHECKING:
    from streamer.recordings.service import Recordings
    from streamer.teaching.course import Course

FIRST_MODEL = "my model"

_Seconds = Annotated[float, Meta(ge=0, le=1e8)]
_Text = Annotated[str, Meta(max_length=4096)]
_Count = Annotated[int, Meta(ge=1, le=1000)]


class _Folder(Struct, kw_only=True):
    folder: _Text = ""


class _Page(_Folder):
    skip: Annotated[int, Meta(ge=0, le=1 << 40)] = 0
    count: _Count = 60


class _Files(_Page):
    order: Literal["name", "newest", "unusual"] = "name"
    named: _Text = ""


class _Words(_Folder):
    words: _Text
    count: _Count = 60


class _Model(_Folder):
    model: _Text = ""


class _Pause(Struct):
    is_paused: bool


class _File(Struct):
    file: Annotated[int, Meta(ge=0, le=1 << 53)]


class _Frame(_File):
    t: _Seconds = 0
    large: bool = False


class _Stretch(_File):
    start: _Seconds
    end: _Seconds


class _Like(_Stretch):
    folder: _Text = ""
    count: _Count = 60


class _Lesson(_Stretch):
    label: _Text
    model: _Text = ""


def recordings_of(site: Site) -> "Recordings":
    from streamer.recordings.service import Recordings

    assert site.recordings
    home, apart = site.workspace / "recordings", [site.workspace / "models"]
    service = Recordings(site.recordings, home, Resources(device=site.runtime.device), apart)
    service.start()
    return service


class _Handlers:
    def __init__(self, site: Site) -> None:
        self._site, self._service = site, site.service(recordings_of)

    def overview(self, asked: _Folder) -> Any:
        return self._service.overview(asked.folder)

    def open_folder(self, asked: _Folder) -> None:
        self._service.open_folder(asked.folder)

    def pause(self, asked: _Pause) -> None:
        self._service.pause(asked.is_paused)

    def turn_on_words(self) -> None:
        self._service.turn_on_words()

    def files(self, asked: _Files) -> Any:
        with self._service.archive.opened() as database:
            page = asked.skip, asked.count
            return listing.recordings(database, asked.folder, asked.order, asked.named, *page)

    def unusual(self, asked: _Page) -> Any:
        with self._service.archive.opened() as database:
            return listing.unusual(database, asked.folder, asked.skip, asked.count)

    def by_words(self, asked: _Words) -> Any:
        return self._service.search.by_words(asked.words, asked.folder, asked.count)

    def like(self, asked: _Like) -> Any:
        path = self._service.source(asked.file).path
        return self._service.search.like(path, asked.start, asked.end, asked.folder, asked.count)

    def details(self, asked: _File) -> Any:
        return self._service.details(asked.file)

    def thumbnail(self, asked: _Frame) -> Response:
        if (jpeg := self._service.thumbnail(asked.file, asked.t)) is None:
            raise NotFound("That recording has no thumbnail yet")
        return Response(jpeg, media_type="image/jpeg", headers=LASTING)

    def picture(self, asked: _Frame) -> Response:
        jpeg = self._service.picture(asked.file, asked.t, asked.large)
        return Response(jpeg, media_type="image/jpeg", headers=LASTING)

    def piece(self, asked: _Stretch) -> Response:
        video = self._service.piece(asked.file, asked.start, asked.end)
        return Response(video, media_type="video/mp4")

    def video(self, asked: _File) -> Response:
        if not self._service.details(asked.file)["file"].is_plain:
            raise NotFound("That recording is played in pieces")
        return FileResponse(self._service.source(asked.file).path, media_type="video/mp4")

    def _courses(self) -> list["Course"]:
        return [each for each in self._site.service(teaching_of).courses() if not each.refusal]

    def _course(self, name: str) -> "Course | None":
        """Without a name, it is the first model that can be taught, if there is one."""
        courses = self._courses()
        return next((each for each in courses if each.name == name), next(iter(courses), None))

    def lessons(self, asked: _Model) -> Any:
        """Give the model that labels go to, with those of its lessons that came from this folder."""
        course = self._course(asked.model)
        lessons = course.lessons() if course else []
        ids = self._service.ids_of(Path(each.origin.source) for each in lessons)
        return {
            "models": [each.name for each in self._courses()],
            "model": course and course.name,
            "is_trained": bool(course and course.model),
            "counts": course.counts() if course else {},
            "lessons": [
                {"id": each.id, "file": file, "label": each.label}
                | {"start": each.origin.time, "end": each.origin.time + each.seconds}
                for each in lessons
                if each.label and (file := ids.get(Path(each.origin.source))) is not None
            ],
        }

    def teach(self, asked: _Lesson) -> Any:
        from streamer.teaching.lessons import Origin

        path, teaching = self._service.source(asked.file).path, self._site.service(teaching_of)
        if asked.model:
            course = teaching.course(asked.model)
        else:
            course = self._course("") or teaching.create(FIRST_MODEL)
        origin = Origin(str(path), asked.start, crop=course.model.crop if course.model else None)
        lesson = course.add(path, asked.start, asked.end, origin, asked.label)
        return {"id": lesson.id, "label": lesson.label, "model": course.name}

    def _trained(self, name: str) -> Path:
        if not ((course := self._course(name)) and course.model and course.path):
            raise StreamerError("There is no trained model yet")
        return course.path

    def ask_doubts(self, asked: _Model) -> None:
        self._service.ask_doubts(self._trained(asked.model), asked.folder)

    def doubts(self, asked: _Model) -> Any:
        moments, is_looking = self._service.doubts(self._trained(asked.model), asked.folder)
        return {"moments": moments, "is_looking": is_looking}


def routes(site: Site) -> list[Route]:
    if site.recordings is None:
        return []
    own = _Handlers(site)
    return [
        get("/overview", own.overview),
        post("/open", own.open_folder),
        post("/pause", own.pause),
        post("/words", own.turn_on_words),
        get("/files", own.files),
        get("/unusual", own.unusual),
        get("/search", own.by_words),
        get("/doubts", own.doubts),
        post("/doubts", own.ask_doubts),
        get("/lessons", own.lessons),
        get("/files/{file}", own.details),
        get("/files/{file}/thumbnail", own.thumbnail),
        get("/files/{file}/picture", own.picture),
        get("/files/{file}/piece", own.piece),
        get("/files/{file}/video", own.video),
        get("/files/{file}/like", own.like),
        post("/files/{file}/lessons", own.teach),
    ]

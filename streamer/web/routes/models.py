"""The routes of the Models page. A request names a model and a clip, and never a path."""

from concurrent.futures import CancelledError
from pathlib import Path
from typing import Annotated, Any

import msgspec
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from streamer.errors import StreamerError
from streamer.jobs.job import Resources
from streamer.tasks.model import Model
from streamer.teaching import footage, overview, versions
from streamer.teaching.course import Course
from streamer.teaching.entries import Edit
from streamer.teaching.service import Teaching, Use
from streamer.video.hops import Crop
from streamer.web.api import LASTING, NotFound, get, post
from streamer.web.site import Site


def teaching_of(site: Site) -> Teaching:
    given = [Use(Model.load(name)) for name in site.models]

    def uses() -> list[Use]:
        cameras = [watched.camera for watched in site.watcher.cameras] if site.watcher else []
        return given + [Use(p.model, each.name, p.zone) for each in cameras for p in each.parts]

    def reload() -> None:
        try:
            if site.reload:
                site.reload().result()
        except CancelledError:
            raise StreamerError("watch is stopping") from None

    # Beside cameras, training keeps to one core.
    resources = Resources(1 if site.watcher else None, device=site.runtime.device)
    return Teaching(site.workspace / "models", uses, site.training_folder, resources, reload)


class _Named(msgspec.Struct, kw_only=True):
    name: str


class _Listing(_Named, kw_only=True):
    view: str = ""
    label: str | None = None
    count: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 48


class _Clip(_Named, kw_only=True):
    id: str


class _Clips(_Named, kw_only=True):
    ids: list[str] | None = None
    """None stands for all that have been removed."""


class _Editing(Edit, kw_only=True):
    name: str


class _Class(_Named, kw_only=True):
    label: str
    to: str | None = None


class _Version(_Named, kw_only=True):
    number: int | None
    """None keeps the one in use."""


class _Models:
    def __init__(self, site: Site) -> None:
        self._site = site

    @property
    def _teaching(self) -> Teaching:
        return self._site.service(teaching_of)

    def _course(self, name: str) -> Course:
        for course in self._teaching.courses():
            if course.name == name:
                return course
        raise NotFound(f"No model here is named {name}")

    def _training(self) -> dict[str, Any]:
        running = self._teaching.training
        return {"training": running and {"model": running[0], **running[1]._asdict()}}

    def all(self) -> dict[str, Any]:
        training, teaching = self._training(), self._teaching
        return {"models": [overview.summary(teaching, c) for c in teaching.courses()]} | training

    def create(self, asked: _Named) -> dict[str, Any]:
        return overview.summary(self._teaching, self._teaching.create(asked.name))

    def state(self, asked: _Named) -> dict[str, Any]:
        # Asked first, so that an answer which says that training is over also has its result.
        training = self._training()
        return overview.details(self._teaching, self._course(asked.name)) | training

    def clips(self, asked: _Listing) -> dict[str, Any]:
        course = self._course(asked.name)
        chosen = overview.chosen_entries(course, course.book(), asked.view, asked.label)
        some, folder = chosen[: asked.count], course.own_clips().folder
        return {"total": len(chosen), "clips": [overview.shown(each, folder) for each in some]}

    def clip(self, asked: _Clip) -> dict[str, Any]:
        course = self._course(asked.name)
        return overview.shown(course.entry(asked.id), course.own_clips().folder)

    def _stretch(self, asked: _Clip) -> tuple[Path, float, float, Crop | None]:
        course = self._course(asked.name)
        item = course.entry(asked.id).item
        return item.path, item.start, item.end, item.crop or course.crop

    def picture(self, asked: _Clip) -> Response:
        return Response(footage.thumbnail(*self._stretch(asked)), 200, LASTING, "image/jpeg")

    def video(self, asked: _Clip) -> Response:
        return Response(footage.playable(*self._stretch(asked)), 200, LASTING, "video/mp4")

    def edit(self, asked: _Editing) -> Edit:
        return self._course(asked.name).edit(asked)

    def change_class(self, asked: _Class) -> Edit:
        course = self._course(asked.name)
        if asked.to is None:
            return course.remove_class(asked.label)
        return course.rename_class(asked.label, asked.to)

    def discard(self, asked: _Clips) -> None:
        course = self._course(asked.name)
        removed = [each.id for each in course.book().lessons if each.is_removed]
        course.discard(*(removed if asked.ids is None else asked.ids))

    def train(self, asked: _Named) -> None:
        self._teaching.train(self._course(asked.name))

    def stop(self, asked: _Named) -> None:
        if (running := self._teaching.training) and running[0] == asked.name:
            self._teaching.stop()

    def use(self, asked: _Version) -> None:
        course = self._course(asked.name)
        if asked.number is None:
            versions.hold_back(course, None)
        else:
            self._teaching.put_to_use(course, asked.number)

    def download(self, asked: _Named) -> Response:
        if not ((path := self._course(asked.name).path) and path.is_file()):
            raise NotFound(f"{asked.name} has no file")
        return FileResponse(path, filename=path.name, media_type="application/zip")

    def delete(self, asked: _Named) -> None:
        self._teaching.delete(self._course(asked.name))


def routes(site: Site) -> list[Route]:
    models = _Models(site)
    return [
        get("/", models.all),
        post("/", models.create),
        get("/{name}/state", models.state),
        get("/{name}/file", models.download),
        get("/{name}/clips", models.clips),
        get("/{name}/clips/{id}", models.clip),
        get("/{name}/clips/{id}/picture", models.picture),
        get("/{name}/clips/{id}/video", models.video),
        post("/{name}/edit", models.edit),
        post("/{name}/class", models.change_class),
        post("/{name}/discard", models.discard),
        post("/{name}/train", models.train),
        post("/{name}/stop", models.stop),
        post("/{name}/use", models.use),
        post("/{name}/delete", models.delete),
    ]

"""Teaching all the models of one program: finding them, training them and swapping them in."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from streamer.errors import StreamerError
from streamer.jobs.job import Resources
from streamer.labels import clean_label, label_key
from streamer.tasks.model import Model
from streamer.tasks.registry import DEFAULT_TASK
from streamer.teaching import material, versions
from streamer.teaching.book import editing_book, read_book
from streamer.teaching.course import Course, lessons_folder
from streamer.teaching.own_clips import (
    NO_CLIPS,
    OwnClips,
    find_own_clips,
    folder_stamp,
    read_own_clips,
)
from streamer.teaching.trainer import Order, Step, Trainer, task_for
from streamer.userfiles import file_errors, file_stamp
from streamer.video.folders import LESSONS_FILE, LESSONS_SUFFIX

log = logging.getLogger(__name__)

_LONGEST_NAME = 60


class Use(NamedTuple):
    """A model that the program was given, and where it is at work."""

    model: Model
    camera: str | None = None
    zone: str | None = None


class Teaching:
    """`home` holds the models that are begun here. `training_folder` is only read.

    `reload` returns once the cameras run the model files as they now are, or raises StreamerError.
    """

    def __init__(
        self,
        home: Path,
        uses: Callable[[], Iterable[Use]] = tuple,
        training_folder: Path | None = None,
        resources: Resources | None = None,
        reload: Callable[[], None] | None = None,
    ) -> None:
        self._home, self._uses, self._reload = home.absolute(), uses, reload
        self.training_folder = training_folder and training_folder.absolute()
        self._resources = resources or Resources()
        self._models: dict[Path, tuple[str, Model]] = {}
        self._own: dict[Path | None, tuple[Any, OwnClips]] = {}
        self._busy, self._swapping = threading.Lock(), threading.Lock()
        self._running: tuple[str, Trainer, threading.Thread] | None = None
        self.failures: dict[str, str] = {}
        """Why a model's latest training gave nothing."""

    def courses(self) -> list[Course]:
        """List the given models and then those begun here, each under a name of its own."""
        found: dict[Path | str, tuple[str, Path | None, Model | None]] = {}
        for given, *_ in self._uses():
            path = given.path and given.path.absolute()
            found[_key(given)] = given.name, path, self._current(path, given) if path else given
        for book in sorted(self._home.glob(f"*{LESSONS_SUFFIX}/{LESSONS_FILE}")):
            path = book.parent.with_suffix(".model")
            found.setdefault(path.resolve(), (path.stem, path, self._current(path, None)))
        courses: dict[str, Course] = {}
        for stem, path, model in found.values():
            names = (stem if n == 1 else f"{stem} ({n})" for n in range(1, len(found) + 2))
            name = next(name for name in names if name not in courses)
            task = model.task if model else path and read_book(lessons_folder(path)).task
            learning = task_for(task or DEFAULT_TASK, model)
            courses[name] = Course(name, path, model, learning, self._own_clips)
        return list(courses.values())

    def _current(self, path: Path, running: Model | None) -> Model | None:
        """Give the model as its file now is, or as it was last seen if the file cannot be read."""
        if (stamp := file_stamp(path)) and self._models.get(path, ("",))[0] != stamp:
            try:
                self._models[path] = stamp, Model.load(path)
            except StreamerError:
                return running
        return self._models[path][1] if stamp else running

    def uses_of(self, course: Course) -> list[Use]:
        key = course.path.resolve() if course.path else course.name
        return [use for use in self._uses() if _key(use.model) == key]

    def course(self, model: str, camera: str | None = None) -> Course:
        """Find a model by its name, or by an event's `model`. The camera settles equal names."""
        courses, stem = self.courses(), model.rpartition("@")[0] or model
        at_work = [
            (use.model.id != model, place)
            for place, course in enumerate(courses)
            for use in self.uses_of(course)
            if camera and use.camera == camera and use.model.name == stem
        ]
        if at_work:
            return courses[min(at_work)[1]]
        for name in model, stem:
            if found := next((each for each in courses if each.name == name), None):
                return found
        raise StreamerError(f"No model here is named {stem}")

    def create(self, name: str, task: str = DEFAULT_TASK, clips: Path | None = None) -> Course:
        """Begin a model that has no file yet, or give the one that has this name already."""
        name = clean_label(name)
        if set(name) & set("/\\@") or name[0] == "." or len(name) > _LONGEST_NAME:
            raise StreamerError(
                f"A model's name has at most {_LONGEST_NAME} characters, "
                "no slash or @, and no dot at the start"
            )
        if same := [each for each in self.courses() if label_key(each.name) == label_key(name)]:
            return same[0]
        if not task_for(task, None).labeller_type.is_teachable:
            raise StreamerError(f"A {task} model cannot be taught from lessons")
        if not (clips or self.courses()):  # with no model to belong to, they are the first one's
            clips = folder if (folder := self.training_folder) and folder.is_dir() else None
        with editing_book(self._home / f"{name}{LESSONS_SUFFIX}") as book:
            book.task, book.clips = task.lower(), str(clips.absolute()) if clips else None
        return self.course(name)

    def delete(self, course: Course) -> None:
        """Delete a model that was begun here and is not at work, with its lessons and versions."""
        if self.uses_of(course) or not (course.path and course.book().task):
            raise StreamerError(f"{course.name} was given to this program, so it is not deleted")
        if (running := self._running) and running[0] == course.name:
            self.stop()
        with file_errors(course.folder):
            course.path.unlink(missing_ok=True)
            shutil.rmtree(course.folder)

    def _own_clips(self, course: Course) -> OwnClips:
        book = course.book()
        folder = (Path(book.clips) if book.clips else None) if book.task else self.training_folder
        if not (folder and course.path):
            return NO_CLIPS
        others = {use.model for use in self._uses() if _key(use.model) != course.path.resolve()}
        taught = (each for each in others if each.path and each.labeller.is_teachable)
        foreign = {label_key(name) for each in taught for name in (each.name, *each.classes)}
        # Later versions may have renamed every class, and the folder still has the first names.
        first = [name for each in book.versions if each.clips is None for name in each.classes]
        classes = first or (course.model.classes if course.model else [])
        stamp = folder_stamp(folder), foreign, classes
        if self._own.get(course.path, (None,))[0] != stamp:
            found = (
                read_own_clips(folder, course.task)
                if book.task
                else find_own_clips(folder, course.path.stem, course.task, classes, foreign)
            )
            self._own[course.path] = stamp, found
        return self._own[course.path][1]

    @property
    def training(self) -> tuple[str, Step] | None:
        """The name of the model that is being trained, and how far that has come."""
        return (running[0], running[1].step) if (running := self._running) else None

    def train(self, course: Course) -> None:
        """Start training. The result becomes a version, and is put to use unless it may be worse."""
        self._own.pop(course.path, None)
        course = self.course(course.name)  # with its model as the file now is
        if lack := material.lack(course, course.book()):
            raise StreamerError(lack)
        if not self._busy.acquire(blocking=False):
            raise StreamerError("Training is already under way; one model is trained at a time")
        self.failures.pop(course.name, None)
        trainer = Trainer()
        thread = threading.Thread(target=self._attend, args=(course, trainer), daemon=True)
        self._running = course.name, trainer, thread
        thread.start()

    def _attend(self, course: Course, trainer: Trainer) -> None:
        try:
            self._train(course, trainer)
        except (StreamerError, OSError) as error:
            if not trainer.is_stopped:
                log.error("%s was not trained: %s", course.name, error)
                self.failures[course.name] = str(error)
        finally:
            self._running = None
            self._busy.release()

    def _train(self, course: Course, trainer: Trainer) -> None:
        with editing_book(course.folder) as book:
            old = versions.secure(course, book)
        now, before = material.taught_now(course, book), material.taught_before(course, book)
        examples, earlier = material.examples_of(course, book, now, before)
        material.write_table(course, examples)
        with tempfile.TemporaryDirectory(prefix="streamer-") as scratch:
            source = versions.version_file(course, old.number) if old else None
            untrimmed, new = course.own_clips().untrimmed, Path(scratch, "new.model")
            outcome = trainer.run(
                Order(course.task.name, source, untrimmed, examples, earlier, self._resources, new)
            )
            objection = outcome.comparison and outcome.comparison.objection
            with editing_book(course.folder) as book:
                if versions.secure(course, book) != old:
                    objection = "The model in use was changed while this one was being trained."
                facts = outcome._asdict() | {"against": old and old.number}
                clips = len({each.id for each in now})
                version = versions.store(course, book, new, clips=clips, **facts)
                material.record_taught(course, version.number, now)
        if not objection:
            trainer.step = Step("Putting it to use")
            try:
                self.put_to_use(course, version.number)
            except StreamerError as error:
                objection = str(error)
        if objection:
            log.warning(
                "Version %d of %s is not in use. %s", version.number, course.name, objection
            )
            versions.hold_back(course, version.number, objection)

    def put_to_use(self, course: Course, number: int) -> None:
        with self._swapping:
            is_at_work = any(use.camera for use in self.uses_of(course))
            versions.put_to_use(course, number, self._reload if is_at_work else None)

    def wait(self) -> None:
        if running := self._running:
            running[2].join()

    def stop(self) -> None:
        """Stop any training, and keep nothing of it."""
        if running := self._running:
            running[1].is_stopped = True
            running[2].join(5)

    close = stop


def _key(model: Model) -> Path | str:
    return model.path.resolve() if model.path else model.name

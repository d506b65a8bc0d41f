"""Teaching from the page: where a moment's clip goes, and retraining on the folder."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from urllib.parse import quote

from streamer.errors import StreamerError
from streamer.jobs.runtime import Runtime
from streamer.labels import label_key
from streamer.processes import become_child, retitle
from streamer.video.folders import is_hidden

_LONGEST_LABEL = 60


class TrainingFolder:
    def __init__(self, folder: Path, reload: Callable[[], None]) -> None:
        self._folder, self._reload = folder.absolute(), reload
        self.retraining: dict[str, Any] = {"state": "idle"}

    def clip_path(self, label: str, camera: str, moment: float) -> Path:
        """Where a moment's clip goes. A label that already has a folder keeps that spelling."""
        label = " ".join(label.split())
        is_plain = (
            label.isprintable() and not set(label) & set("/\\") and not is_hidden(Path(label))
        )
        if not (label and label[0] != "." and is_plain and len(label) <= _LONGEST_LABEL):
            raise StreamerError(
                f"A label has 1 to {_LONGEST_LABEL} characters, no slash, and no dot at the start"
            )
        same = (each.name for each in self._classes() if label_key(each.name) == label_key(label))
        when = datetime.fromtimestamp(round(moment), UTC)
        name = f"{when:%Y%m%dT%H%M%SZ}-{quote(camera, safe='')[-150:]}.mp4"
        return self._folder / next(same, label) / name

    def withdraw_others(self, clip: Path) -> None:
        """A moment that is taught again has changed its label, and must not keep both."""
        for folder in self._classes():
            if folder != clip.parent:
                (folder / clip.name).unlink(missing_ok=True)

    def _classes(self) -> list[Path]:
        return [path for path in self._folder.glob("*") if path.is_dir()]

    def retrain(self, models: list[Path], runtime: Runtime) -> None:
        if self.retraining["state"] == "running":
            raise StreamerError("Retraining is already under way")
        self.retraining = {"state": "running"}
        threading.Thread(target=self._retrain, args=[models, runtime], daemon=True).start()

    def _retrain(self, models: list[Path], runtime: Runtime) -> None:
        outcomes = [{"model": model.name, **self._in_process(model, runtime)} for model in models]
        if any("refusal" not in outcome for outcome in outcomes):
            self._reload()
        self.retraining = {"state": "done", "outcomes": outcomes}

    def _in_process(self, model: Path, runtime: Runtime) -> dict[str, Any]:
        """Retrain in another process, which ends with `watch` and cannot hold its GIL."""
        spawn = multiprocessing.get_context("spawn")
        ours, theirs = spawn.Pipe(duplex=False)
        process = spawn.Process(
            target=_retrain_and_tell, args=(model, self._folder, runtime, theirs), daemon=True
        )
        process.start()
        theirs.close()
        try:
            return ours.recv()  # type: ignore[no-any-return]
        except EOFError:
            return {"refusal": "the training process died"}
        finally:
            process.join()


def _retrain_and_tell(model: Path, folder: Path, runtime: Runtime, pipe: Connection) -> None:
    become_child()
    retitle("retraining")
    os.nice(15)
    from streamer.training.retraining import retrain

    try:
        pipe.send(retrain(model, folder, runtime)._asdict())
    except StreamerError as error:
        pipe.send({"refusal": str(error)})

"""What the supervisor tells an encoder or the inference process to do."""

import io
import os
from pathlib import Path
from typing import Self

import msgspec

from streamer.analysis.assignments import Assignment
from streamer.jobs.runtime import Runtime
from streamer.live.cameras import Camera
from streamer.tasks.model import Model
from streamer.video.hops import Crop


class CameraPlan(msgspec.Struct, array_like=True):
    parts: list[tuple[str, str | None, Crop | None]]
    """The id of each model to run, with its zone and crop."""
    runtime: Runtime
    state: bytes
    encoder: str
    """The inbox of the camera's encoder."""

    def assignments(self, models: dict[str, Model]) -> list[Assignment]:
        return [models[key].assigned(zone, crop) for key, zone, crop in self.parts]


class Plan(msgspec.Struct, array_like=True):
    """Models travel whole, because their files may have changed on disk since they were checked."""

    files: dict[str, bytes] = {}
    """Each model's file, by its id."""
    cameras: dict[str, CameraPlan] = {}

    @classmethod
    def of(cls, cameras: list[tuple[Camera, str]]) -> Self:
        """Make the plan for some cameras, each given with the inbox of its encoder."""
        plan = cls()
        for camera, encoder in cameras:
            for model in camera.models:
                if model.id not in plan.files:
                    model.write(file := io.BytesIO())
                    plan.files[model.id] = file.getvalue()
            parts = [(part.model.id, part.zone, part.crop) for part in camera.parts]
            state = os.fsencode(camera.state)
            plan.cameras[camera.name] = CameraPlan(parts, camera.runtime, state, encoder)
        return plan

    def models(self, loaded: dict[str, Model]) -> dict[str, Model]:
        """Give the plan's models by their ids, reading only those that are not `loaded` already."""
        return {key: loaded.get(key) or _read(key, file) for key, file in self.files.items()}


def _read(key: str, file: bytes) -> Model:
    model = Model.read(io.BytesIO(file), Path(key))
    model.name = key.rpartition("@")[0]
    return model

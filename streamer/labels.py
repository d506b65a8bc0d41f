"""The kinds of thing that are labelled, and the one label that is not a class."""

import unicodedata

from streamer.errors import StreamerError

UNKNOWN = "unknown"
"""Given to footage that is like nothing the model was taught; in data, marks items of no class."""

TASKS = "scene", "face", "pose", "action"


def check_task(task: str | None) -> str | None:
    if task is not None and task.lower() not in TASKS:
        raise StreamerError(f"--task must be one of {', '.join(TASKS)}, not {task}")
    return task and task.lower()


def label_key(label: str) -> str:
    """Equal for spellings of one label: `Heavy` and `heavy` are not two classes."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())

"""Finding a task by its name. A task's code is imported only when it is wanted."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.tasks.task import Task

DEFAULT_TASK = "scene"
ENTRY_POINTS = "streamer.tasks"
"""The group of entry points in which other packages name their tasks."""

_OWN = {
    "scene": "streamer.tasks.scene.task:SceneTask",
    "face": "streamer.tasks.face.task:FaceTask",
    "pose": "streamer.tasks.pose.task:PoseTask",
    "action": "streamer.tasks.action.task:ActionTask",
    "anomaly": "streamer.tasks.anomaly.task:AnomalyTask",
}


def task_homes() -> dict[str, str]:
    """Map the name of every installed task to its class, as `module:name`."""
    from importlib.metadata import entry_points

    others = {each.name: each.value for each in entry_points(group=ENTRY_POINTS)}
    return _OWN | {name: home for name, home in others.items() if name not in _OWN}


def check_task(name: str | None) -> str | None:
    """Give the name in lower case, or refuse it if no such task is installed."""
    if name is not None and name.lower() not in _OWN and name.lower() not in task_homes():
        raise StreamerError(f"--task must be one of {', '.join(task_homes())}, not {name}")
    return name and name.lower()


def find_task(name: str) -> "type[Task[Any, Any]] | None":
    home = _OWN.get(name) or task_homes().get(name)
    return resolve_name(home) if home else None


def task_named(name: str) -> "type[Task[Any, Any]]":
    if (task := find_task(name)) is None:
        raise StreamerError(f"The task must be one of {', '.join(task_homes())}, not {name}")
    return task

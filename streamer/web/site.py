"""What one running web app was given, and the services that its parts share."""

import hashlib
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from streamer.jobs.runtime import Runtime

if TYPE_CHECKING:
    from streamer.live.watcher import Watcher

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Site:
    name: str
    workspace: Path
    """The app's own files. Whoever writes there first makes the folder."""
    runtime: Runtime
    training_folder: Path | None = None
    """The clips that the models were trained on. They are only read."""
    recordings: Path | None = None
    history: Path | None = None
    models: tuple[str, ...] = ()
    """The models that `review` was given. Those of `watch` belong to its cameras."""
    watcher: "Watcher | None" = None
    reload: Callable[[], Future[None]] | None = None
    """Reads the config and models again. The future ends when they run, or with their refusal."""
    zones_file: Path | None = None
    """Where the zones that are drawn on the cameras are kept."""
    _services: dict[object, Any] = field(default_factory=dict)
    _making: threading.RLock = field(default_factory=threading.RLock)

    def service(self, factory: Callable[["Site"], T]) -> T:
        """Give `factory(site)`, which is made once and closed with the site."""
        with self._making:
            if factory not in self._services:
                self._services[factory] = factory(self)
            return self._services[factory]  # type: ignore[no-any-return]

    def close(self) -> None:
        with ExitStack() as stack:
            for service in self._services.values():
                if hasattr(service, "close"):
                    stack.callback(service.close)


def workspace_of(subject: Path | str, state: Path) -> Path:
    """Name the workspace of a folder, a config or some sources. It lies outside all of them."""
    identity = str(subject.resolve()) if isinstance(subject, Path) else subject
    name = "-".join(re.findall(r"\w+", Path(identity).name))[:40]
    return state / "sites" / f"{name}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:10]}"

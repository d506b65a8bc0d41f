"""Keeping the reading process alive, apart from the server, which it must never slow or bring down."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from multiprocessing.process import BaseProcess

from streamer.errors import StreamerError
from streamer.jobs.job import Resources
from streamer.processes import become_child, retitle
from streamer.recordings.catalogue import Activity, Archive, amend, note, refuse_file
from streamer.userfiles import editing

_MOST_CRASHES = 2
_SHORTEST_DELAY, _LONGEST_DELAY, _TO_STOP = 0.5, 60.0, 2.0
"""Seconds."""
_TROUBLED = 2
"""The exit code of a process that has said what is wrong."""


class ReadingProcess:
    """It runs from when this is made until `close`, and is started again if it dies."""

    def __init__(self, archive: Archive, resources: Resources) -> None:
        self._archive, self._resources = archive, resources
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _supervise(self) -> None:
        spawn, delay = multiprocessing.get_context("spawn"), 0.0
        while not self._closing.wait(delay):
            process = spawn.Process(
                target=_work, args=(self._archive, self._resources), daemon=True
            )
            process.start()
            while process.is_alive():
                if self._closing.wait(0.2):
                    _stop(process)
                    return
            is_files_fault = process.exitcode != _TROUBLED and self._blame()
            delay = min(max(0 if is_files_fault else 2 * delay, _SHORTEST_DELAY), _LONGEST_DELAY)

    def _blame(self) -> bool:
        """Count a crash against the file in hand, so that one bad file cannot hold up the rest."""
        try:
            with self._archive.opened() as database:
                query = "UPDATE files SET crashes = crashes + 1 WHERE id = ? RETURNING id, crashes"
                with database:
                    file = database.execute(query, [note(database, Activity).file]).fetchone()
                    if file and file["crashes"] >= _MOST_CRASHES:
                        refuse_file(self._archive, database, file["id"], "it crashed the reader")
                trouble = None if file else "The reading process stopped, and will start again."
                amend(database, Activity, file=None, trouble=trouble)
        except StreamerError:
            return False
        return file is not None


def _stop(process: BaseProcess) -> None:
    process.terminate()
    process.join(_TO_STOP)
    process.kill()
    process.join()


def _work(archive: Archive, resources: Resources) -> None:
    become_child()
    retitle("reading")
    os.nice(15)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that it stops its helpers
    multiprocessing.current_process().daemon = False  # or it could have none
    warnings.filterwarnings("ignore", "A worker was restarted")  # one that loads a network grows
    from streamer.recordings.worker import Worker

    # Another app on the same folder waits here, and shows this one's work meanwhile.
    with editing(archive.home / "catalogue.sqlite"), archive.opened() as database:
        try:
            Worker(archive, database, resources).run()
        except StreamerError as error:
            amend(database, Activity, trouble=str(error))
            sys.exit(_TROUBLED)

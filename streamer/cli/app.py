"""The commands, gathered, and how their faults become messages and exit codes."""

import contextlib
import io
import logging
import os
import re
import sys
from concurrent.futures import BrokenExecutor
from itertools import filterfalse, pairwise
from pathlib import Path
from typing import Any

import typer

from streamer.cli import demo, doctor, gallery, history, review, score, search, train, watch
from streamer.cli.options import DEFAULT_WEB
from streamer.errors import InputError, StreamerError
from streamer.events.writers import printable
from streamer.processes import collect_garbage_seldom, use_one_blas_thread
from streamer.video.addresses import may_hold_secret

app = typer.Typer(
    help="Find rare events in live cameras and archives, with a few labelled clips or none.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    train.train,
    train.evaluate,
    score.score,
    search.search,
    watch.watch,
    review.review,
    watch.subscribe,
    watch.keys,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(gallery.app, name="faces")
app.add_typer(history.app, name="history")


class _ErrorFile(io.FileIO):
    """Standard error, without any of the command's arguments that may hold a password.

    What cannot be written is lost, so that a log on a full disk never stops the program.
    """

    def __init__(self, arguments: list[str]) -> None:
        super().__init__(sys.stderr.fileno(), "w", closefd=False)
        values = (re.sub(r"^--[\w-]+=", "", argument) for argument in arguments)
        secrets = filterfalse(os.path.exists, filter(may_hold_secret, values))
        # A URL that was given in place of a file is shown as a path, with its slashes merged.
        self._secrets = [os.fsencode(form) for each in secrets for form in (each, Path(each))]

    def write(self, data: Any) -> int:
        text = bytes(data)
        for secret in self._secrets:
            text = text.replace(secret, b"(an address, not shown)")
        with contextlib.suppress(OSError):
            super().write(text)
        return len(data)


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar puts its own stream there, to stay below the text.
        sys.stderr.write(f"{printable(record.getMessage())}\n")


def _with_web_address(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out."""
    return [
        f"--web={DEFAULT_WEB}"
        if argument == "--web" and not re.fullmatch(r"[^/]*:\d+", following)
        else argument
        for argument, following in pairwise([*arguments, ""])
    ]


def run() -> None:
    use_one_blas_thread()
    collect_garbage_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not crash an ASCII terminal
    if isinstance(sys.stderr, io.TextIOWrapper):
        file, encoding = _ErrorFile(sys.argv[1:]), sys.stderr.encoding
        sys.stderr = io.TextIOWrapper(file, encoding, "backslashreplace", write_through=True)
    log = logging.getLogger("streamer")
    log.addHandler(_StandardError())
    log.setLevel(logging.INFO)
    try:
        app(_with_web_address(sys.argv[1:]), prog_name="streamer")
    except StreamerError as error:
        log.error("%s", error)
        sys.exit(1 if isinstance(error, InputError) else 2)
    except BrokenExecutor:
        log.error("A worker process was killed, perhaps for want of memory; try a lower --jobs")
        sys.exit(2)
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
        os._exit(2)  # standard output may be what failed, and would fail again when flushed

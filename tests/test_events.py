import asyncio
import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import islice, pairwise

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PATIENCE, ROOT, eventually, examples, free_port, refusal, running, streamer

from streamer import StreamerError, subscribe
from streamer.events import subscriber
from streamer.events.replay import Request
from streamer.events.segments import Smoother
from streamer.events.types import Numbering, Status, Window, _Event, json_schema, timestamp
from streamer.events.writers import CsvFormat, json_line, table_line
from streamer.sinks.journal import Journal, JournalFiles
from streamer.sinks.publisher import Publisher


def window(start, label="a", source="gate"):
    return Window(
        source=source,
        task="scene",
        model="m@0",
        start=start,
        end=start + 2,
        time=timestamp(time.time()),
        label=label,
        score=1,
        scores={label: 1},
    )


def segments(labels):
    smoother = Smoother()
    found = [
        s
        for start, label in enumerate(labels)
        if label != " "
        for s in smoother.follow(window(start, label))
    ]
    return [(s.label, s.start, s.end) for s in (*found, *smoother.close("gate"))]


def test_segments_ignore_flicker_and_break_at_gaps():
    assert segments("aaabaabbaaabbbb") == [
        ("a", 0, None),
        ("a", 0, 11.5),
        ("b", 11.5, None),
        ("b", 11.5, 16),
    ]
    assert segments("aaa    ab")[1::2] == [("a", 0, 4), ("a", 7, 10)]


@given(st.text("abc", min_size=1, max_size=60))
def test_segments_begin_once_end_once_and_tile_the_footage(labels):
    found = segments(labels)
    assert [(label, start, None) for label, start, _ in found[1::2]] == found[::2]
    assert (found[0][1], found[-1][2]) == (0, len(labels) + 1)
    assert all(a[1] < a[2] == b[1] and a[0] != b[0] for a, b in pairwise(found[1::2]))


def test_the_published_schema_is_current_and_fits_the_events():
    schema = json.loads((ROOT / "docs" / "event.schema.json").read_text())
    assert schema == json.loads(json.dumps(json_schema()))
    smoother = Smoother()
    events = [window(0), *(s for n in range(3) for s in smoother.follow(window(n)))]
    for event in (
        *events,
        Status(source="gate", state="heartbeat", current=smoother.current("gate")),
    ):
        jsonschema.validate(json.loads(json_line(event)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(window(0).to_dict() | {"label": 3}, schema)


@contextmanager
def broadcasting(publisher, journal=None, pause=0.002, source="gate"):
    """Publishes numbered windows from a thread, without end."""
    stop, numbering, sent = threading.Event(), Numbering(), []

    def broadcast():
        while not stop.wait(pause):
            publisher.send(event := numbering.stamp(window(len(sent), source=source)))
            sent.append(event)
            if journal:
                journal.send(event)

    (thread := threading.Thread(target=broadcast)).start()
    try:
        yield sent
    finally:
        stop.set()
        thread.join()


def test_replay_goes_live_with_no_gap_or_repeat(tmp_path):
    endpoint = f"ipc://{tmp_path}/events"
    with (
        Publisher(endpoint) as publisher,
        closing(Journal(tmp_path / "journal", 1 << 21, publisher)) as journal,
    ):
        with broadcasting(publisher, journal, pause=0.0002) as sent:
            eventually(lambda: len(sent) > 1500)
            since = datetime.fromisoformat(sent[300].time)
            with subscribe(endpoint, source="gate", since=since, timeout=PATIENCE) as events:
                numbers = [event.seq for event in islice(events, len(sent) + 500)]
        assert (
            numbers == list(range(numbers[0], numbers[0] + len(numbers)))
            and 280 < numbers[0] <= 300
        )
    assert len(list((tmp_path / "journal").iterdir())) > 3


def test_replay_without_a_journal_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(subscriber, "_REPLY_PATIENCE", 0.1)
    with Publisher(f"ipc://{tmp_path}/events") as publisher, broadcasting(publisher):
        with (
            subscribe(publisher.endpoint, since=datetime.now(UTC)) as events,
            pytest.raises(StreamerError, match="--journal"),
        ):
            next(events)


def test_the_journal_keeps_within_its_size_and_passes_over_a_torn_line(tmp_path):
    (notes := tmp_path / "events-mine.jsonl").write_text("not the journal's")
    for _ in "first run", "second run":
        with closing(files := JournalFiles(tmp_path, 30_000)):
            for start in range(100):
                files.append(json_line(window(start)))
            files.append(b'{"kind":"win')
    assert 25_000 < sum(path.stat().st_size for path in tmp_path.glob("events-[0-9]*")) <= 30_000
    starts, page = [], files.page(Request(0))
    while page.cursor:
        starts += [json.loads(bytes(raw))["start"] for raw in page.events]
        page = files.page(Request(0, page.cursor))
    assert starts[-120:] == [*range(80, 100), *range(100)] and notes.exists()


def test_a_stalled_subscriber_is_told_what_it_missed_and_delays_nobody():
    with (
        Publisher("tcp://127.0.0.1:*") as publisher,
        subscribe(publisher.endpoint, timeout=PATIENCE) as stalled,
    ):
        eventually(publisher.new_subscriptions)
        numbering, padding = Numbering(), "x" * 400
        for start in range(60_000):
            publisher.send(numbering.stamp(window(start, padding)))
        heard = 0
        while heard < 60_000:
            if (event := next(stalled)).kind == "window":
                heard += 1
            else:
                assert (event.state, event.seq) == ("dropped", -1)
                heard += int(event.detail.split()[3])
                missed = True
            if heard % 100 == 0 or heard > 20_000:
                publisher.send(numbering.stamp(window(0)))
        assert missed


def test_the_asyncio_client_takes_several_endpoints_and_reconnects():
    async def sources(events, count):
        return {(await anext(events)).source for _ in range(count)}

    async def listen(endpoint, other):
        with subscribe(endpoint, other.endpoint, timeout=PATIENCE) as events:
            for name in "first", "second":
                with Publisher(endpoint) as publisher, broadcasting(publisher, source=name):
                    while await sources(events, 10) != {name, "other"}:
                        pass
        return "both heard"

    with Publisher("tcp://127.0.0.1:*") as other, broadcasting(other, source="other"):
        assert asyncio.run(
            asyncio.wait_for(listen(f"tcp://127.0.0.1:{free_port()}", other), PATIENCE)
        )


def test_a_silent_link_is_made_anew(monkeypatch):
    monkeypatch.setattr(subscriber, "_LONGEST_SILENCE", 0.1)
    with (
        Publisher("tcp://127.0.0.1:*") as publisher,
        subscribe(publisher.endpoint, timeout=0.7) as events,
    ):
        eventually(publisher.new_subscriptions)
        with pytest.raises(TimeoutError):
            next(events)
        assert eventually(publisher.new_subscriptions) == {b""}


def test_only_the_holder_of_a_known_key_hears_an_encrypted_publisher(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for folder in ours, theirs:
        streamer("keys", folder)
    assert (ours / "server.key_secret").stat().st_mode & 0o077 == 0
    assert "never replaced" in refusal("keys", ours)
    (theirs / "server.key").write_bytes((ours / "server.key").read_bytes())
    with Publisher("tcp://127.0.0.1:*", ours) as publisher, broadcasting(publisher):
        with subscribe(publisher.endpoint, keys=ours, timeout=PATIENCE) as events:
            assert next(events).label == "a"
        for keys in None, theirs:
            with (
                subscribe(publisher.endpoint, keys=keys, timeout=0.5) as events,
                pytest.raises(TimeoutError),
            ):
                next(events)


@pytest.mark.parametrize(
    "endpoint", ["tcp://*:5556", "tcp://0.0.0.0:5556", "tcp://[::]:5556", "tcp://eth0:5556"]
)
def test_other_addresses_need_keys_or_an_opt_out(endpoint):
    with pytest.raises(StreamerError, match="--keys"):
        Publisher(endpoint)


def test_the_manuals_plain_subscriber_works():
    (program,) = [
        code for code in examples("docs/subscribing.md", "python") if "import zmq" in code
    ]
    assert len(program.splitlines()) <= 10
    with Publisher("tcp://127.0.0.1:*") as publisher, broadcasting(publisher):
        command = [
            sys.executable,
            "-u",
            "-c",
            program.replace("tcp://127.0.0.1:5556", publisher.endpoint),
        ]
        with running(command, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline().split()[-1] == b"a"


class Forecast(_Event, kw_only=True):
    """A kind of event from a later release."""

    label: str


def test_a_subscriber_passes_over_a_kind_that_it_does_not_know(caplog):
    with (
        Publisher("tcp://127.0.0.1:*") as publisher,
        subscribe(publisher.endpoint, task="scene", timeout=PATIENCE) as events,
    ):
        eventually(publisher.new_subscriptions)
        numbering = Numbering()
        for event in window(0), Forecast(source="gate", label="rain"), window(1):
            publisher.send(numbering.stamp(event))
        assert [(event.kind, event.seq) for event in islice(events, 2)] == [
            ("window", 0),
            ("window", 1),
        ]
    assert not caplog.text


def test_a_new_kind_needs_no_change_to_the_formats_or_the_filter():
    event = Forecast(source="gate", label="rain")
    assert table_line(event).split() == [b"gate", b"forecast", b"rain"]
    assert CsvFormat(["rain"])(event).startswith(b"gate,,,,rain,,forecast,")
    assert event.concerns("scene") and not window(0).concerns("face")


@pytest.mark.parametrize("what", ["file", "folder", "content"])
def test_a_journal_that_was_deleted_goes_on(tmp_path, caplog, what):
    with closing(files := JournalFiles(folder := tmp_path / "journal", 1 << 20)):
        files.append(json_line(window(0)))
        (file,) = folder.iterdir()
        {
            "file": file.unlink,
            "folder": lambda: shutil.rmtree(folder),
            "content": lambda: file.write_text(""),
        }[what]()
        files.append(json_line(window(1)))
        assert [json.loads(bytes(raw))["start"] for raw in files.page(Request(0)).events] == [1]
        with pytest.raises(StreamerError, match="another watch"):
            JournalFiles(folder, 1 << 20)
    assert ("were removed" in caplog.text) == (what != "content")

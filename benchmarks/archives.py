"""`score` at scale, and `search`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    CACHE,
    DATA,
    STREAMER,
    best_time,
    header,
    index,
    model,
    percent,
    row,
    run,
    street,
)
from streamer.datasets.items import Item
from streamer.datasets.reading import item_footage
from streamer.search.store import CODE_LENGTH, WINDOW_RECORD, open_store
from streamer.video.hops import Hop, View


def _score(path, *options):
    """Seconds, and the peak megabytes of the largest process."""
    cost = run(*STREAMER, "score", path, "-m", model("ucf101-9"), *options)
    return cost.wall, cost.megabytes


def cores():
    """Seconds on the clock with one process and with two, and peak megabytes with one."""
    (short := CACHE / "thousand").mkdir(exist_ok=True)
    for number, clip in enumerate((index("ucf101-9") * 3)[:1000]):
        if not (link := short / f"{number}.mp4").exists():
            link.symlink_to(clip["path"])
    header("Input", "One core", "Two cores", "Faster by", "MB")
    for name, path in (
        ("3 min", street("640x360", 180)),
        ("30 min", street("640x360", 1800)),
        ("1,000 clips", short),
    ):
        (one, memory), (two, _) = _score(path, "-j", 1), _score(path, "-j", 2)
        row(name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}×", f"{memory:.0f}")
    row(
        "30 min, `--every 60s`",
        f"{_score(street('640x360', 1800), '-j', 1, '--every', '60s')[0]:.1f}",
        "–",
        "–",
        "–",
    )


def searching():
    """Seconds for a search, beside the one matrix product over the same codes in memory."""
    clip, fresh = street("640x360", 2), DATA / "camera-videos" / "asl-thanks.mkv"
    header("Windows", "Files", "Top", "The product", "The search", "The command", "…for a new clip")
    for files, length, top in (
        (28, 3600, 10),
        (280, 3600, 10),
        (250_000, 4, 10),
        (12, 86_400, 10_000),
    ):
        with tempfile.TemporaryDirectory() as name:
            run(*STREAMER, "score", clip, "--index", folder := Path(name))
            with open_store(folder) as store:
                for number in range(files):
                    records = _random_moments(length, seed=number)
                    store.put(folder / str(number), "", None, records.tobytes())
                scan = best_time(partial(store.search, records[:2], top))
            codes = np.ones((files * length, CODE_LENGTH), np.float32)
            product = best_time(partial(np.dot, codes, codes[0]))
            command = *STREAMER, "search", folder, "--top", top, "--like"
            waits = (best_time(partial(run, *command, example)) for example in (clip, fresh))
            row(
                f"{len(codes):,}",
                f"{files:,}",
                f"{top:,}",
                *(f"{each:.3f}" for each in (product, scan, *waits)),
            )


def _random_moments(count, seed):
    records = np.zeros(count, WINDOW_RECORD)
    records["start"], records["end"], records["length"] = (
        np.arange(count),
        np.arange(count) + 2,
        800,
    )
    records["code"] = np.random.default_rng(seed).integers(-127, 127, (count, CODE_LENGTH))
    return records


def _resnet_features(clips):
    import msgspec

    from streamer.deep.building import build_network
    from streamer.tasks.recipes import load_recipe

    spec = msgspec.structs.replace(
        load_recipe("deepkspd").network, backbone="timm/resnet18.a1_in1k", features=2
    )
    runner = build_network(spec).runner()
    view = View(224, 224, "rgb", 1)
    for clip in clips:
        hops = (
            hop
            for hop in item_footage(Item(clip["path"], "", ""), {1.0: {view}})
            if isinstance(hop, Hop)
        )
        yield runner(np.concatenate([hop.slab(view).frames for hop in hops])[:4])["mean"].mean(
            axis=0
        )


def precision():
    """Precision at 5 on ucf101-9, in percent: each clip is a query, with its own group left out."""
    clips = index("ucf101-9")
    by_path = {clip["path"].resolve(): clip for clip in clips}

    def share_right(rankings):
        others = (
            [c for c in found if c["group"] != clip["group"]][:5]
            for clip, found in zip(clips, rankings, strict=True)
        )
        return percent(
            np.mean(
                [
                    c["label"] == clip["label"]
                    for clip, five in zip(clips, others, strict=True)
                    for c in five
                ]
            )
        )

    header("Codes", "Precision")
    for recipe in "fast", "accurate":
        with tempfile.TemporaryDirectory() as name:
            run(*STREAMER, "score", DATA / "ucf101-9", "--index", name, "--recipe", recipe)
            with open_store(Path(name)) as store:
                matches = (store.search(store.windows_of(clip["path"]), 12) for clip in clips)
                row(
                    f"An index with `{recipe}`",
                    share_right([by_path[m.path] for m in each] for each in matches),
                )
    features = np.array(list(_resnet_features(clips)))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    row(
        "ResNet-18, mean of 4 frames",
        share_right([clips[n] for n in order] for order in np.argsort(-features @ features.T)),
    )


PARTS = [cores, searching, precision]

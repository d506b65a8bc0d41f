"""Training a model again with lessons, and testing it against the one that it would replace.

The old model has seen most of the clips, so it cannot be tested on them. For those, a stand-in is
fitted in each fold from what the old model was given, less that fold. Clips that the old model has
never seen are put to the old model itself.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamer.alerts.thresholds import learn_thresholds
from streamer.analysis.labeller import Labeller
from streamer.datasets.items import Item
from streamer.datasets.splits import Split, held_out_splits, spread_over_folds
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.labels import UNKNOWN, label_key
from streamer.learn.report import Report, Verdict
from streamer.tasks.model import Model
from streamer.tasks.task import Study, Task
from streamer.training.comparison import Answers, Comparison, Example
from streamer.training.fitting import fit_each, pooled
from streamer.training.scope import Scope
from streamer.video.hops import Crop

log = logging.getLogger(__name__)


class Retrained(NamedTuple):
    model: Model
    comparison: Comparison | None


def retrain(
    task: Task[Any, Any], now: list[Example], old: Model | None, before: list[Example], job: Job
) -> Retrained:
    """Learn from the examples of `now`. `before` is what the old model was given, as far as known."""
    # A tuned network has seen the user's clips, and ordinary footage may last for weeks.
    tests_own = not (task.labeller_type.ordinary_class or (old and old.labeller.is_tuned))
    given = list(dict.fromkeys(now + before))
    scope = Scope.of([each.item for each in given], job) if task.can_learn_places else Scope({})
    arranged = _arranged(given, scope, task, tests_own)
    with closing(task.study(list(dict.fromkeys(arranged.values())), job)) as study:
        numbers = {item: number for number, item in enumerate(study.items)}
        current, earlier = (
            {numbers[arranged[each]]: each for each in some if arranged[each] in numbers}
            for some in (now, before)
        )
        taught = [number for number in current if not study.items[number].is_test]
        _require_classes(study, taught, [each.item for each in now], task.least_classes)
        splits = _splits(study, current, task.least_classes, tests_own)
        seen = _perhaps_seen(study, earlier)
        stand_ins = _stand_ins(study, splits, earlier, seen, task.least_classes)
        lessons = {number for number, each in (earlier | current).items() if each.is_lesson}

        def use(labeller: Labeller, split: Split) -> Any:
            labeller = labeller.accepting([study.items[n] for n in split.train if n in lessons])
            return study.judge(labeller, split.test) if split.test else labeller

        labeller, *folds = fit_each(study, [Split(taught, []), *splits, *stand_ins], use)
        _check_learned(study, labeller, [number for number in taught if number in lessons])
    model = Model(labeller, crop=old.crop if old else _only_crop(study, taught))
    if verdicts := pooled(folds[: len(splits)]):
        model.held_out = replace(
            Report.of(verdicts),
            covers=scope.covers(study.items, splits),
            advice=scope.advice([study.items[number] for number in current]),
        )
        model.thresholds = learn_thresholds(verdicts, labeller.recipe.hop)
    if labeller.ordinary_class:  # levels keep their meaning, and false alarms are no fair sample
        model.thresholds = old.thresholds if old else {}
    if not old:
        return Retrained(model, None)
    tested = [number for split in splits for number in split.test]
    unseen = [study.items[number] for number in tested if number not in seen]
    olds = pooled(folds[len(splits) :]) + (task.test(old.labeller, unseen, job) if unseen else [])
    examples = [current[number]._replace(item=study.items[number]) for number in tested]
    answers = _answers(examples, olds, verdicts, before, _renamed(before, now))
    doubt = _doubt(old, [each.item for each in earlier.values()], verdicts, tests_own)
    return Retrained(model, Comparison.of(answers, doubt))


def _arranged(
    examples: list[Example], scope: Scope, task: Task[Any, Any], tests_own: bool
) -> dict[Example, Item]:
    """Group the user's clips as `train` would, and spread the lessons over any folds of theirs."""
    own = [each for each in examples if not each.is_lesson]
    lessons = [each for each in examples if each.is_lesson]
    items = [each.item for each in lessons]
    folds = sorted({each.item.fold for each in own if each.item.fold})
    if items and len(folds) > 1 and tests_own:
        numbers = spread_over_folds(items, len(folds))
        items = [item._replace(fold=folds[n]) for item, n in zip(items, numbers, strict=True)]
    clips = scope.grouped([each.item for each in own])
    # A lesson that was cut from one of the user's clips has that file for its group, and goes with it.
    files = {str(clip.path): clip for clip in clips}
    for place, item in enumerate(items):
        if clip := files.get(item.group):
            items[place] = item._replace(group=clip.group, fold=clip.fold, is_test=clip.is_test)
    items = task.examples(clips + items)
    return dict(zip(own + lessons, items, strict=True))


def _require_classes(study: Study[Any], taught: list[int], given: list[Item], least: int) -> None:
    classes = {study.items[number].label for number in taught} - {UNKNOWN}
    if lost := sorted({item.label for item in given if not item.is_test} - classes - {UNKNOWN}):
        raise StreamerError(f"No clip of {', '.join(lost)} can be read")
    if len(classes) < least:
        raise StreamerError(f"Clips of at least {least} classes are needed")


def _splits(
    study: Study[Any], current: dict[int, Example], least: int, tests_own: bool
) -> list[Split]:
    """Hold out as `train` does, or only lessons where the user's own clips cannot be tests."""
    if tests_own or any(study.items[number].is_test for number in current):
        numbers = list(current)
        found = held_out_splits([study.items[number] for number in numbers], least)
        return [Split(*([numbers[n] for n in side] for side in split)) for split in found]
    if not (lessons := [number for number, each in current.items() if each.is_lesson]):
        return []
    folds = dict(zip(lessons, spread_over_folds([study.items[n] for n in lessons]), strict=True))
    splits = (
        Split([n for n in current if folds.get(n) != fold], [n for n in folds if folds[n] == fold])
        for fold in sorted(set(folds.values()))
    )
    return [each for each in splits if _can_learn(study, each.train, least)]


def _can_learn(study: Study[Any], numbers: Sequence[int], least: int) -> bool:
    return len({study.items[number].label for number in numbers} - {UNKNOWN}) >= least


def _perhaps_seen(study: Study[Any], earlier: dict[int, Example]) -> set[int]:
    groups = {study.items[number].group for number in earlier}
    return {n for n, item in enumerate(study.items) if item.group in groups and not item.is_test}


def _stand_ins(
    study: Study[Any], splits: list[Split], earlier: dict[int, Example], seen: set[int], least: int
) -> list[Split]:
    found = []
    for train, test in splits:
        kept, held = set(train), {study.items[number].group for number in test}
        known = [
            n for n in sorted(seen & {*earlier}) if n in kept or study.items[n].group not in held
        ]
        if not seen.isdisjoint(test) and _can_learn(study, known, least):
            found.append(Split(known, [number for number in test if number in seen]))
    return found


def _check_learned(study: Study[Any], labeller: Labeller, lessons: list[int]) -> None:
    """Say so if a lesson did not take, as when others contradict it."""
    meant = [n for n in lessons if labeller.ordinary_class in {None, study.items[n].label}]
    verdicts = study.judge(labeller, meant) if meant else []
    if missed := sum(_answer(each, is_lesson=True) != each.label for each in verdicts):
        message = (
            "It still gets %d of its %d lessons wrong. Check their labels, or add more like them."
        )
        log.warning(message, missed, len(meant))


def _only_crop(study: Study[Any], taught: list[int]) -> Crop | None:
    crops = {study.items[number].crop for number in taught}
    return crops.pop() if len(crops) == 1 else None


def _renamed(before: list[Example], now: list[Example]) -> dict[str, str]:
    """Find the classes that are gone, and whose clips all have one other name now."""
    labels, became = {each.id: each.item.label for each in now}, defaultdict(set)
    for each in before:
        if each.id in labels:
            became[each.item.label].add(labels[each.id])
    kept = set(labels.values())
    return {old: new.pop() for old, new in became.items() if len(new) == 1 and old not in kept}


def _answers(
    examples: list[Example],
    olds: list[Verdict],
    news: list[Verdict],
    before: list[Example],
    renamed: dict[str, str],
) -> list[Answers]:
    """Pair the verdicts on each example. One that could not be read has none, and is left out."""
    waiting: defaultdict[object, tuple[list[Verdict], ...]] = defaultdict(lambda: ([], []))
    for side, verdicts in enumerate([olds, news]):
        for verdict in verdicts:
            waiting[verdict.place, verdict.label][side].append(verdict)
    earlier = {(each.id, renamed.get(each.item.label, each.item.label)) for each in before}
    found = []
    for each in examples:
        item = each.item
        if all(both := waiting[(str(item.path), item.start, item.end), item.label]):
            old, new = (_answer(verdicts.pop(0), each.is_lesson) for verdicts in both)
            is_added = (each.id, item.label) not in earlier
            found.append(Answers(each.id, item.label, renamed.get(old, old), new, is_added))
    return found


def _answer(verdict: Verdict, is_lesson: bool) -> str:
    """Say what a user would see. Their own clips are `unknown` only because their view is held out."""
    if verdict.levels is not None:
        return verdict.classes[int(verdict.levels.max(initial=0) > 1)]
    return verdict.named if is_lesson or verdict.label == UNKNOWN else verdict.top


def _doubt(old: Model, earlier: list[Item], verdicts: list[Verdict], tests_own: bool) -> str | None:
    ordinary, described = old.labeller.ordinary_class, list(old.labeller.descriptions)
    known = {label_key(item.label) for item in earlier}
    if earlier or not old.held_out:  # a model with figures once had clips as well as words
        known |= set(map(label_key, described))
    if not known.issuperset(map(label_key, [ordinary] if ordinary else old.classes)):
        return (
            "Not all that the model in use learned from is here, so the new one may have "
            "forgotten things that these clips do not show."
        )
    tested = {verdict.label for verdict in verdicts}
    if untested := [
        name for name in (old.classes if ordinary else described) if name not in tested
    ]:
        return (
            f"No clip of {' or '.join(untested)} was among the tests, so nothing shows that it "
            "still finds that. Teach a true example to have it tested."
        )
    if not (tests_own or ordinary or any(item.is_test for item in earlier)):
        return (
            "Its fine-tuned network has seen your own clips, so only the lessons could test it. "
            "They do not show what it may have lost."
        )
    return None

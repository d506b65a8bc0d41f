"""The mistakes and the advice of `evaluate`, in JSON and in its page."""

import json
import re

import numpy as np
import pytest
from browsing import fits_a_phone
from support import streamer

from streamer.learn.mistakes import advice_on, mistakes_of
from streamer.learn.report import Report, Verdict
from streamer.training.validation import Evaluation
from streamer.web.report import write_report

CLASSES = ["a", "b", "c"]


def verdicts(count, label, top, is_known=True, group=None, score=0.6):
    scores = np.where(np.array([CLASSES]) == top, score, (1 - score) / 2)
    names = (f"{label}-{top}-{is_known}-{number}.mp4" for number in range(count))
    known = np.array([is_known])
    return [
        Verdict(label, group or name, CLASSES, scores, known, (name, 0, np.inf)) for name in names
    ]


def page_of(found, folder):
    write_report(path := folder / "report.html", "", Evaluation(Report.of(found), found), True)
    return path.read_text()


def advice(found):
    return " ".join(advice_on(Report.of(found), found))


RIGHT = [each for label in CLASSES for each in verdicts(30, label, label)]


def test_every_mistake_is_named(tmp_path):
    wrong = verdicts(60, "a", "b") + verdicts(8, "unknown", "c")
    text = page_of(RIGHT + wrong, tmp_path)
    assert "68 of 158 items" in text and all(each.place[0] in text for each in wrong)
    assert [each.path for each in mistakes_of(RIGHT + wrong)] == [each.place[0] for each in wrong]


def test_a_clip_called_unknown_throughout_is_a_mistake(tmp_path):
    assert "There were none" in page_of(RIGHT, tmp_path)
    text = page_of(verdicts(9, "a", "a", is_known=False), tmp_path)
    assert "There were none" not in text and "9 had none" in text and "--tolerance" in text


@pytest.mark.parametrize("seed", range(3))
def test_the_channels_together_give_the_headline(tmp_path, seed):
    rng, found = np.random.default_rng(seed), []
    for number in range(30):
        telling, noise = 4 * np.eye(3)[number % 3], rng.normal(0, 1, 3)
        odds = np.exp(telling + noise + [4, 0, 0])  # it leans to one class, as on a new camera
        scores, shares = (odds / odds.sum())[None], {"telling": telling, "noise": noise}
        known = np.array([True])
        found.append(Verdict(CLASSES[number % 3], "", CLASSES, scores, known, shares=shares))
    text = page_of(found, tmp_path)
    figure = {name: re.search(rf"<th>{name}<td>([\d.]+)%", text)[1] for name in shares}
    assert f"All together<td>{Report.of(found).accuracy:.1%}" in text
    assert float(figure["noise"]) < 60


def test_advice_follows_from_the_mistakes():
    assert advice(RIGHT) == advice(RIGHT + verdicts(1, "a", "b")) == ""
    assert "a is taken for b 9 times" in advice(RIGHT + verdicts(9, "a", "b"))
    assert "for each other" in advice(RIGHT + verdicts(5, "a", "b") + verdicts(4, "b", "a"))
    assert "group of 6 items: yard" in advice(RIGHT + verdicts(6, "c", "a", group="yard"))
    assert "sure of 1 of" in advice(RIGHT + verdicts(1, "c", "a", score=0.99))
    assert "Always saying a" in advice(verdicts(9, "a", "a") + verdicts(5, "b", "a"))
    assert "proves little: c" in advice(RIGHT[:62])
    misread = advice(RIGHT + verdicts(9, "a", "b", is_known=False))
    assert "9 of the 99 items were called unknown" in misread and "--tolerance" not in misread


def test_the_command_lists_the_same_mistakes_in_both_forms(page, clips, model_file, tmp_path):
    rows = [
        f"{path},{'rain' if path.match('snow/3.mp4') else path.parent.name}"
        for path in clips.glob("*/3.mp4")
    ]
    (data := tmp_path / "data.csv").write_text("\n".join(["path,label", *rows]))
    options = "--model", model_file, "--json", "--report", (report := tmp_path / "report.html")
    (mistake,) = json.loads(streamer("evaluate", data, *options, "-j", 1).stdout)["mistakes"]
    assert mistake["path"] == str(clips / "snow" / "3.mp4")
    assert (mistake["label"], mistake["answer"], mistake["end"]) == ("rain", "snow", None)
    page.goto(report.as_uri())
    assert "snow/3.mp4" in page.inner_text("table.list") and fits_a_phone(page)
    assert page.inner_text(".total td") == page.inner_text(".figures b")

"""Label files and folders of classes, as people really make them."""

import math
import os

import pytest
from support import refusal, shared

from streamer import StreamerError
from streamer.cli import footage
from streamer.datasets.items import load_items
from streamer.labels import clean_label
from streamer.tables import parse_seconds
from streamer.video.crops import parse_crop
from streamer.video.folders import media_files


@pytest.fixture
def loaded(tmp_path):
    def load(text, **options):
        (path := tmp_path / "labels.csv").write_text(text)
        return load_items(path, **options)

    return load


@pytest.fixture
def classes(tmp_path):
    for name in "heavy", "light":
        (tmp_path / "data" / name).mkdir(parents=True)
        (tmp_path / "data" / name / f"{name}.mp4").touch()
    return tmp_path / "data"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffPath;LABEL;Start\r\n\r\na b\\1.mp4;heavy;1,5\r\n;;\r\n2.mp4;Heavy ;00:01:00\r\n",
        'My clips, 2027\n\nlabel\tnotes\tpath\tstart\nheavy\tx\t"a b/1.mp4"\t1.5\nheavy\t\t2.mp4\t1m\n',
        "sep=,\npath, label, start,,\na b/1.mp4, heavy, 0:01.5,,\n2.mp4, heavy, 60 s\n",
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text, newline="")
    assert [(item.path, item.label, item.start) for item in load_items(path)] == [
        (tmp_path / "a b" / "1.mp4", "heavy", 1.5),
        (tmp_path / "2.mp4", "heavy", 60),
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("path,notes\na.mp4,x", "no header row"),
        ("file,class,category\na.mp4,x,y", "`class` and `category`, could be the `label`"),
        ("path,label,start,Start\na.mp4,x,1,2", "two columns"),
        ("path,filename,label\n.,labels.csv,x", "line 2: the folder and the file"),
        ("path,label,crop\na.mp4,x,10 10 200 100", "line 2: a crop is X,Y,W,H, as fractions"),
        ("path,label\na.mp4,x\x1by", "line 2: .*control character"),
        ("path,label\n", "no rows below it"),
        ("path,label\na.mp4,", "line 2: `label` is empty"),
        ("path,label,start\na.mp4,x,1,5", "line 2: more cells"),
        ("path,label,start,end\na.mp4,x,5,3", "not after"),
        ("path,label,split\na.mp4,x,maybe", "train or test"),
        ("path,label,fold\na.mp4,x,1\nb.mp4,x,", "line 3: `fold` is empty"),
    ],
)
def test_an_unclear_csv_is_refused_with_the_cause(tmp_path, text, message):
    (path := tmp_path / "labels.csv").write_text(text)
    with pytest.raises(StreamerError, match=message):
        load_items(path)


@pytest.mark.parametrize("text", ["1,500", "soon", "-3", "1:75", "nan", ""])
def test_an_unclear_time_is_refused(text):
    with pytest.raises(ValueError, match=repr(text)):
        parse_seconds(text)


@pytest.mark.parametrize(
    "columns, cells",
    [
        ("start_time,end_time", "90,120"),
        ("Start (s),Stop (s)", "90,1.2E+02"),
        ("startTime,endTime", "1:30,2:00"),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", "00:01:30.000,00:02:00.000"),
        ("from,to", "90,120"),
        ("t_start,t_end", "90,120"),
        ("start_ms,end_ms", "90000,120000"),
        ("start (min),end in minutes", "1.5,2"),
        ("start,duration", "90,30"),
        ("onset,duration_ms", "90,30000"),
        ("start,end,duration,start_frame,end_frame", "90,120,3600,2250,3000"),
    ],
)
def test_a_stretch_is_read_under_its_usual_names(loaded, columns, cells):
    (item,) = loaded(f"path,label,{columns}\na.mp4,x,{cells}")
    assert (item.start, item.end) == (90, 120)


@pytest.mark.parametrize(
    "header",
    [
        "file,class,group_id,kfold,subset",
        "File Name,Category,Group Name,Fold ID,Data Split",
        "video_path,class_name,groups,cv_fold,usage",
    ],
)
def test_every_other_column_is_read_under_its_usual_names(loaded, header):
    row = "\na.mp4,x,monday,3,test"
    assert loaded(header + row) == loaded("path,label,group,fold,split" + row)


@pytest.mark.parametrize(
    "name",
    """start_frame endframe frame frame_number duration length offset timestamp time_ms t1
    fight_start bbox xmin crop_x is_test exclude""".split(),
)
def test_a_column_that_could_change_the_meaning_is_refused_by_name(loaded, name):
    with pytest.raises(StreamerError, match=f"the column `{name}` could change"):
        loaded(f"path,label,{name}\na.mp4,x,1")


def test_a_column_of_train_and_test_is_the_split_under_any_name(loaded):
    items = loaded("path,label,role\na.mp4,x,Train\nb.mp4,x,test")
    assert [item.is_test for item in items] == [False, True]


def test_a_number_names_one_group_and_fold_however_it_was_saved(loaded):
    items = loaded("path,label,group,fold\na.mp4,x,7,1\nb.mp4,x,7.0,1.0")
    assert {(item.group, item.fold) for item in items} == {("7", "1")}


def test_harmless_columns_are_named_and_passed_over(loaded, caplog):
    extras = "series,pan,tilt,category,frame_rate,time_of_day,width,status"
    with caplog.at_level("INFO", "streamer"):
        items = loaded(f"path,label,{extras},end_frame\na.mp4,x,1,0,-90,y,25,night,640,valid,")
    assert items == loaded("path,label\na.mp4,x")
    assert caplog.messages[0].endswith(extras.replace(",", ", "))


@pytest.mark.parametrize(
    "text", ["0.1,0.2,0.5,0.8", "0.1 0.2 0.5 0.8", "[.1, .2, .5, .8]", "0,1; 0,2; 0,5; 0,8"]
)
def test_a_crop_is_read_however_it_is_separated(loaded, text):
    items = loaded(f'path,label,crop\na.mp4,x,"{text}"\nb.mp4,x,')
    assert [item.crop for item in items] == [(0.1, 0.2, 0.5, 0.8), None]


@pytest.mark.parametrize("text", ["", "0,0,1", "0,0,0,1", "0.6,0,0.5,1", "-.1,0,1,1", "nan,0,1,1"])
def test_a_crop_that_is_no_part_of_the_picture_is_refused(text):
    with pytest.raises(ValueError, match="X,Y,W,H"):
        parse_crop(text)


def test_untrimmed_footage_outside_the_events_is_background(loaded, tmp_path):
    footage.write_clip(tmp_path / "a.mp4", [("rain", 6)], seed=0)
    rows = """path,label,start,end,group,fold,split,crop
        a.mp4,fall,2,3,g,1,test,0 0 .5 1
        a.mp4,trip,1,2.5,g,1,test,0 0 .5 1
        a.mp4,fall,4,5.9,h,2,train,.5 0 .5 1
        b.mp4,Background,,,i,3,train,
        gone.mp4,fall,1,2,j,3,train,"""
    items = loaded(rows, untrimmed=True)
    assert [(i.path.name, *i[2:]) for i in items if i.label == "background"] == [
        ("a.mp4", "g", 0, 1, "1", True, (0, 0, 0.5, 1)),
        ("a.mp4", "g", 3, math.inf, "1", True, (0, 0, 0.5, 1)),
        ("a.mp4", "h", 0, 4, "2", False, (0.5, 0, 0.5, 1)),
        ("b.mp4", "i", 0, math.inf, "3", False, None),
    ]
    events = [item for item in loaded(rows) if item.label != "Background"]
    assert [item for item in items if item.label != "background"] == events
    with pytest.raises(StreamerError, match="differ in group, fold or split"):
        loaded("path,label,start,end,fold\na.mp4,x,1,2,1\na.mp4,x,3,4,2", untrimmed=True)


def test_the_public_label_files_load():
    assert len(load_items(shared("pointing04") / "index.csv")) == 2790
    items = load_items(shared("ucsd-ped2") / "events.csv", untrimmed=True)
    calm = [(item.path.stem, item.start, item.end) for item in items if item.label == "background"]
    assert calm[:3] == [("01", 0, 6), ("02", 0, 9.4), ("04", 0, 3)]


@pytest.mark.parametrize(
    "link, target", [("light/loop", ".."), ("light/loop", "../.."), ("all", "."), ("light/a", "a")]
)
def test_a_link_that_loops_changes_nothing(classes, link, target):
    before = load_items(classes), media_files(classes / "light")
    (classes / link).symlink_to(target)
    assert (load_items(classes), media_files(classes / "light")) == before


@pytest.mark.parametrize(
    "link, target",
    [("light/more", "../heavy"), ("latest", "heavy"), ("light/b.mp4", "../heavy/heavy.mp4")],
)
def test_a_link_into_another_class_is_refused(classes, link, target):
    (classes / link).symlink_to(target)
    with pytest.raises(StreamerError, match=f"{link}.* one file in two classes"):
        load_items(classes)


def test_a_name_that_is_not_utf8_is_refused(classes, tmp_path):
    name = os.fsdecode(b"caf\xe9")
    with pytest.raises(StreamerError, match="not UTF-8"):
        clean_label(name)
    assert clean_label(" cafe\u0301  bar") == "caf\xe9 bar"
    try:
        (classes / "light").rename(classes / name)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert "not UTF-8" in refusal("train", classes, "-o", tmp_path / "m.model")

"""The times and columns of skeleton sequences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.errors import InputError
from streamer.video.skeletons import read_skeleton

SECONDS = np.arange(61) / 30


def take(folder, name, times):
    """Two seconds of one joint whose x is the true time."""
    rows = [f"{n},{time:.9f},{n / 30},1,2" for n, time in enumerate(times)]
    (path := folder / "take.csv").write_text("\n".join([f"Frame No.,{name},x,y,z", *rows]))
    return path


@pytest.mark.parametrize(
    "name, per_second",
    [
        ("timestamp", 1),
        ("Time (s)", 1),
        ("timestamp_ms", 1e3),
        ("milliseconds", 1e3),
        ("Time [µs]", 1e6),
        ("timestampNs", 1e9),
    ],
)
def test_times_are_read_in_the_unit_that_the_header_states(tmp_path, name, per_second):
    joints = read_skeleton(take(tmp_path, name, (1000 + SECONDS) * per_second), rate=15)
    assert_allclose(joints[:, 0, 0], SECONDS[::2], atol=1e-6)


@pytest.mark.parametrize("per_second", [30, 1e3, 1e6, 1e9, 1 / 3600])
def test_times_in_an_unstated_unit_are_refused(tmp_path, per_second):
    with pytest.raises(InputError, match=r"`timestamp` .* may not be in seconds; .*time_ms"):
        read_skeleton(take(tmp_path, "timestamp", SECONDS * per_second), rate=15)


def test_no_movement_is_invented_across_a_long_pause(tmp_path):
    with pytest.raises(InputError, match="line 33: `time` jumps by 2000"):
        read_skeleton(take(tmp_path, "time", SECONDS + 2000 * (SECONDS > 1)), rate=15)


def test_a_row_of_units_under_the_names_is_read(tmp_path):
    (path := tmp_path / "take.csv").write_text("time,x,y,z\nms,m,m,m\n0,1,2,5\n2000,3,2,1")
    assert_allclose(read_skeleton(path, rate=1)[:, 0], [[1, 2, 5], [2, 2, 3], [3, 2, 1]])


def test_a_column_of_badly_written_numbers_is_not_passed_over(tmp_path):
    (path := tmp_path / "take.csv").write_text("1,2,(3),4,5,(6),7,8,(9)\n" * 2)
    with pytest.raises(InputError, match=r"line 1: '\(3\)' is not a number"):
        read_skeleton(path, rate=1)

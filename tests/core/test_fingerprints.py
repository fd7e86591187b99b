"""What an output's fingerprint leaves out."""

import pytest

from orstrum.core.detectors.fingerprints import output_fingerprint


@pytest.mark.parametrize(
    "form",
    [
        *("main.c:{n}:5", "Main.java:[{n},5]", "main.cs({n},5)", "in 0.{n}s", "at 10:0{n}"),
        *("{n} | x = 1", "(7{n}) panicked", "Line {n}", "line {n}", "pid {n}", "PID: {n}"),
        *("Process {n}", "process {n}", "Seed {n}", "seed: {n}", "duration_ms: {n}"),
        *("0x7fff0000000{n}", "a0000000000{n}", "f000000{n}-0000-0000-0000-000000000000"),
        *("Order@c0ffe{n}", "/tmp/TestAdds00000{n}", "2027-01-02T10:00:0{n}", "/tmp/tmpx{n}"),
        *("/pytest-{n}/a", "/var/folders/x{n}", "(node:{n})"),
        *("sh: 2343{n} Segmentation fault", "sh: 2343{n} Aborted", "==2498{n}==ERROR"),
        *("<Mock id='14050948450651{n}'>", "datetime.datetime(2027, 1, 4, 11, 5, {n}, 4{n})"),
        "/home/u/.npm/_logs/2027-01-04T11_35_1{n}_19{n}Z-debug-0.log",
    ],
)
def test_a_figure_that_changes_from_run_to_run_is_left_out(form):
    assert output_fingerprint(form.format(n=1)) == output_fingerprint(form.format(n=2))


@pytest.mark.parametrize("form", ["{n} failed in 0.1s", "datetime.datetime(2027, 1, 4, {n}, 0)"])
def test_a_count_or_a_value_shows_progress_and_is_kept(form):
    assert output_fingerprint(form.format(n=1)) != output_fingerprint(form.format(n=2))

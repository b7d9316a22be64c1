import pytest

from opclock import InputError


def test_forward_and_backward_are_phases_of_one_step(read, sample):
    report = read(sample("nnabla.csv"))
    assert report.totals("phase") == {"backward": 2_906_325, "forward": 1_828_125}
    layer = report.rows("scope")["first/affine"]
    assert (layer["forward_ns"], layer["backward_ns"]) == (1_250_000, 2_125_000)
    assert report.totals()["ReLU_2 [backward]"] == 75
    assert report.run.summary()["steps"] == 1
    assert not report.notes


@pytest.mark.parametrize(("unit", "nanoseconds"), [("u", 4_625), ("n", 4)])
def test_time_scale(read, sample, unit, nanoseconds):
    text = sample("nnabla.csv").replace("time scale,m", f"time scale,{unit}")
    assert read(text).totals("type")["Affine"] == nanoseconds


def test_no_unit_is_guessed(read, sample):
    with pytest.raises(InputError, match=r"line 6: the times have no unit\. Keep the line"):
        read(sample("nnabla.csv").replace("time scale,m\n", ""))


def test_a_gpu_time_is_neither_host_nor_kernel_time(read, sample):
    row = read(sample("nnabla.csv").replace("name,cpu", "name,cudnn")).rows("type")["Affine"]
    assert (row["device"], row["host_ns"], row["device_ns"]) == ("GPU:0", None, None)
    assert row["total_ns"] == 4_625_000

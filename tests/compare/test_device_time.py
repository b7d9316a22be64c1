import pytest

from built import Built, by_name
from opclock.model.errors import QueryError
from opclock.model.events import Kind


def on_gpu(host, kernel, device="GPU:0"):
    built = Built()
    for number in range(6):
        start = number * (host + 1000)
        built.step(number, start, start + host + 1000)
        built.op("mm", start, start + 100)
        built.event("launch", start + 1, start + 9, Kind.LAUNCH, correlation=number)
        if kernel:
            work = start + 10, start + 10 + kernel
            built.event("gemm", *work, Kind.KERNEL, "stream", device, correlation=number)
        built.op("decode", start + 1000, start + 1000 + host)
    return built.run()


def test_slower_kernels_show_behind_a_faster_host():
    base, new = on_gpu(9000, 400), on_gpu(4000, 500)
    assert base.compare(new)["step"]["change_share"] == -0.5
    result = base.compare(new, device_time=True, fail_above="5%")
    assert (result["step_is"], result["step"]["change_share"]) == ("device", 0.25)
    assert [(row["name"], row["base_ns"], row["new_ns"]) for row in result["rows"]] == [
        ("mm", 400, 500)
    ]
    assert result["gate"]["message"].startswith("Failed: the device time")


def test_a_run_without_kernels_has_no_device_time():
    with pytest.raises(QueryError, match="has no kernels"):
        on_gpu(9000, 400).compare(on_gpu(9000, 0), device_time=True)


@pytest.mark.parametrize(("device", "status"), [("GPU:3", "kept"), ("TPU:0", "moved")])
def test_another_index_of_the_same_device_is_no_move(device, status):
    rows = on_gpu(9000, 400).compare(on_gpu(9000, 400, device))["rows"]
    assert by_name(rows)["mm"]["status"] == status

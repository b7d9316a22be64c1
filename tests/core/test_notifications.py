import gzip

import pytest

import opclock
from built import by_name, codes
from offload_files import CALL, EPOCH_NS, HEADER, pair, write_device, write_host
from opclock.model.events import Flag, Kind
from opclock.store.loading import load_paths


def kernels(folder):
    events = load_paths([str(folder)]).events
    rows = events.kind == Kind.KERNEL
    estimated = events.flagged(Flag.ESTIMATED_START)[rows].tolist()
    return sorted(
        zip(events.start[rows].tolist(), events.duration[rows].tolist(), estimated, strict=True)
    )


def sync(cycle, microseconds):
    return f"# sync: {cycle} {EPOCH_NS + microseconds * 1000}\n"


def test_without_sync_points_the_position_is_an_estimate_inside_the_call(tmp_path):
    write_host(tmp_path)
    write_device(tmp_path, HEADER + pair(7000, 8200))
    assert kernels(tmp_path) == [(300_000, 600_000, True)]
    run = opclock.load(tmp_path)
    assert codes(run.summary()) == {"position_estimated": 1}
    assert by_name(run.ops())[CALL]["host_self_ns"] == 400_000
    assert by_name(run.ops())["net/mm"]["type"] == "MatMul"


def test_a_counter_that_wraps_is_unwrapped(tmp_path):
    write_device(tmp_path, "# counter_bits: 16\n" + HEADER + pair(65_000, 464) + pair(500, 600))
    assert kernels(tmp_path) == [(0, 500_000, False), (518_000, 50_000, False)]


def test_rows_slightly_out_of_order_are_no_wrap(tmp_path):
    rows = pair(1000, 1400) + pair(1300, 1500, engine="vector")
    write_device(tmp_path, "# counter_bits: 32\n" + HEADER + rows)
    assert kernels(tmp_path) == [(0, 200_000, False), (150_000, 100_000, False)]


def test_sync_points_fix_offset_and_drift(tmp_path):
    write_host(tmp_path)
    # The clock runs 1% fast: 2,020 cycles a millisecond.
    write_device(tmp_path, HEADER + sync(500, 0) + pair(904, 1914) + sync(4540, 2000))
    assert kernels(tmp_path) == [(200_000, 500_000, False)]


def test_sync_points_reveal_wraps_between_steps(tmp_path):
    text = "# counter_bits: 16\n" + HEADER
    for step in (0, 1):
        write_host(tmp_path, step=step)
        at = step * 2_000_000
        text += sync(at % 2**16, step * 10**6) + pair(
            (at + 400) % 2**16, (at + 1400) % 2**16, execution=step
        )
    write_device(tmp_path, text)
    assert kernels(tmp_path) == [(200_000, 500_000, False), (1_000_200_000, 500_000, False)]
    assert opclock.load(tmp_path).summary()["wall_ns"] == 2 * 1_150_000


def test_step_numbers_choose_the_call(tmp_path):
    for step in range(3):
        write_host(tmp_path, step=step)
    write_device(tmp_path, HEADER.replace("cycle", "cycle,step") + pair(0, 1200, more=",2"))
    assert kernels(tmp_path) == [(2_000_300_000, 600_000, True)]


def test_a_profile_of_another_run_is_not_aligned_as_measured(tmp_path):
    write_host(tmp_path)
    write_device(tmp_path, HEADER + sync(0, 1390 * 10**6) + pair(400, 1600))
    assert kernels(tmp_path) == [(300_000, 600_000, True)]
    assert "different_run" in codes(opclock.load(tmp_path).summary())


def test_the_clock_rate_is_required_and_can_be_overridden(tmp_path):
    write_host(tmp_path)
    write_device(tmp_path, HEADER.replace("# clock_hz: 2000000\n", "") + pair(0, 1000))
    with pytest.raises(opclock.InputError, match=r"notifications\.csv.*--clock-hz"):
        opclock.load(tmp_path)
    path = write_device(tmp_path, HEADER + pair(0, 1000))
    assert opclock.load(path, clock_hz=1e9).summary()["kernels"]["sum_ns"] == 1000


def test_unpaired_rows_cost_only_themselves(tmp_path):
    rows = f"{CALL},0,tensor,net/mm,end,5\n{pair(10, 20)}{CALL},0,tensor,net/mm,start,30\n"
    summary = opclock.load(write_device(tmp_path, HEADER + rows)).summary()
    assert (summary["kernels"]["sum_ns"], codes(summary)) == (5000, {"unpaired_events": 2})


def test_a_cycle_cut_in_its_digits_is_not_a_wrap(tmp_path):
    text = "# counter_bits: 32\n" + HEADER + pair(1000, 2000) + pair(3000, 4000)
    summary = opclock.load(write_device(tmp_path, text[:-3])).summary()
    assert summary["kernels"]["sum_ns"] == 500_000
    assert "cut_short" in codes(summary)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace(",", ";").replace("2000000", "2.000.000;;;;").encode(),
        lambda text: (
            "Export\n\n" + text.replace("phase,cycle", " Phase , CYCLE") + ",,,,,\n"
        ).encode(),
        lambda text: gzip.compress(text.rstrip().encode()),
    ],
)
def test_however_it_was_saved(tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved(HEADER + pair(1000, 2000)))
    assert opclock.load(tmp_path).summary()["kernels"]["sum_ns"] == 500_000


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (pair("4.29E+09", "4.30E+09"), "line 4: cycle .* spreadsheet has rounded"),
        (pair(1, "soon"), "line 5: cycle is 'soon'"),
        (pair(1, 2).replace("end", "done"), "line 5: phase is 'done'"),
        ("", "no notifications"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line(tmp_path, rows, cause):
    with pytest.raises(opclock.InputError, match=cause):
        opclock.load(write_device(tmp_path, HEADER + rows))


def test_a_misspelt_column_is_refused_with_the_columns_that_are_needed(tmp_path):
    path = write_device(tmp_path, HEADER.replace("phase,cycle", "phase,cycles") + pair(1, 2))
    with pytest.raises(opclock.InputError, match="no line names the columns op, phase, cycle"):
        opclock.load(path)

import pytest

import opclock
from accelerators.looks import column, events_of, trace_of
from built import by_name, codes
from opclock.model.events import Flag, Kind

ARCH = "ARCH: blackhole, CHIP_FREQ[MHz]: 2000\n"
LOG_HEADER = (
    "PCIe slot, core_x, core_y, RISC processor type, time[cycles since reset], run host ID, "
    "zone name, type\n"
)
RESET = 10**17
"""Far more cycles than a float holds exactly."""
OPS_HEADER = (
    "OP CODE,OP TYPE,DEVICE ID,HOST START TS,HOST END TS,DEVICE FW START CYCLE,DEVICE FW END CYCLE,"
    "DEVICE FW DURATION [ns],DEVICE KERNEL DURATION [ns],METAL TRACE REPLAY SESSION ID,"
    "INPUT_0_W_PAD[LOGICAL],INPUT_0_Z_PAD[LOGICAL],INPUT_0_Y_PAD[LOGICAL],INPUT_0_X_PAD[LOGICAL]\n"
)


def zone(name, start, end, processor="BRISC", slot=0):
    row = f"{slot},1,2,{processor},{{}},0,{name},{{}}\n".format
    return row(RESET + start, "ZONE_START") + row(RESET + end, "ZONE_END")


def launch(at=0, **where):
    zones = (("BRISC-FW", 0, 1000), ("BRISC-KERNEL", 202, 802), ("MY-LOOP", 300, 400))
    return "".join(zone(name, at + start, at + end, **where) for name, start, end in zones)


def op(code, host, firmware, kernel_ns, device=0, replay=""):
    """The firmware's span is given in nanoseconds, and runs at 1.35 GHz."""
    first, last = (RESET + it * 135 // 100 for it in firmware)
    times = f"{host},{host + 100},{first},{last},{firmware[1] - firmware[0]},{kernel_ns}"
    return f"{code},tt_dnn_device,{device},{times},{replay},1[1],1[1],32[7],64[64]\n"


@pytest.fixture
def saved(tmp_path):
    def save(*lines, name="profile.csv"):
        (tmp_path / name).write_text("".join(lines))
        return tmp_path / name

    return save


def test_only_the_kernel_zone_counts(saved):
    path = saved(ARCH, LOG_HEADER, launch(), launch(100, processor="NCRISC"), launch(2000))
    assert opclock.load(path).summary()["kernels"] == {"count": 3, "sum_ns": 900, "busy_ns": 650}
    trace = trace_of(path)
    assert column(events_of(trace, Kind.KERNEL), "start") == [101, 151, 1101]
    assert column(events_of(trace, Kind.EXECUTION), "duration") == [550, 500]
    assert set(column(events_of(trace, Kind.DEVICE_NOTE), "name")) == {"BRISC-FW", "MY-LOOP"}


def test_an_older_log_says_begin_and_end(saved):
    text = LOG_HEADER.replace(", type", ", zone phase") + launch()
    path = saved(ARCH, text.replace("ZONE_START", "begin").replace("ZONE_END", "end  "))
    assert opclock.load(path).summary()["kernels"]["sum_ns"] == 300


def test_the_clock_is_given_or_stated_or_assumed_or_refused(saved):
    assert (
        opclock.load(saved(ARCH, LOG_HEADER, launch()), clock_hz=1e8).ops()[0]["device_ns"] == 6000
    )
    assumed = opclock.load(saved("ARCH: wormhole_b0\n", LOG_HEADER, launch())).summary()
    assert (assumed["kernels"]["sum_ns"], codes(assumed)) == (600, {"clock_assumed": 1})
    with pytest.raises(opclock.InputError, match="--clock-hz"):
        opclock.load(saved(LOG_HEADER, launch()))


def test_chips_are_not_overlaid_silently(saved):
    summary = opclock.load(saved(ARCH, LOG_HEADER, launch(), launch(10**9, slot=1))).summary()
    assert (summary["wall_ns"], codes(summary)["clocks_unrelated"]) == (500, 1)


def test_a_cut_log_keeps_its_whole_zones(saved):
    path = saved(ARCH, LOG_HEADER, launch(), zone("BRISC-KERNEL", 5000, 6000)[:-30])
    summary = opclock.load(path).summary()
    assert summary["kernels"]["count"] == 1
    assert codes(summary) == {"cut_short": 1, "unpaired_events": 1}


def test_an_op_report_counts_kernels_and_says_that_positions_are_estimates(saved):
    path = saved(
        OPS_HEADER,
        "start,signpost,,4000,,,,,,,,,,\n",
        op("Matmul", 5000, (0, 4000), 3000),
        op("Softmax", 7000, (1000, 6000), 1500),
        op("AllGather", 7200, (6000, 8000), 1000),
        "Lost,tt_dnn_device,0,9000,9100,,,,,,,,,\n",
        "Total,,,,,,,11000,5500,,,,,\n",
    )
    run, trace = opclock.load(path), trace_of(path)
    row = by_name(run.ops())["Softmax"]
    assert (row["host_ns"], row["device_ns"], row["calls"]) == (100, 1500, 1)
    assert by_name(run.ops())["Lost"]["device_ns"] is None
    assert "[1,1,7,64]" in trace.strings
    assert run.summary()["ledger"]["communication_ns"] == 1000
    assert codes(run.summary()) == {"clocks_unrelated": 1, "device_time_missing": 1}
    firmware, launches = events_of(trace, Kind.DEVICE_NOTE), events_of(trace, Kind.LAUNCH)
    assert column(firmware, "duration") == [4000, 5000, 2000]
    lags = [it["start"] - by["start"] for it, by in zip(firmware, launches, strict=False)]
    assert lags == [1000, 0, 4800]
    assert set(column(events_of(trace, Kind.KERNEL), "flags")) == {Flag.ESTIMATED_START}


def test_host_time_counts_once_for_all_chips_and_replays(saved):
    chips = [op("Add", 5000, (0, 2000), 1000, device) for device in (0, 1)]
    replays = [op("Mul", 6000, (n * 4000, n * 4000 + 2000), 700, replay=n) for n in (1, 2, 3)]
    rows = opclock.load(saved(OPS_HEADER, *chips, *replays)).ops()
    assert {(it["type"], it["calls"], it["host_ns"], it["device_ns"]) for it in rows} == {
        ("Add", 1, 100, 2000),
        ("Mul", 1, 100, None),
        ("Mul", 3, None, 2100),
    }


def test_kernels_without_cycle_stamps_queue_behind_their_launches(saved):
    rows = (f"Add,tt_dnn_device,0,{host},{host + 10},,,,500,,,,,\n" for host in (100, 200, 5000))
    assert column(events_of(trace_of(saved(OPS_HEADER, *rows)), Kind.KERNEL), "start") == [
        0,
        500,
        4900,
    ]


def test_a_report_and_the_log_that_it_was_made_from_count_once(saved):
    log = saved(ARCH, LOG_HEADER, launch(), name="profile_log_device.csv")
    report = saved(OPS_HEADER, op("Add", 5000, (0, 2000), 300))
    assert column(opclock.load(log, report).ops(), "name") == ["Add"]


def test_a_log_from_before_named_zones_is_read_by_its_timer_ids(saved):
    header = "PCIe slot, core_x, core_y, RISC processor type, timer_id, time[cycles since reset]\n"
    marks = ((1, 0), (2, 200), (5, 300), (3, 800), (4, 1000))
    rows = (f"0, 0, 0, TRISC_1, {timer}, {RESET + cycle}\n" for timer, cycle in marks)
    (row,) = opclock.load(saved(ARCH, header, *rows)).ops()
    assert (row["name"], row["device_ns"]) == ("TRISC-KERNEL", 300)


ROUNDED_HEADER = (
    "OP CODE,OP TYPE,DEVICE ID,HOST START TS,HOST END TS,HOST DURATION [ns],DEVICE FW START CYCLE,"
    "DEVICE FW END CYCLE,DEVICE FW DURATION [ns],DEVICE KERNEL DURATION [ns]\n"
)


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_report_whose_stamps_a_spreadsheet_rounded_keeps_its_durations(saved, separator):
    text = ROUNDED_HEADER + "".join(
        f"{code},tt_dnn_device,{chip},1.5E+11,1.5E+11,{host_ns},1.24826E+13,1.24826E+13,900,700\n"
        for code, host_ns in (("Add", 400), ("Add", 100), ("Mul", 50))
        for chip in (0, 1)
    )
    run = opclock.load(
        saved(text.replace(",", ";").replace(".", ",") if separator == ";" else text)
    )
    assert {(it["name"], it["calls"], it["host_self_ns"], it["device_ns"]) for it in run.ops()} == {
        ("Add", 2, 500, 2800),
        ("Mul", 1, 50, 1400),
    }
    assert codes(run.summary())["times_rounded"] == 6


@pytest.mark.parametrize("times", ["1.5E+11,1.5E+11,,,,,700", "100,200,100,,,,1.5E+11"])
def test_a_duration_that_was_rounded_away_is_refused(saved, times):
    with pytest.raises(opclock.InputError, match=r"line 2: .* rounded"):
        opclock.load(saved(ROUNDED_HEADER, f"Add,tt_dnn_device,0,{times}\n"))

"""Device profiles: raw, as JSON and as Parquet."""

import gzip
import json
import sys

import pytest

import opclock
from accelerators import neuron_files as files
from accelerators.looks import column, events_of, trace_of
from built import by_name, codes
from opclock.model.events import Kind
from opclock.readers.common.chips import nominal_clock_hz
from opclock.store.discovery import find_runs

KERNELS = {"count": 6, "sum_ns": 8500, "busy_ns": 6500}
BUSY = {"net/mm": 4000, "net/out": 1000, "I-3": 500, "DRAIN": 100, "Semaphore wait": 900}


def busy(run):
    return {row["name"]: row["device_busy_ns"] for row in run.ops()}


def write_parquet(folder, *, version="7.4.0", parts=2):
    arrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    rows = [
        {"start_ts": start, "end_ts": start + length, "duration_ns": length, "pcore_idx": 0}
        | {"engine": files.ENGINES[engine].lower(), "opcode": opcode, "layer": layer or None}
        | {"bir_instruction_name": backend}
        for engine, _, start, length, opcode, layer, backend in files.RAN
    ]
    tables = {f"Instruction_{part}": rows[part::parts] for part in range(parts)} | {
        "Metadata": [{"profile_schema_version": version, "instance_type": "trn2.48xlarge"}],
        "NeffHeader": [{"uuid": files.UUID.hex(), "network_name": "model.neff"}],
        "ExecutionInfo": [{"execution_start_ts": 0, "execution_end_ts": files.LENGTH}],
        "DmaPacket": [{"start_ts": 100, "end_ts": 150, "transfer_bytes": 4096}],
        "Summary": [{"total_time": 1e-5}],
    }
    folder.mkdir()
    for name, table in tables.items():
        parquet.write_table(arrow.Table.from_pylist(table), folder / f"{name}.parquet")
    return folder


@pytest.fixture(params=["ntff", "gzipped ntff", "json", "late json", "parquet"])
def profile(request, tmp_path):
    if request.param == "parquet":
        return write_parquet(tmp_path / "model@latest")
    content = {
        "ntff": files.ntff(),
        "gzipped ntff": gzip.compress(files.ntff()),
        "json": files.export(),
        "late json": files.export(zero=10_261_883_214),
    }[request.param]
    return files.write(tmp_path, {"profile": content, "any name": files.neff()})


def test_every_rendering_gives_the_same_rows(profile):
    run = opclock.load(profile)
    summary = run.summary()
    assert busy(run) == BUSY
    assert summary["kernels"] == KERNELS
    assert summary["wall_ns"] == files.LENGTH
    assert summary["ledger"]["device_compute_ns"] == 5600
    assert not any(it["count"] for it in summary["copies"].values())
    assert codes(summary).keys() == ({"format_untested"} if "@" in profile.name else set())
    lanes = column(events_of(trace_of(profile), Kind.KERNEL), "lane")
    assert set(lanes) == {"Tensor (core 0)", "Scalar (core 0)"}


def test_renderings_of_one_run_count_once(tmp_path):
    files.write(
        tmp_path, {"a.ntff": files.ntff(), "b.json": files.export(), "c.neff": files.neff()}
    )
    paths = [*tmp_path.iterdir(), write_parquet(tmp_path / "export")]
    assert opclock.load(*paths).summary()["kernels"] == KERNELS


def test_profiles_of_two_programs_both_count(tmp_path):
    files.write(
        tmp_path, {"a.ntff": files.ntff(), "b.json": files.export(uuid=b"another program!")}
    )
    summary = opclock.load(*tmp_path.iterdir()).summary()
    assert summary["kernels"]["count"] == 12
    assert "clocks_unrelated" in codes(summary)


def test_ranks_are_kept_apart(tmp_path):
    files.write(tmp_path, {f"profile_rank_{rank}.ntff": files.ntff() for rank in (0, 1)})
    run = opclock.load(tmp_path)
    assert run.summary(rank=1)["kernels"] == KERNELS
    assert run.summary()["kernels"]["count"] == 12
    assert "ranks_unaligned" in codes(run.summary())


def test_dma_within_the_device_is_shown_once_but_not_counted(tmp_path):
    [packet] = events_of(trace_of(files.write(tmp_path, {"p": files.export()})), Kind.DEVICE_NOTE)
    assert (packet["start"], packet["duration"], packet["value"]) == (100, 50, 4096)


def test_names_fall_back_to_the_compiler_then_the_opcode_then_the_engine(tmp_path):
    named = {"layer": "Block[1]/aten.add", "hlo_name": "%add.1 = add(%x)"}
    rows = [
        named | {"bir_instruction_name": "I-1", "opcode": "MATMUL"},
        named | {"layer": "Unknown", "bir_instruction_name": "I-1"},
        {"bir_instruction_name": "I-1", "opcode": "COPY"},
        {"opcode": "NOP"},
        {},
    ]
    timed = [it | {"timestamp": 5, "duration": 1, "label": "TensorMatrix"} for it in rows]
    run = opclock.load(files.write(tmp_path, {"p.json": files.export(instruction=timed)}))
    assert {row["name"]: row["type"] for row in run.ops()} == {
        "Block[1]/aten.add": "aten.add",
        "add.1": "add",
        "I-1": "COPY",
        "NOP": "NOP",
        "Tensor instruction": "Tensor instruction",
    }


def test_an_ntff_alone_knows_its_opcodes(tmp_path):
    run = opclock.load(files.write(tmp_path, {"p.ntff": files.ntff()}))
    assert busy(run) == {"MATMUL": 4500, "ACTIVATE": 3000, "DRAIN": 100, "Semaphore wait": 900}
    assert codes(run.summary()) == {"names_missing": 1}


@pytest.mark.parametrize(("beside", "unknown"), [({}, 6), ({"p.neff": files.neff()}, 2)])
def test_unknown_opcodes_are_said_to_include_waits(tmp_path, beside, unknown):
    run = opclock.load(files.write(tmp_path, {"p.ntff": files.ntff(with_code=False)} | beside))
    assert codes(run.summary())["waits_included"] == unknown
    assert run.summary()["ledger"]["device_compute_ns"] == 6500


@pytest.mark.parametrize(
    "neff",
    [
        files.neff(uuid=b"another program!"),
        files.neff(compiled=(files.COMPILED[0][1:], files.COMPILED[1])),
        files.neff()[:-150],
    ],
    ids=["another program", "another length", "cut"],
)
def test_an_unfit_neff_lends_no_names(tmp_path, neff):
    run = opclock.load(files.write(tmp_path, {"p.ntff": files.ntff(), "p.neff": neff}))
    assert busy(run)["MATMUL"] == 4500
    assert "names_missing" in codes(run.summary())


def test_modules_that_share_an_id_lend_no_layer(tmp_path):
    second = {"debug_info/debug_info_penguin.dbg_sg000001": files.debug_info((11, "", 21))}
    files.write(tmp_path, {"p.ntff": files.ntff(), "p.neff": files.neff(more=second)})
    run = opclock.load(tmp_path)
    assert "net/mm" not in busy(run)
    assert busy(run)["net/out"] == 1000
    assert "names_missing" in codes(run.summary())


@pytest.mark.parametrize("version", [1, 4, 5, 7])
def test_other_versions_are_refused_with_the_command_that_exports(tmp_path, version):
    files.write(tmp_path, {"p.ntff": files.ntff(version=version)})
    command = (
        rf"p\.ntff: .*version {version}.*neuron-profile view .*-s p\.ntff --output-format json"
    )
    with pytest.raises(opclock.InputError, match=command):
        opclock.load(tmp_path)


@pytest.mark.parametrize(
    ("content", "code"),
    [(files.ntff(lose_end=True), "unpaired_events"), (files.ntff()[:-20], "cut_short")],
    ids=["lost", "cut"],
)
def test_losses_are_reported(tmp_path, content, code):
    summary = opclock.load(files.write(tmp_path, {"p.ntff": content})).summary()
    assert summary["kernels"]["count"] == 5
    assert codes(summary)[code] == 1


def test_each_execution_of_a_session_is_a_call(tmp_path):
    session = files.ntff(starts=(files.DEVICE_NS, files.DEVICE_NS + 50_000))
    run = opclock.load(files.write(tmp_path, {"p.ntff": session, "p.neff": files.neff()}))
    row = by_name(run.ops())["net/mm"]
    assert (row["calls"], row["device_busy_ns"]) == (2, 8000)
    assert "format_experimental" in codes(run.summary())


def test_the_vendors_warnings_and_simulations_are_passed_on(tmp_path):
    export = files.export(warnings=[{"message": "Dropped"}], metadata=[{"is_simulation": True}])
    found = opclock.load(files.write(tmp_path, {"p.json": export})).summary()["diagnostics"]
    messages = {it["code"]: it["message"] for it in found}
    assert messages.keys() == {"vendor_warning", "emulated_device"}
    assert messages["vendor_warning"].endswith("Dropped")


def test_an_export_is_recognised_whichever_table_is_first(tmp_path):
    filler = {"semaphore_update": [{"subgraph": "sg00", "value": 1}] * 5000}
    files.write(tmp_path, {"p": json.dumps(filler | json.loads(files.export()))})
    assert opclock.load(tmp_path).summary()["kernels"] == KERNELS


def test_a_parquet_folder_is_one_run_and_says_when_its_schema_is_new(tmp_path):
    write_parquet(tmp_path / "model@latest", version="40.0.0")
    assert [run.name for run in find_runs(str(tmp_path))] == ["model@latest"]
    assert "schema_unknown" in codes(opclock.load(tmp_path).summary())


def test_a_renamed_parquet_table_is_known_by_its_columns(tmp_path):
    folder = write_parquet(tmp_path / "export", parts=1)
    renamed = (folder / "Instruction_0.parquet").rename(tmp_path / "download")
    assert opclock.load(renamed).summary()["kernels"] == KERNELS


def test_a_cut_parquet_part_is_named(tmp_path):
    part = write_parquet(tmp_path / "export") / "Instruction_1.parquet"
    part.write_bytes(part.read_bytes()[:-30])
    with pytest.raises(opclock.InputError, match=r"Instruction_1\.parquet: .*cut short"):
        opclock.load(tmp_path)


def test_without_pyarrow_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    files.write(tmp_path, {"Instruction.parquet": b"PAR1 and so on"})
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(opclock.InputError, match="pip install pyarrow"):
        opclock.load(tmp_path)


def test_each_chip_has_its_clock(tmp_path):
    names = ("inf1:0", "inf2.xlarge", "trn1n.32xlarge", "Trn2", "trn3", "neuron:0", "inf10")
    assert [nominal_clock_hz(it) for it in names] == [1e9, 1.4e9, 1.4e9, 1.2e9, None, None, None]
    [execution] = events_of(trace_of(files.write(tmp_path, {"p": files.ntff()})), Kind.EXECUTION)
    assert execution["detail"].endswith("(12,000 cycles at 1.2 GHz)")

"""rocprofv3. The files are constructed, except that of the corpus."""

import pytest

import opclock
from opclock.model.events import Kind
from opclock.store.loading import load_paths
from vendors.constructed import US, rocprof_process, save_rocprof


@pytest.mark.parametrize("layout", [{"separators": ",:"}, {"indent": 2, "sort_keys": True}])
def test_dispatches_copies_calls_and_markers_are_linked(tmp_path, layout):
    path = save_rocprof(tmp_path / "5_results.json", rocprof_process(), **layout)
    run = opclock.load(path)
    matmul = next(row for row in run.ops(step=3) if row["name"] == "aten::mm")
    assert (matmul["device"], matmul["device_ns"], matmul["flops"]) == ("GPU:1", 100 * US, 128)
    summary = run.summary()
    assert (summary["copies"]["h2d"]["sum_ns"], summary["copies"]["h2d"]["bytes"]) == (30_000, 2048)
    assert [note["code"] for note in summary["diagnostics"]] == ["work_without_operator"]
    assert [(row["name"], row["device_ns"]) for row in run.collectives()] == [
        ("all_reduce", 40 * US)
    ]

    trace = load_paths([str(path)])
    kinds = dict(
        zip(map(trace.strings.__getitem__, trace.events.name), trace.events.kind, strict=True)
    )
    assert (kinds["ncclAllReduce"], kinds["hipStreamSynchronize"]) == (Kind.RUNTIME, Kind.WAIT)
    assert "a mark" not in kinds
    [kernel] = [found for found in trace.arguments if found.registers]
    assert (kernel.grid, kernel.block, kernel.registers) == ((4, 2, 1), (256, 1, 1), 96)
    assert [(gpu.name, gpu.model) for gpu in trace.devices] == [("GPU:1", "AMD Instinct MI300X")]


def test_processes_are_ranks_in_one_file_or_in_several(tmp_path):
    processes = rocprof_process("aten::bmm", pid=12), rocprof_process(pid=9)
    together = [save_rocprof(tmp_path / "all.json", *processes)]
    apart = [
        save_rocprof(tmp_path / f"{process['metadata']['pid']}_results.json", process)
        for process in processes
    ]
    for paths in (together, apart):
        run = opclock.load(*paths)
        assert [run.ops(rank=rank)[0]["name"] for rank in (0, 1)] == ["aten::mm", "aten::bmm"]


def test_a_file_that_is_cut_short_keeps_the_records_before_the_cut(tmp_path):
    path = save_rocprof(tmp_path / "results.json", rocprof_process())
    text = path.read_text()
    path.write_text(text[: text.index('"hip_api"') + 40])
    summary = opclock.load(path).summary()
    assert summary["kernels"]["sum_ns"] == 140 * US
    assert "cut_short" in [note["code"] for note in summary["diagnostics"]]


def test_the_runtimes_own_copies_and_fills_are_not_kernels(corpus):
    summary = opclock.load(corpus / "rocprof/kernels.json.gz").summary()
    assert (summary["kernels"]["count"], summary["copies"]["other"]["count"]) == (37_549, 6366)

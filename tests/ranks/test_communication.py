"""What counts as communication."""

import pytest

import opclock
from built import Built
from opclock.model.arguments import Arguments
from opclock.model.collectives import collective_type, is_collective_kernel
from opclock.model.events import Kind
from opclock.model.operators import Operator


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (
            "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL(ncclDevKernelArgsStorage)",
            "reduce_scatter",
        ),
        ("void deep_ep::internode::dispatch<false, 8>(int4*, float*)", "all_to_all"),
        ("void deep_ep::internode_ll::combine<7168, 9>(void*)", "all_to_all"),
        ("void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*)", "all_reduce"),
        (
            "_ZN5aiter26cross_device_reduce_2stageI14__hip_bfloat16Li8EEEvPNS_8RankDataE",
            "all_reduce",
        ),
        ("void (anonymous namespace)::multimem_all_reduce_kernel<c10::Half, 16>()", "all_reduce"),
        ("void c10d::symmetric_memory::barrier_kernel(unsigned int**)", "other"),
    ],
)
def test_kernels_that_communicate(kernel, expected):
    assert is_collective_kernel(kernel) and collective_type(kernel) == expected


@pytest.mark.parametrize(
    "kernel",
    [
        "triton_poi_fused_add_all_reduce_3",
        "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)",
        "void softmax<float, BlockAllReduce<MaxOp>>(float*)",
        "void at::native::reduce_kernel<512, 1>(ReduceOp)",
        "void at::native::vectorized_gather_kernel<16, long>(char*)",
        "all_gather_matmul_kernel",
    ],
)
def test_kernels_that_only_sound_so(kernel):
    assert not is_collective_kernel(kernel)


@pytest.mark.parametrize(
    ("operator", "communicates"),
    [
        ("_C_custom_ar::all_reduce", True),
        ("nccl:all_to_all", True),
        ("all-reduce-start", True),
        ("collective-permute", True),
        ("CollectiveGatherV2", True),
        ("fsdp::all_gather_copy_in", False),
        ("symm_mem::fused_all_gather_matmul", False),
        ("reduce", False),
    ],
)
def test_the_launching_operator_decides(operator, communicates):
    built = Built()
    built.op(operator, 0, 10)
    built.launch(2, 4, (10, 110))
    ledger = built.run().summary()["ledger"]
    assert (ledger["communication_ns"], ledger["device_compute_ns"]) == (
        (100, 0) if communicates else (0, 100)
    )


def test_an_operator_beneath_a_collective_computes_and_a_recorded_name_decides():
    built = Built()
    built.op("vllm::all_gather", 0, 10)
    built.op("aten::copy_", 1, 5)
    built.launch(2, 4, (10, 40))
    built.launch(12, 14, (40, 140), arguments=Arguments(collective="allreduce"))
    ledger = built.run().summary()["ledger"]
    assert (ledger["communication_ns"], ledger["device_compute_ns"]) == (100, 30)


def test_a_collective_on_the_host_is_communication_where_nothing_else_runs():
    built = Built()
    built.op("c10d::allreduce_", 0, 10)
    built.op("aten::mm", 10, 40)
    built.op("_c10d_functional::wait_tensor", 40, 100)
    built.op("gloo:all_reduce", 10, 100, lane="gloo")
    built.op("ReduceFromTensorParallel", 100, 200)
    built.op("c10d::allreduce_", 105, 110)
    built.op("gloo:all_reduce", 110, 195, lane="gloo")
    run = built.run()
    ledger = run.summary()["ledger"]
    assert (ledger["communication_ns"], ledger["host_ops_ns"]) == (60 + 85, 40 + 15)
    assert ledger["device_compute_ns"] is None


def test_a_host_call_that_launches_the_collective_is_no_communication_itself():
    built = Built()
    node = Operator("all-reduce.1", "all-reduce")
    built.event("all-reduce.1", 0, 50, Kind.OPERATOR, op=node)
    built.launch(2, 4, (50, 80))
    assert built.run().summary()["ledger"]["communication_ns"] == 30


def test_vllm_and_gloo_on_real_traces(corpus):
    ledger = opclock.load(corpus / "kineto/vllm-b200.json.gz").summary()["ledger"]
    assert ledger["communication_ns"] == 2_141_501
    assert ledger["device_compute_ns"] == pytest.approx(8_652_136, abs=10)
    ledger = opclock.load(corpus / "kineto/gloo-cpu.json.gz").summary()["ledger"]
    assert ledger["communication_ns"] == pytest.approx(1_102_980_000, rel=1e-5)


def test_an_engine_is_measured_against_its_own_device(corpus):
    run = opclock.load(corpus / "xplane/jax-mi300-conv.xplane.pb")
    [row] = run.calls()
    assert row["engines"][0]["utilisation"] == pytest.approx(0.595, abs=0.0005)

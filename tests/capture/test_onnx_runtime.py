import pytest

import opclock
from built import codes
from xla.spaces import arguments


@pytest.fixture(scope="module")
def ran(run_scenarios):
    return run_scenarios("onnx_sessions")


def test_every_timed_node_finds_its_node_in_the_optimised_model(ran):
    assert ran["three_runs"].result == [True] * 4
    run = opclock.load(ran["three_runs"].logdir)
    summary = run.summary()
    assert (summary["steps"], summary["graph"]["matched_share"]) == (3, 1)
    # Whether the gaps between such short runs matter depends on the machine's load.
    assert codes(summary).keys() <= {"last_gap_estimated"}
    assert {row["name"]: row["calls"] for row in run.ops("type")} == {
        "FusedGemm": 3, "Mul": 3, "Softmax": 3,
    }  # fmt: skip


def test_weights_are_left_out_of_the_capture(ran):
    (model,) = ran["three_runs"].logdir.rglob("*.onnx")
    assert model.stat().st_size < 256 * 256


def test_the_programs_options_apply_and_are_left_as_they_were(ran):
    assert ran["own_options"].result == [False, ""]
    run = opclock.load(ran["own_options"].logdir)
    assert (len(run.ops()), run.summary()["graph"]["matched_share"]) == (5, 1)


def test_times_are_kept_when_the_model_cannot_be_saved(ran):
    assert ran["model_not_saved"].result is True
    summary = opclock.load(ran["model_not_saved"].logdir).summary()
    assert summary["steps"] == 1
    assert [it["code"] for it in summary["diagnostics"]] == ["graph_not_recorded"]


def test_an_exception_passes_through_and_the_runs_are_saved(ran):
    assert ran["raising"].result == ["mine"]
    assert opclock.load(ran["raising"].logdir).summary()["steps"] == 1


def test_a_folder_that_cannot_be_written_is_one_warning(ran):
    (warning,) = ran["unwritable"].warnings
    assert ran["unwritable"].result is True and "cannot save" in warning


def test_inputs_include_the_weights_that_the_profile_leaves_out(ran):
    (call,) = arguments(opclock.load(ran["three_runs"].logdir), "FusedGemm")
    assert [tensor.shape for tensor in call.inputs] == [(4, 256), (256, 256), (256,)]
    assert dict(call.attributes)["transB"] == 0


def test_a_directml_session_saves_no_model_and_so_keeps_its_fusion(ran):
    assert ran["directml"].result == [True, ""]
    summary = opclock.load(ran["directml"].logdir).summary()
    assert summary["steps"] == 1
    assert "DirectML" in summary["diagnostics"][0]["message"]

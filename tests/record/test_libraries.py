"""Recording Hugging Face and Lightning, and the names of wrapped layers."""

from statistics import median

import pytest

import opclock


@pytest.fixture(scope="module")
def ran(run_scenarios):
    return run_scenarios("libraries")


def calls(run):
    return {row["name"]: row["calls"] for row in run.ops()}


def steps(run):
    return run.overview()["steps"]


@pytest.mark.parametrize(
    ("name", "operator", "batches_per_step"),
    [("trainer", "lm_head/aten::linear", 3), ("lightning_fit", "encoder/0/aten::linear", 2)],
)
def test_a_callback_records_whole_optimizer_steps_without_evaluation(
    ran, name, operator, batches_per_step
):
    plain, recorded = ran[name].result
    assert plain == recorded and len(plain) >= 6
    run = opclock.load(ran[name].logdir)
    assert [step["number"] for step in steps(run)] == [1, 2, 3, 4]
    assert calls(run)[operator] == 4 * batches_per_step
    assert run.summary()["generation"] is None
    assert not ran[name].warnings


def test_each_pass_of_generate_is_a_step(ran):
    expected, tokens, left_on_model = ran["generation"].result
    assert (tokens, left_on_model) == (expected, [])
    run = opclock.load(ran["generation"].logdir)
    assert calls(run)["lm_head/aten::linear"] == 6
    first, *later = (step["step_ns"] for step in steps(run))
    assert run.summary()["generation"] == {
        "prefill_steps": 1,
        "decode_steps": 5,
        "time_to_first_token_ns": first,
        "time_per_token_ns": median(later),
    }
    assert "1 prefill and 5 decode steps" in run._repr_html_()
    assert run.summary(step=3)["generation"]["time_to_first_token_ns"] is None


def test_the_first_token_waits_for_the_encoder(ran):
    run = opclock.load(ran["encoder_and_decoder"].logdir)
    assert [step["number"] for step in steps(run)] == [3, 4, 5]
    assert any(row["name"].startswith("encoder/") for row in run.ops(step=3))
    found = run.summary()["generation"]
    assert (found["decode_steps"], found["time_to_first_token_ns"]) == (2, steps(run)[0]["step_ns"])


def test_the_passes_of_an_unmarked_generate_are_inferred(ran):
    run = opclock.load(ran["unmarked_generation"].logdir)
    assert [step["inferred"] for step in steps(run)] == [True] * 8
    for number in range(8):
        own = {row["name"]: row["calls"] for row in run.ops(step=number)}
        assert (own["aten::embedding"], own["aten::multinomial"]) == (2, 1)
    found = run.summary()["generation"]
    assert (found["prefill_steps"], found["decode_steps"]) == (1, 7)


def test_lightnings_own_profile_has_its_modules(ran):
    run = opclock.load(ran["lightning_profiler"].logdir)
    layers = {row["name"]: row for row in run.ops("scope")}
    assert layers["encoder/0"]["forward_ns"] > 0 and layers["decoder/0"]["backward_ns"] > 0


def test_the_wrapper_of_a_compiled_module_is_no_layer(ran):
    part, whole = (opclock.load(ran["compiled"].logdir / name) for name in ("part", "whole"))
    assert calls(part)["encoder/aten::linear"] == calls(part)["head/aten::linear"] == 2
    assert calls(whole)["Net/aten::linear"] == 4

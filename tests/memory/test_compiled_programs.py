import opclock


def test_a_programs_memory_is_what_jax_states(run_scenarios):
    scenario = run_scenarios("jax_memory")["donating"]
    answer = opclock.load(scenario.logdir).memory()
    [program] = answer["programs"]
    assert {field: program[field] for field in scenario.result} == scenario.result
    assert program["argument_bytes"] == 4 * (64 + 256) * 64
    assert answer["peak_bytes"] is None

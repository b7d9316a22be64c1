import pytest

import opclock
from built import Built, by_name
from opclock.model.errors import QueryError
from opclock.model.events import Kind
from opclock.model.operators import Operator
from opclock.query.details import DetailsQuery, details


def model(*scopes):
    built = Built()
    for index, scope in enumerate(scopes):
        operator = Operator(f"{scope}/mm", "mm", scope=scope, phase="forward")
        built.event("mm", index * 100, index * 100 + 10, Kind.OPERATOR, op=operator)
    return built.run()


def totals(rows):
    return {row["name"]: row["total_ns"] for row in rows}


GPT = [f"h/{block}/{part}" for block in range(3) for part in ("ln_1", "ln_2", "mlp/fc", "mlp/out")]


@pytest.mark.parametrize(
    ("scopes", "folded"),
    [
        (GPT, dict.fromkeys(["h/*/ln_1", "h/*/ln_2", "h/*/mlp/fc", "h/*/mlp/out"], 30)),
        (["Block_0/Linear_0", "Block_0/Linear_1", "Block_1/Linear_2"], {"Block_*/Linear_*": 30}),
        (["net/dense", "net/dense_1", "net/conv_4"], {"net/dense_*": 20, "net/conv_4": 10}),
        (["fc1", "fc2", "head/0"], {"fc1": 10, "fc2": 10, "head/0": 10}),
    ],
)
def test_only_blocks_that_repeat_are_folded(scopes, folded):
    run = model(*scopes)
    assert totals(run.ops("scope", fold=True)) == folded
    assert totals(run.ops(fold=True)) == {f"{scope}/mm": time for scope, time in folded.items()}


def test_a_folded_tree_is_cut_at_a_depth_and_its_rows_can_be_selected():
    run = model(*GPT)
    assert totals(run.ops("scope", tree=True, fold=True, depth=3)) == {
        "h": 120, "h/*": 120, "h/*/mlp": 60, "h/*/ln_1": 30, "h/*/ln_2": 30,
    }  # fmt: skip
    for by, key, total in (("scope", "h/*/mlp", 60), ("node", "h/*/ln_1/mm", 30)):
        found = details(run._trace, DetailsQuery(by=by, key=key))
        assert (found.row.total_ns, found.member_count) == (total, total / 10)
    with pytest.raises(QueryError, match="cannot be folded"):
        run.ops("type", fold=True)
    with pytest.raises(QueryError, match="goes with the tree"):
        run.ops(depth=2)


def test_a_class_holds_all_that_ran_within_it_once():
    run = model("Block_0/Block_1/Linear_0", "Block_0/Norm_0", "Linear_1")
    rows = run.ops("class")
    assert totals(rows) == {"Block": 20, "Linear": 20, "Norm": 10}
    assert by_name(rows)["Block"]["share"] == pytest.approx(2 / 3)
    assert details(run._trace, DetailsQuery(by="class", key="Linear")).row.total_ns == 20


def test_a_list_of_different_modules_has_classes_and_is_not_folded(request):
    run = opclock.load(request.config.rootpath / "tests/compatibility/captures/0.1.0/pytorch")
    assert {"Linear", "ReLU"} < totals(run.ops("class")).keys()
    assert totals(run.ops("scope", fold=True)) == totals(run.ops("scope"))


def test_a_transformer_has_one_row_for_its_mlp_blocks(corpus):
    run = opclock.load(corpus / "kineto/qwen-mi300x.json.gz")
    blocks = [row for row in run.ops("scope", tree=True, depth=3) if "MLP" in row["name"]]
    folded = by_name(run.ops("scope", tree=True, fold=True))
    assert len(blocks) == 24
    assert (
        sum(row["device_ns"] for row in blocks)
        == folded["Qwen2Model_0/Qwen2DecoderLayer_*/Qwen2MLP_*"]["device_ns"]
        == by_name(run.ops("class"))["Qwen2MLP"]["device_ns"]
    )

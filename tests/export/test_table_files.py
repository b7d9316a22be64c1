import csv

import pytest
from pyarrow import parquet

from opclock.query.operators import OperatorsQuery, operator_records


def csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("per_step", [False, True])
def test_parquet_holds_the_operator_table(exported, trace, per_step):
    table = parquet.read_table(exported("parquet", by="type", per_step=per_step))
    query = OperatorsQuery(by="type", per_step=per_step)
    assert table.to_pylist() == operator_records(trace, query)
    for recorded_or_not in ("total_ns", "backward_ns"):
        assert table.schema.field(recorded_or_not).type == ("double" if per_step else "int64")


def test_events_point_to_their_parents_and_causes(exported):
    rows = parquet.read_table(exported("parquet", table="events", step=4)).to_pylist()
    by_name = {row["name"]: row for row in rows}
    bias, launch = by_name["bias"], by_name["launch"]
    assert len(rows) == 7
    assert (bias["cause"], launch["parent"]) == (launch["id"], by_name["net/conv"]["id"])
    assert (bias["start_ns"], bias["step"], bias["scope"]) == (86_400_000_002_002, 4, "net")
    assert [row["name"] for row in rows if row["estimated_duration"]] == ["bias"]
    assert [row["bytes"] for row in rows if row["bytes"] is not None] == [64]


@pytest.mark.parametrize("table", ["ops", "events", "transfers"])
def test_csv_equals_parquet_except_that_names_are_defused(exported, monkeypatch, odd_name, table):
    monkeypatch.setattr("opclock.export.events._BATCH", 4)
    spelled = {None: "", odd_name: "'" + odd_name.replace("\n\x1b", "\\n\\x1b")}
    rows = parquet.read_table(exported("parquet", table=table)).to_pylist()
    expected = [{key: spelled.get(it, str(it)) for key, it in row.items()} for row in rows]
    assert expected and csv_rows(exported("csv", table=table)) == expected


def test_a_table_without_rows_keeps_its_columns(exported):
    table = parquet.read_table(exported("parquet", table="calls"))
    assert (table.num_rows, table.schema.field("remainder_ns").type) == (0, "int64")

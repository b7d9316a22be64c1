import csv
import gzip
import io
import json

import pytest
from werkzeug.test import Client

from opclock.server.app import App
from small_runs import MODEL, write_damaged, write_step

CONV = "net/conv/Conv2D"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    write_step(folder / "train", 0)
    write_step(folder / "train", 1, [MODEL[0], (*MODEL[1][:4], 1900), *MODEL[2:]])
    write_step(folder / "wide", 1, [(f"=op{n}", "Add", (), n + 1, None) for n in range(300)])
    write_damaged(folder / "broken")
    return folder


@pytest.fixture(scope="module")
def get(logs):
    client = Client(App([("", str(logs))]))

    def when_loaded(route, headers=None, **parameters):
        query = {"run": "train", **parameters}
        while (got := client.get(route, query_string=query, headers=headers)).status_code == 202:
            pass
        return got

    return when_loaded


def test_runs_are_listed_with_where_they_were_sought(get, logs):
    listed = get("/runs").json
    assert [run["name"] for run in listed["runs"]] == ["broken", "train", "wide"]
    assert listed["searched"] == [str(logs)]


def test_parameters_are_converted_by_the_query(get):
    rows = get("/ops", by="type", sort="name", descending="false", step="1", limit="1").json["rows"]
    assert [(row["name"], row["device_ns"]) for row in rows] == [("Conv2D", 1_900_000)]


@pytest.mark.parametrize(
    ("parameters", "says"),
    [
        ({"step": "first"}, "step"),
        ({"step": ["1", "2"]}, "more than once"),
        ({"by": "colour"}, "colour"),
        ({"sort": "colour"}, "cannot sort by"),
        ({"offset": "-1"}, "offset"),
        ({"colour": "red"}, "unknown parameter"),
        ({"run": None}, "missing"),
    ],
)
def test_bad_parameters_get_a_400_that_says_why(get, parameters, says):
    response = get("/ops", **parameters)
    assert response.status_code == 400
    assert says in response.json["error"]


def test_a_run_is_named_and_never_given_by_path(get, logs):
    for name in ("nothing", str(logs / "train"), "broken/../train"):
        assert get("/summary", run=name).status_code == 404


def test_only_known_routes_and_the_bundle_are_served(get):
    with get("/static/index.js") as script:
        assert script.mimetype == "text/javascript"
    assert get("/static/../app.py").status_code == 404
    assert get("/nothing").status_code == 404


def test_a_failed_run_names_its_file_and_leaves_the_others_working(get):
    response = get("/summary", run="broken")
    assert response.status_code == 422
    assert "host.xplane.pb" in response.json["error"]
    assert get("/status", run="broken").json["error"] == response.json["error"]
    assert get("/summary").json["steps"] == 2


def test_csv_holds_every_row_and_no_formula(get):
    rows = list(csv.DictReader(io.StringIO(get("/ops.csv", run="wide").text)))
    assert len(rows) == 300
    assert (rows[0]["name"], rows[0]["total_ns"]) == ("'=op299", "300000")


def test_large_answers_are_compressed_on_request(get):
    packed = get("/ops", {"Accept-Encoding": "gzip"}, run="wide")
    assert json.loads(gzip.decompress(packed.data)) == get("/ops", run="wide").json


def test_run_info_lists_the_steps(get):
    steps = get("/run_info").json["steps"]
    assert [(it["number"], it["span_ns"]) for it in steps] == [(0, 1_940_000), (1, 2_940_000)]


@pytest.mark.parametrize("per_step", ["false", "true"])
@pytest.mark.parametrize("by", ["node", "type", "scope", "shape", "device", "phase"])
def test_details_agree_with_every_row_of_the_table(get, by, per_step):
    rows = get("/ops", by=by, tree=by == "scope", per_step=per_step).json["rows"]
    assert rows
    for row in rows:
        found = get("/details", by=row["by"], key=row["key"], per_step=per_step).json["row"]
        placing = {"depth": 0, "children": 0, "cumulative_share": None}
        assert found | placing == row | placing


def test_details_of_a_node(get):
    found = get("/details", key=CONV).json
    assert [it["total_ns"] for it in found["steps"]] == [920_000, 1_920_000]
    assert [(it["kind"], it["count"], it["sum_ns"]) for it in found["work"]] == [
        ("kernel", 2, 2_800_000)
    ]
    counts = found["histogram"]["counts"]
    assert (counts[0], counts[-1], sum(counts)) == (1, 1, 2)
    [source], [consumer] = found["node"]["inputs"], found["node"]["consumers"]
    assert (source["key"], source["crossing"], source["bytes"]) == ("input/Decode", "h2d", 1024)
    assert (consumer["key"], consumer["crossing"]) == ("net/conv/Relu", None)


def test_details_of_a_scope_list_its_nodes_largest_first(get):
    members = get("/details", by="scope", key="net", step=0).json["members"]
    assert [(it["key"], it["total_ns"]) for it in members] == [
        (CONV, 920_000),
        ("net/head/MatMul", 410_000),
        ("net/conv/Relu", 110_000),
    ]


def test_details_show_an_event_only_under_its_own_operator(get):
    count = get("/run_info").json["events"]
    events = [get("/details", key=CONV, event=it).json["event"] for it in range(-1, count + 1)]
    assert sorted(it["duration_ns"] for it in events if it) == [20_000, 20_000, 900_000, 1_900_000]


def test_details_of_a_key_that_the_run_lacks_are_empty(get):
    found = get("/details", key="gone").json
    assert (found["row"], found["node"], found["steps"]) == (None, None, [])

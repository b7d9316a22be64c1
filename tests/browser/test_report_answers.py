"""What a report works out for itself, held against the server's answers to the same questions."""

import base64
import json
from itertools import cycle, product
from pathlib import Path
from urllib.parse import urlencode

import pytest
from werkzeug.test import Client

import opclock
from graph.drafts import write_offload
from jobs import write_job
from opclock.analysis.operators.grouping import GROUPINGS
from opclock.server.app import App
from opclock.server.paths import PathIndex
from small_runs import MODEL, write_step

SAMPLES = Path(__file__).parents[1] / "samples"


class Twins:
    def __init__(self, page, report, *paths):
        page.goto(report.as_uri())
        page.get_by_role("tablist").wait_for()
        self.page, self.client = page, Client(App(PathIndex(list(map(str, paths)))))
        self.runs = [run["name"] for run in self.client.get("runs").json["runs"]]
        self.count = 0

    def same(self, route, tidy=lambda answer: answer, **params):
        """Returns the server's answer."""
        given = {
            name: str(it).lower() if isinstance(it, bool) else it
            for name, it in params.items()
            if it is not None
        }
        url = f"{route}?{urlencode({'run': self.runs[0], **given}, doseq=True)}"
        while (served := self.client.get(url)).status_code == 202:
            pass
        assert served.status_code == 200, served.text
        held = self.page.evaluate("url => opclockAnswer(url).then(JSON.stringify)", url)
        expected = tidy(served.json)
        assert without_extras(tidy(json.loads(held)), expected) == expected, url
        self.count += 1
        return served.json


def without_extras(held, served):
    """A report's answers may have further fields."""
    if isinstance(held, dict) and isinstance(served, dict):
        return {key: without_extras(it, served[key]) for key, it in held.items() if key in served}
    if isinstance(held, list) and isinstance(served, list) and len(held) == len(served):
        return list(map(without_extras, held, served))
    return held


def check_tables(twins):
    def ops(**params):
        return twins.same("ops", critical=True, **params)

    for by in GROUPINGS:
        [largest] = ops(by=by, limit=1)["rows"]
        twins.same("details", by=by, key=largest["key"])
        ops(by=by, sort="name", descending=False, per_step=True, offset=1, limit=50)
        ops(by=by, sort="device_busy_ns", descending=False, search=largest["key"][1:4].upper())
    page = ops(search="conv")
    for device in page["devices"][:2] if len(page["devices"]) > 1 else ():
        ops(device=device)
    deepest = max(ops(by="scope", tree=True, sort="calls")["rows"], key=lambda row: row["depth"])
    ops(by="scope", nested=True)
    ops(by="scope", tree=True, open="")
    ops(by="scope", tree=True, open="", reveal=deepest["key"])
    ops(by="scope", tree=True, open="", search=deepest["key"][-4:])


def check_graph(twins):
    def tidy(picture):
        links = [link | {"copies": sorted(link["copies"])} for link in picture["links"]]
        return picture | {"links": sorted(links, key=str)}

    for detail in ("main", "timed", "all"):
        closed = twins.same("graph", tidy, detail=detail, open=[""], critical=True)
        groups = [box for box in closed["boxes"] if box["kind"] != "node"]
        opened = [box["id"] for box in groups[::2]]
        twins.same("graph", tidy, detail=detail, open=opened, per_step=True, search="O")
        chosen = [("node", it["key"]) for it in closed["hot_spots"][:1]]
        chosen += [("type", it["type"]) for it in closed["hot_spots"][:1]]
        chosen += [("scope", it["key"]) for it in groups if it["by"] == "scope"][:1]
        for (by, key), reveal in product(chosen, (False, True)):
            twins.same("graph", tidy, detail=detail, open=[""], by=by, key=key, reveal=reveal)


def check_timeline(twins):
    def drawn(window):
        """Labels are numbered in another order, and a half may be rounded either way."""
        return [
            row | {"label": None, "cell_level": [it >> 4 for it in levels]}
            for row in window["rows"]
            for levels in [base64.b64decode(row["cell_level"])]
        ]

    def less(field):
        return lambda answer: answer | {field: None}

    outline = twins.same("timeline_outline", less("has_bookkeeping"))
    if not outline["lanes"]:
        return
    span = twins.same("timeline_opening")["span"]
    rows = range(min(40, outline["lanes"][-1]["first_row"] + outline["lanes"][-1]["rows"]))
    highlights = [("text", "a"), ("kind", "kernel,h2d"), ("critical", "")]
    highlights += [
        (by, twins.same("ops", by=by, critical=True, limit=1)["rows"][0]["key"]) for by in GROUPINGS
    ]
    for pixels, (by, key) in zip(cycle((7, 60, 500)), highlights):
        size = {"pixels": pixels, "pixel_ns": (span["end"] - span["start"]) // pixels + 1}
        twins.same("timeline_window", drawn, rows=rows, start=span["start"], by=by, key=key, **size)
        for move in ("stay", "previous"):
            place = {"move": move, "time": (span["start"] + span["end"]) // 2}
            twins.same("timeline_locate", less("hidden"), by=by, key=key, **place)
    for row in rows[:: len(rows) // 8 + 1]:
        if event := twins.same("timeline_probe", row=row, **span)["event"]:
            twins.same("timeline_links", event=event["event"])
            twins.same("details", lambda it: it["event"], event=event["event"])
            for direction in ("left", "right", "up", "down"):
                twins.same("timeline_walk", event=event["event"], direction=direction)


@pytest.mark.parametrize(
    "write",
    [
        write_offload,
        lambda folder: write_job(folder, 2, kernels=30),
        lambda folder: SAMPLES / "tf-keras.xplane.pb",
    ],
    ids=["offload", "ranks", "keras"],
)
def test_a_report_answers_as_the_server_does(page, tmp_path, write):
    path = write(tmp_path / "run")
    opclock.load(path).export(tmp_path / "report.html", "html")
    twins = Twins(page, tmp_path / "report.html", path)
    check_tables(twins)
    check_graph(twins)
    check_timeline(twins)
    for choice in [{"step": it["number"]} for it in twins.same("run_info")["steps"][-1:]]:
        twins.same("ops", critical=True, per_step=True, **choice)
        twins.same("timeline_opening", **choice)
    assert twins.count > 80


def test_a_comparison_is_filtered_and_sorted_as_by_the_server(page, tmp_path):
    changed = [("net/conv/Conv2D", "Conv2D", (), 20, 1800), ("net/Extra", "Abs", (), 5, None)]
    for step in range(4):
        write_step(tmp_path / "base", step)
        write_step(tmp_path / "new", step, [*changed, *MODEL[2:]])
    base, new = (opclock.load(tmp_path / it) for it in ("base", "new"))
    base.compare(new, html=tmp_path / "report.html")
    twins = Twins(page, tmp_path / "report.html", tmp_path / "new", tmp_path / "base")
    asked = {"base": "base", "warm_up": False}
    for show, sort, descending in product(
        ("all", "significant", "removed"), ("size", "name", "change_share"), (False, True)
    ):
        assert twins.same("compare", show=show, sort=sort, descending=descending, **asked)["rows"]
    for depth in (None, 1, 2, 6):
        assert twins.same("compare", by="scope", nested=True, depth=depth, search="NET", **asked)[
            "rows"
        ]
    assert twins.same("compare_graph", lambda it: it["boxes"][">net"], open=[""], **asked)

"""A trace may describe its machine, secrets included. That is never stored, served or exported."""

import base64
import gzip
import json
import re
from pathlib import Path

import pytest
from werkzeug.test import Client

import opclock
from opclock.query.registry import DOWNLOADS, QUERIES
from opclock.server.app import App
from vendors.constructed import rocprof_process, save_rocprof, training_export
from xla.spaces import event, plane

SECRET = "hunter2-planted"
CONTROL = "VisibleOperator"
"""An operator's name, which shows that each search would find what is there."""
SAMPLES = Path(__file__).parents[1] / "samples"
COMMAND = f"train --key {SECRET}" + " --flag" * 5000
"""Long, because the cache leaves out small files."""
MACHINE = {"host_name": SECRET, "env": {"TOKEN": SECRET}}


def chrome_trace(sample, operator, **fields):
    def write(folder):
        trace = json.loads((SAMPLES / sample).read_text().replace(operator, CONTROL))
        described = {"ph": "M", "name": "environment", "pid": 100, "args": {"command": COMMAND}}
        events = [*trace["traceEvents"], described]
        (folder / "trace.json").write_text(json.dumps({**fields, "traceEvents": events}))

    return write


def xspace(folder):
    host = plane("/host:CPU", {"main": [event(f"{CONTROL}:MatMul", 0, 5)]})
    environment = plane("Task Environment", {}, {"task": {"command_line_args": COMMAND}})
    (folder / "trace.xplane.pb").write_bytes(host + environment)


def nsight(folder):
    export = training_export(CONTROL)
    export.add("TARGET_INFO_SYSTEM_ENV", name="Environment", value=COMMAND)
    export.add("META_DATA_CAPTURE", name="PROCESS_0:COMMAND", value=COMMAND)
    export.add("PROCESSES", pid=export.pid, name=SECRET)
    export.add("ProcessStreams", contentId=export.string(f"TOKEN={SECRET}"))
    export.tables["TARGET_INFO_GPU"][1]["uuid"] = SECRET
    export.save(folder / "report.sqlite")


def rocprof(folder):
    process = rocprof_process(f"aten::{CONTROL}")
    process["metadata"] |= {"node": MACHINE, "command": [COMMAND], "config": MACHINE}
    process["code_objects"] = [{"uri": f"file:///{SECRET}"}]
    process["agents"][2]["uuid"] = SECRET
    save_rocprof(folder / "results.json", process)


TRACES = {
    "kineto": chrome_trace(
        "kineto-gpu.json",
        "aten::copy_",
        **MACHINE,
        traceName=SECRET,
        distributedInfo={"rank": 0, "world_size": 1, **MACHINE},
        deviceProperties=[{"id": 1, "name": "NVIDIA H100", "uuid": SECRET}],
    ),
    "tensorflow": chrome_trace("tf-trace.json", "MatMul", metadata=MACHINE, otherData=MACHINE),
    "xplane": xspace,
    "nsight": nsight,
    "rocprof": rocprof,
}


@pytest.fixture(params=TRACES)
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setenv("OPCLOCK_CACHE", str(tmp_path / "cache"))
    (tmp_path / "run").mkdir()
    TRACES[request.param](tmp_path / "run")
    assert SECRET.encode() in next((tmp_path / "run").iterdir()).read_bytes()
    return tmp_path / "run"


def check(text):
    assert CONTROL in text
    assert SECRET not in text


def test_no_route_serves_it_and_the_cache_does_not_hold_it(folder):
    client = Client(App([("", str(folder))]))
    [run] = client.get("/runs").json["runs"]
    answers = []
    for route in ("runs", "status", *QUERIES, *DOWNLOADS):
        while (answer := client.get(f"/{route}?run={run['name']}")).status_code == 202:
            continue
        answers.append(answer.text)
    check("".join(answers))
    opclock.load(folder).ops()
    entries = [path for path in (folder.parent / "cache").rglob("*") if path.is_file()]
    check("".join(path.read_text("latin-1") for path in entries))


def test_no_export_holds_it(folder):
    run, path = opclock.load(folder), folder.parent / "export"
    for options in ({"format": "chrome"}, {"format": "csv", "table": "events"}, {"format": "csv"}):
        run.export(path, **options)
        check(path.read_text())
    run.export(path, format="html")
    parts = re.findall(r">(H4sI[\w+/=]+)<", page := path.read_text())
    check(page + "".join(gzip.decompress(base64.b64decode(part)).decode() for part in parts))

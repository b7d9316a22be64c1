import json

from playwright.sync_api import expect


def write_trace(folder):
    spans = [
        ("user_annotation", "ProfilerStep#1", 0, 100_000),
        ("python_function", "train.py(1): main", 0, 100_000),
        ("user_annotation", "preprocess", 1_000, 62_000),
        ("python_function", "data.py(7): tokenize", 2_000, 60_000),
        ("python_function", "torch/nn/functional.py(5): relu", 70_000, 25_000),
        ("cpu_op", "aten::relu", 71_000, 20_000),
    ]
    events = [
        {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": length}
        for category, name, start, length in spans
    ]
    folder.mkdir()
    (folder / "run.pt.trace.json").write_text(json.dumps({"traceEvents": events}))


def test_the_overview_leads_to_the_slow_function(open_tab, logdir):
    write_trace(logdir / ".frames")
    (logdir / ".frames").rename(logdir / "python-frames")
    tab = open_tab(run="python-frames", tab="overview")
    expect(tab.get_by_role("heading", name="Idle time by region")).to_be_visible()
    tab.locator("[data-code=slow_python]").get_by_role("button").first.click()
    row = tab.get_by_role("row").filter(has_text="tokenize")
    expect(row.locator("[data-field=python_ns]")).to_have_text("60.00 ms")
    flames = tab.get_by_role("group", name="Flame graph").get_by_role("button")
    expect(flames).to_have_text(["main · train.py:1", "tokenize · data.py:7"])
    tab.get_by_label("Library frames").check()
    expect(flames).to_have_count(3)
    flames.filter(has_text="relu").click()
    expect(flames).to_have_text(["main · train.py:1", "relu · functional.py:5"])

    tab.get_by_role("button", name="What if").click()
    expect(tab.locator(".whatif-headline")).to_contain_text("~90.00 ms in place of 100.00 ms")

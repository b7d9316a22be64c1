import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest


def test_json_has_times_and_edges(exported, odd_name):
    graph = json.loads(exported("json", per_step=True).read_bytes())
    nodes = {node["key"]: node for node in graph["nodes"]}
    conv, weights = nodes["net/conv"], nodes["net/weights"]
    assert (conv["calls"], conv["device_ns"], conv["device_busy_ns"]) == (1, 4_000, 3_000)
    assert conv["estimated"] and conv["on_device"] and conv["path"] == ["net", "conv"]
    assert (weights["calls"], weights["total_ns"]) == (0, None)
    assert (graph["steps"], graph["matched_share"]) == (2, 1)
    fields = ("source", "target", "port", "bytes")
    assert {tuple(edge[it] for it in fields) for edge in graph["edges"]} == {
        ("net/weights", "net/conv", 0, 16),
        ("net/conv", odd_name, 0, 2048),
        ("net/weights", odd_name, None, None),
    }


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_names_as_text(exported):
    drawn = subprocess.run(["dot", "-Tsvg", exported("dot")], capture_output=True, check=True)
    assert not drawn.stderr
    svg = ElementTree.fromstring(drawn.stdout)
    texts = {it.text for it in svg.findall(".//{*}text")}
    assert {"net", "conv", "Conv2D", "10.01 µs", "2.0 KiB"} <= texts
    assert '=cmd "a" \\N &lt; <b>\\n\\x1b[31m é%d' in texts
    assert sum(text.startswith("~") for text in texts) == 1
    classes = [it.get("class") for it in svg.findall(".//{*}g")]
    assert [classes.count(it) for it in ("cluster", "node", "edge")] == [1, 3, 3]

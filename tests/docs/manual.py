"""The manual's pages and examples, and a folder that has the files which they speak of."""

import gzip
import re
import shutil
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^(<!-- not run: .+? -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
WITH_TENSORFLOW = ("README.md", "docs/formats/notifications.md", "docs/recording.md")
"""The Python of the other pages runs beside PyTorch."""

_CAPTURES = ROOT / "tests/compatibility/captures/0.1.0"
_RUNS = {
    "keras_fit": ("train", "before", "after"),
    "notifications": ("detector", "detector-on-cpu"),
}


class Example(NamedTuple):
    page: str
    line: int
    language: str
    code: str
    is_run: bool

    @property
    def place(self):
        return f"{self.page}:{self.line}"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def _examples_in(page):
    text = page.read_text("utf-8")
    for found in FENCED.finditer(text):
        line = text.count("\n", 0, found.start(3)) + 1
        yield Example(name_of(page), line, found[2], found[3], not found[1])


EXAMPLES = [it for page in PAGES for it in _examples_in(page)]


def to_run(language):
    return [it for it in EXAMPLES if it.language == language and it.is_run]


def furnish(folder):
    for capture, runs in _RUNS.items():
        for run in runs:
            shutil.copytree(_CAPTURES / capture, folder / "logs" / run)
    trace = (ROOT / "tests/samples/kineto-gpu.json").read_bytes()
    (folder / "trace.json.gz").write_bytes(gzip.compress(trace))


def save_onnx_model(path):
    import onnx

    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> net (float[N,3,224,224] x) => (float[N,3,1,1] y)'
        "{ y = GlobalAveragePool(x) }"
    )
    onnx.save(model, path)

from pathlib import Path

import pytest

import opclock

SAMPLES = Path(__file__).parents[1] / "samples"


class Report:
    def __init__(self, *paths):
        self.run = opclock.load(*paths)
        self.trace = self.run._trace
        self.notes = {it["code"]: it["message"] for it in self.run.summary()["diagnostics"]}

    def rows(self, by="node", **options):
        return {row["key"]: row for row in self.run.ops(by, **options)}

    def totals(self, by="node", **options):
        return {key: row["total_ns"] for key, row in self.rows(by, **options).items()}


@pytest.fixture
def sample():
    return lambda name: (SAMPLES / name).read_text()


@pytest.fixture
def read(tmp_path):
    """Load texts as the files of one run."""

    def load(*texts, encoding="utf-8"):
        paths = [tmp_path / f"report{number}.txt" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode(encoding))
        return Report(*paths)

    return load

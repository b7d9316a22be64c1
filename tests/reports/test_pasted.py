"""Reports give the same result after a paste or a spreadsheet."""

import csv
import io
import json
import re

import pytest

from opclock import InputError

ALIGNED = ["mxnet.dumps.txt", "tvm-debug-table.txt", "tvm-report.txt"]
SEPARATED = ["nnabla.csv", "tvm-report.csv"]
ALL = [*ALIGNED, *SEPARATED, "tfprof-op.txt", "tfprof-scope.txt"]


def each_line(change):
    return lambda text: "".join(f"{change(n, it)}\n" for n, it in enumerate(text.splitlines()))


def saved(rows, separator):
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(rows)
    return output.getvalue()


def cells_of(name, text):
    if name in SEPARATED:
        return list(csv.reader(io.StringIO(text)))
    if name in ALIGNED:
        return [re.split(r" {2,}(?!\(kB)", line.strip()) for line in text.splitlines()]
    return [line.split(",") for line in text.splitlines()]


def with_commas(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", re.sub(r"(?<=\d),(?=\d{3}\.)", "", text))


def notebook(output):
    cell = {"cell_type": "code", "outputs": [{"text": output}], "source": ["show(report)"]}
    return json.dumps({"cells": [cell], "nbformat": 4}, indent=1)


PASTES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n"),
    "other text": lambda text: f"Run 3 of 5, batch 32\n```\n{text}```\n\nDone in 4 s, 2 errors\n",
    "long log": lambda text: "step 1, loss 0.25\n" * 5000 + text,
    "upper case": str.upper,
    "lower case": str.lower,
    "log prefix": each_line(lambda n, it: f"2024-05-01 10:00:{n:02},{n * 7} INFO [app.py:9] {it}"),
    "comment": each_line(lambda n, it: f"# {it}"),
    "colour": each_line(lambda n, it: f"\x1b[32m{it}\x1b[0m"),
    "collapsed spaces": lambda text: re.sub(" +", " ", text),
    "hard spaces": lambda text: text.replace(" ", "\xa0"),
    "one column": lambda text: saved(([line] for line in text.splitlines()), ","),
    "not printed": lambda text: f"Out[3]: {text!r}\n",
    "notebook": lambda text: notebook(text.splitlines(keepends=True)),
    "notebook, not printed": lambda text: notebook([repr(text)]),
    "no last line end": str.rstrip,
}


def numbers(report):
    fields = ("calls", "host_ns", "device_ns", "total_ns", "min_ns", "max_ns")
    rows = {key.lower(): [row[it] for it in fields] for key, row in report.rows().items()}
    return rows, report.trace.peak_memory, list(report.notes)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("paste", PASTES)
def test_pasted(read, sample, name, paste):
    assert numbers(read(PASTES[paste](sample(name)))) == numbers(read(sample(name)))


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("decimals", [str, with_commas])
def test_saved_by_a_spreadsheet(read, sample, name, separator, decimals):
    rows = [[decimals(cell) for cell in row] for row in cells_of(name, sample(name))]
    width = max(map(len, rows))
    text = saved(
        [row + [""] * (width - len(row)) for row in [["My profile"], [], *rows]], separator
    )
    assert numbers(read(text, encoding="utf-16")) == numbers(read(sample(name)))


def test_markdown_with_other_column_order_and_a_total_row(read):
    report = read(
        "| Percent | Name | Duration (us) |\n|---|---|---|\n"
        "| 75.0 | a | 1.5 |\n| 25.0 | b | 0.5 |\n| | Total | 2.0 |\n"
    )
    assert report.totals() == {"a": 1_500, "b": 500}


@pytest.mark.parametrize(
    ("first", "second", "nanoseconds"),
    [("1,234", "2.50", 1_234_000), ("1,234", "2,50", 1_234), ("1.234,50", "2,50", 1_234_500)],
)
def test_other_cells_settle_a_comma(read, first, second, nanoseconds):
    text = f"Name;Duration (us);Percent\na;{first};1\nb;{second};1\n"
    assert read(text).totals()["a"] == nanoseconds


@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [
        ("1,234", "2", "decimals or thousands. Use the original"),
        ("1.234", "2,50", "decimals or thousands"),
        ("26.693.344", "2", "decimals or thousands"),
        ("#VALUE!", "2", "not a number"),
        ("-4", "2", "out of range"),
        ("1e40", "2", "out of range"),
    ],
)
def test_what_is_ambiguous_is_refused(read, first, second, problem):
    with pytest.raises(InputError, match=rf"line 2: Duration \(us\) is '{first}', .*{problem}"):
        read(f"Name;Duration (us);Percent\na;{first};1\nb;{second};1\n")


@pytest.mark.parametrize("name", ALL)
def test_the_last_of_several_reports_is_read(read, sample, name):
    once, twice = read(sample(name)), read(sample(name) * 2)
    assert twice.rows() == once.rows()
    assert list(twice.notes) == ["several_reports"]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("mxnet.dumps.txt", "FullyConnected     "),
        ("tvm-debug-table.txt", "relu   "),
        ("tvm-report.txt", "fused_argsort"),
        ("nnabla.csv", "second/affine"),
        ("tfprof-op.txt", "Conv2D    "),
    ],
)
class TestInterrupted:
    def test_by_a_log_line(self, read, sample, name, row):
        text = sample(name)
        report = read(text.replace(f"\n{row}", f"\nWARNING 3 workers are late\n{row}"))
        assert report.rows() == read(text).rows()
        assert "3 workers are late" in report.notes["lines_skipped"]

    def test_by_the_end_of_the_file(self, read, sample, name, row):
        text = sample(name)
        start = text.index(f"\n{row}") + 1
        whole = read(text).totals()
        for end in range(start + 1, text.index("\n", start), 3):
            report = read(text[:end])
            assert report.totals().items() <= whole.items() or "repeats_unusable" in report.notes
        assert "cut_short" in read(text[: start + len(row)]).notes


def test_an_editor_may_turn_the_spaces_within_a_title_into_a_tab(read, sample):
    text = sample("mxnet.dumps.txt")
    tabbed = text.replace("Use  (kB)", "Use\t(kB)")
    assert tabbed != text and numbers(read(tabbed)) == numbers(read(text))

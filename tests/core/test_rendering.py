"""Every front shows a table in the same words and marks."""

import json
import re
from html import unescape
from pathlib import Path

import pytest
from msgspec import Struct

from opclock.cli.options import Format
from opclock.cli.output import print_answer
from opclock.query.table import Column, TableAnswer
from opclock.render.blocks import table_markdown
from opclock.render.cells import format_cell
from opclock.render.rows import rows_of, table_of

TAB_CELLS = Path(__file__).parents[2] / "frontend/src/components/table/cells.json"
COLUMNS = [
    Column("name", "Name", "text"),
    Column("time_ns", "Time", "ns"),
    Column("bytes", "Bytes", "bytes"),
    Column("memory", "Memory", "text"),
]
CELLS = [["Name", "Time", "Memory"], ["[b]a<i>", "~1.50 µs", "pinned"], ["b", "–", "pageable"]]


class Row(Struct):
    name: str
    time_ns: int | None
    memory: str
    estimated: bool = False
    bytes: int | None = None
    callers: list[str] = []


class Answer(TableAnswer[Row], kw_only=True):
    peak: int = 7


ROWS = [Row("[b]a<i>", 1500, "pinned", estimated=True), Row("b", None, "pageable")]
ANSWER = Answer(rows=ROWS, columns=COLUMNS, notes=["Half was recorded."])


@pytest.mark.parametrize(("unit", "value", "text"), json.loads(TAB_CELLS.read_bytes()))
def test_a_cell_reads_as_in_the_tab(unit, value, text):
    assert format_cell(value, Column("", "", unit)) == text


def test_terminal_prompt_notebook_and_markdown_hold_the_same_cells(capsys):
    print_answer(ANSWER, Format.table, [])
    terminal, rows = capsys.readouterr().out.splitlines(), rows_of(ANSWER)
    titles, _, *lines = terminal[:4]
    assert [re.split(r"\s{2,}", line) for line in (titles, *lines)] == CELLS
    assert terminal[4:] == ["~ marks an estimate.", "Half was recorded."]
    assert list(filter(None, repr(rows).splitlines())) == terminal
    in_html = re.findall(r"<t[hd] [^>]*>(.*?)</t[hd]>", rows._repr_html_())
    assert list(map(unescape, in_html)) == [cell for row in CELLS for cell in row]
    assert table_markdown(table_of(rows, COLUMNS)).splitlines() == [
        "| Name | Time | Memory |",
        "|---|--:|---|",
        "| `[b]a<i>` | \\~1.50 µs | `pinned` |",
        "| `b` | – | `pageable` |",
    ]


def test_json_has_every_field_and_csv_the_flat_ones_even_with_no_rows(capsys):
    print_answer(ANSWER, Format.json, [])
    assert set(json.loads(capsys.readouterr().out)) == {"rows", "notes", "peak", "diagnostics"}
    print_answer(Answer(rows=[], columns=COLUMNS), Format.csv, [])
    assert capsys.readouterr().out == "name,time_ns,memory,estimated,bytes\n"

import gzip
import json
import random

import msgspec
import pytest

from opclock import InputError
from opclock.decode import json_document, json_text
from opclock.decode.json_document import BARE, JsonDocument, load_json
from opclock.io.source import Source
from opclock.model.diagnostics import Diagnostics


class Row(msgspec.Struct):
    id: int
    name: str = ""
    size: float | None = None


ROWS = [
    {"id": n, "name": f"row {n}", "size": 1.5, "parts": [{"id": -1}, {"id": -2}], "note": "NOTE"}
    for n in range(40)
]
TEXT = json.dumps({"before": {"rank": 3}, "rows": ROWS, "after": [{"a": 1}, {"a": 2}]})


@pytest.fixture(params=[1 << 18, 333], autouse=True)
def chunk_size(request, monkeypatch):
    """Small chunks put a boundary inside every kind of token."""
    monkeypatch.setattr(json_text, "CHUNK_SIZE", request.param)
    monkeypatch.setattr(json_document, "CHUNK_SIZE", request.param)


@pytest.fixture
def stream(tmp_path):
    def read(content):
        path = tmp_path / "file.json"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        source, diagnostics = Source(str(path)), Diagnostics()
        document = JsonDocument(source, diagnostics)
        batches = document.batches({"rows": Row, BARE: Row}, ("before", "after"))
        rows = [row for _, batch in batches for row in batch]
        codes = {it.code for it in diagnostics} | ({"cut_short"} if source.cut_short else set())
        return rows, codes, document

    return read


@pytest.mark.parametrize(
    ("content", "reported"),
    [
        (TEXT, None),
        (json.dumps(json.loads(TEXT), indent=4, sort_keys=True).replace("\n", "\r\n"), None),
        (TEXT.encode("utf-8-sig"), None),
        (TEXT.encode("utf-16"), None),
        (TEXT.encode("utf-16-be"), None),
        (gzip.compress(TEXT.encode()), None),
        (TEXT.replace("1.5", '"1.5"'), None),
        (TEXT.replace("NOTE", '\\"},{\\"id\\": 1'), None),
        (TEXT.replace('"NOTE"', "18446744073709551615"), None),
        (TEXT.replace('"NOTE"}', '"NOTE",}').replace("}]", "},]"), "json_commas"),
        (TEXT.replace('"NOTE"},', '"NOTE"}\n'), "json_commas"),
        (TEXT.replace("NOTE", r"C:\Users\tom"), "json_escapes"),
        (TEXT.replace("NOTE", "C:\\Users\\"), "json_escapes"),
        (TEXT.replace("NOTE", 'say "hi" twice'), "json_escapes"),
        (TEXT.replace("NOTE", "a\tb"), "json_escapes"),
        (TEXT.replace("NOTE", r"\ud800"), "json_escapes"),
        (TEXT.encode().replace(b"NOTE", b"caf\xe9"), "json_encoding"),
        (TEXT.replace('"NOTE"', "NaN"), "json_values"),
        (TEXT.replace('"NOTE"', "-inf"), "json_values"),
        (TEXT.replace('"NOTE"', ""), "json_values"),
        (TEXT.replace('"NOTE"', "N/A"), "json_values"),
        (TEXT.replace('"NOTE"', "undefined"), "json_values"),
        (TEXT.replace('"NOTE"', "[0, 1, ..., 127]"), "json_values"),
        (TEXT.replace("1.5", "1,500000"), "json_numbers"),
        (TEXT.replace("1.5", "1,5e+00"), "json_numbers"),
        (TEXT.replace("NOTE", '{"device": "cpu", "dtype": "half"}(12): run'), "json_escapes"),
        (TEXT.replace("NOTE", 'lib = Library("a", "b")\n(1): <module>'), "json_escapes"),
        (TEXT[:-1], "json_brackets"),
        (TEXT.replace('"NOTE"}]', '"NOTE"}'), "json_brackets"),
        (TEXT.replace('"NOTE"}', '"NOTE"', 3), "json_brackets"),
        (f"Saved profile:\n```json\n{TEXT}\n```\n", "json_extra_text"),
        (TEXT + TEXT, "json_extra_text"),
    ],
    ids=lambda it: it if isinstance(it, str) and len(it) < 20 else "",
)
def test_a_repair_costs_no_element_and_is_reported(stream, content, reported):
    rows, codes, document = stream(content)
    assert rows == [Row(n, f"row {n}", 1.5) for n in range(40)]
    assert codes == ({reported} if reported else set())
    assert document.field("before", dict) == {"rank": 3}
    assert document.field("after", list) == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(
    "content", [json.dumps(ROWS)[:-1] + ",", json.dumps(ROWS)[1:], "\n".join(map(json.dumps, ROWS))]
)
def test_a_bare_list_may_lack_its_brackets(stream, content):
    rows, codes, _ = stream(content)
    assert [it.id for it in rows] == list(range(40))
    assert "json_brackets" in codes


@pytest.mark.parametrize(
    "note",
    ['x},{"id": 1, "name": "y"},{' * 20_000, [{"id": -1, "name": "inner"}] * 20_000],
    ids=["a string", "a list"],
)
def test_valid_json_loses_nothing_that_looks_like_its_elements(stream, note):
    long_rows = [row | {"note": note} if row["id"] in (20, 39) else row for row in ROWS]
    after = {"first": ROWS[0]}
    rows, codes, document = stream(json.dumps({"rows": long_rows, 'a "key"': 1, "after": after}))
    assert ([row.id for row in rows], codes) == (list(range(40)), set())
    assert document.field("after", dict) == after


def test_an_element_is_kept_at_any_depth_within_the_limit(stream):
    for depth in (*range(900, 990, 9), 990, 998):
        rows, codes, _ = stream(TEXT.replace('"NOTE"', "[" * depth + '"]"' + "]" * depth, 2))
        assert [row.id for row in rows] == list(range(40)), depth
        assert codes <= {"json_values"}


def test_repaired_strings_keep_their_text(stream):
    rows, _, _ = stream(b'[{"id": 1, "name": "C:\\Users\\tom"}, {"id": 2, "name": "caf\xe9"}]')
    assert [it.name for it in rows] == [r"C:\Users\tom", "café"]


@pytest.mark.parametrize(
    ("written", "size"), [("0,015", 0.015), ("1,234,567", 1234567), ("1,234", None)]
)
def test_a_comma_in_a_number_is_not_guessed_at(stream, written, size):
    assert stream(f'[{{"id": 1, "size": {written}, "name": "a"}}]')[0] == [Row(1, "a", size)]


def test_a_field_of_the_wrong_type_costs_only_itself(stream):
    rows, codes, _ = stream('[{"id": 1, "name": [], "size": 2}, {"name": "no id"}]')
    assert rows == [Row(1, "", 2)]
    assert codes == {"json_types", "json_damaged"}


def test_a_cut_keeps_every_whole_element(stream):
    ends = [TEXT.index(json.dumps(row)) + len(json.dumps(row)) for row in ROWS]
    for size in range(ends[0], ends[3]):
        rows, codes, _ = stream(TEXT[:size])
        assert rows == [Row(n, f"row {n}", 1.5) for n, end in enumerate(ends) if end <= size]
        assert codes & {"cut_short", "json_brackets"}


def test_a_cut_inside_gzip_keeps_what_came_before(stream):
    many = json.dumps([{"id": n} for n in range(20_000)])
    packed = gzip.compress(many.encode())
    rows, codes, _ = stream(packed[: len(packed) // 2])
    assert len(rows) > 5000
    assert [it.id for it in rows] == list(range(len(rows)))
    assert codes == {"cut_short"}


def test_damage_costs_only_the_elements_that_it_touches(stream):
    first, last = TEXT.index("row 2"), TEXT.index("row 37")
    for seed in range(300):
        pick = random.Random(seed)
        at = pick.randrange(first, last)
        junk = "".join(pick.choices('{}[]",:\\ x1\0', k=pick.randrange(4)))
        rows, codes, _ = stream(TEXT[:at] + junk + TEXT[at + pick.randrange(1, 30) :])
        kept = {it.id for it in rows} & set(range(40))
        assert len(kept) >= 38, seed
        assert codes or len(rows) >= 39, seed


def test_several_lists_come_in_the_order_of_the_file(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"b": ROWS, "skipped": ROWS, "a": ROWS[:2]}))
    document = JsonDocument(Source(str(tmp_path / "a.json")), Diagnostics())
    names = [name for name, batch in document.batches({"a": Row, "b": Row}) for _ in batch]
    assert names == ["b"] * 40 + ["a"] * 2
    assert document.field("skipped", list) is None


def test_a_small_document_loses_only_the_record_that_was_cut(tmp_path):
    path = tmp_path / "a.json"
    path.write_text('{"a": {"id": 1, "size": NaN,}, "b": {"id": 2, "size": 12')
    source = Source(str(path))
    assert load_json(source, Diagnostics(), dict[str, Row]) == {"a": Row(1)}
    assert source.cut_short


@pytest.mark.parametrize("content", ['{"a": <html>}', '{"a": ' + "[" * 5000, "[1, 2]"])
def test_an_unusable_document_is_refused(tmp_path, content):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=r"a\.json: (its JSON|.* limit on nesting)"):
        load_json(Source(str(tmp_path / "a.json")), Diagnostics(), dict[str, Row])

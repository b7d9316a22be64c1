import pytest

from opclock import InputError
from opclock.readers.mxnet.aliases import aliases_of

HEADER = "Name  Total Count  Time (ms)  Min Time (ms)  Max Time (ms)  Avg Time (ms)"
EARLY = f"""Device Storage
=================
{HEADER}
Memory: gpu/1  7  10.0000  1.0000  250.5000  124.7500
Memory: cpu_pinned/0  7  1.0000  1.0000  2.0000  0.5000

my domain
=================
{HEADER}
my counter  9  5.0000  1.0000  5.0000  2.0000

operator
=================
{HEADER}
_mul_scalar  2  0.5000  0.2000  0.3000  0.2500
_backward_mul_scalar  2  0.7000  0.3000  0.4000  0.3500
elemwise_add  2  0.1000  0.0500  0.0500  0.0500
_backward_add  2  0.2000  0.1000  0.1000  0.1000
CopyCPU2GPU  4  8.0000  1.0000  3.0000  2.0000
sgd_update in 2 parts  2  1.0000  0.5000  0.5000  0.5000
"""


def test_recorded_text_and_json_agree(read, sample):
    text, as_json = read(sample("mxnet.dumps.txt")), read(sample("mxnet.dumps.json"))
    assert text.rows() == as_json.rows()
    assert len(text.rows()) == 16
    row = text.rows()["Convolution"]
    assert [row[it] for it in ("calls", "total_ns", "min_ns", "max_ns")] == [
        3, 390_000, 114_000, 148_000,
    ]  # fmt: skip
    assert text.trace.peak_memory == {"CPU": 19_436}
    assert as_json.trace.peak_memory == {"CPU": 19_440}
    assert not text.notes and not as_json.notes


def test_backward_shares_the_scope_of_its_forward(read):
    report = read(EARLY)
    scopes = report.rows("scope")
    passes = {key: (row["forward_ns"], row["backward_ns"]) for key, row in scopes.items()}
    assert passes["_mul_scalar"] == (500_000, 700_000)
    assert passes["elemwise_add"] == (100_000, 200_000)
    assert report.totals("phase")["optimizer"] == 1_000_000


def test_counters_are_not_operators(read):
    report = read(EARLY)
    assert len(report.rows()) == 6
    assert report.rows()["CopyCPU2GPU"]["copy_ns"] == 8_000_000
    assert report.trace.peak_memory == {"GPU:1": 250_500, "CPU (pinned)": 2_000}


def test_doubling_is_suspected_only_where_every_count_is_even(read):
    assert "counted_twice" in read(EARLY).notes
    assert not read(EARLY.replace("CopyCPU2GPU  4", "CopyCPU2GPU  3")).notes


def test_a_table_pasted_without_its_title(read):
    assert read(EARLY[EARLY.rindex(HEADER) :]).totals() == read(EARLY).totals()


def test_a_dump_without_operators_is_refused(read):
    with pytest.raises(InputError, match="lists no operators"):
        read(EARLY[: EARLY.index("operator")])


@pytest.mark.parametrize(
    ("name", "aliases"),
    [
        ("broadcast_add", ("broadcast_plus",)),
        ("flip", ("reverse",)),
        ("_backward_reverse", ("_backward_flip",)),
        ("_backward_add", ("_backward_elemwise_add", "_backward_plus")),
        ("_rdiv_scalar", ("_RDivScalar",)),
        ("MatMul", ()),
        ("_backward_Convolution", ()),
    ],
)
def test_aliases(name, aliases):
    assert aliases_of(name) == aliases

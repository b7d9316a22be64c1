from built import Built, codes
from opclock.model.events import Kind


def test_bytes_have_no_total_where_one_size_is_unknown():
    built = Built()
    built.op("copy", 0, 100)
    built.launch(1, 2, (10, 20), kind=Kind.D2D, value=4000)
    built.launch(3, 4, (20, 520), kind=Kind.D2D)
    run = built.run()
    assert run.summary()["copies"]["d2d"] == {"count": 2, "sum_ns": 510, "bytes": None}
    assert codes(run.summary()) == {"copy_bytes_missing": 1}
    (row,) = run.transfers()
    assert (row["bytes"], row["bytes_per_second"]) == (None, 4e11)

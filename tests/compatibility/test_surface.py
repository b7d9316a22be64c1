from compatibility.surface import _arguments, breaks, pinned, surface


def test_nothing_public_is_withdrawn():
    before = pinned()
    assert "--fail-above" in before["$ opclock compare"]
    assert list(breaks(before, surface())) == []


def test_additions_pass_and_any_other_change_is_found():
    def broken_by(function):
        return list(breaks(_arguments("f", lambda a, b=1: 0), _arguments("f", function)))

    assert broken_by(lambda a=0, b=1, c=2, *, d=3: 0) == []
    assert broken_by(lambda a, b=2: 0) == ["f() lost b=1"]
    assert broken_by(lambda a, c=0, b=1: 0) == ["f() lost 1:b"]
    assert broken_by(lambda a, b=1, *, c: 0) == ["f() requires c now"]
    assert list(breaks({"f()": set()}, {})) == ["f() is gone"]

"""The terminal says what the tab says."""

import pytest

from compare.sketches import scaled, sketch
from opclock.cli.compare_report import print_text
from opclock.query.compare import CompareQuery, PageQuery, comparison_page, judged_comparison


@pytest.mark.parametrize(
    ("factor", "settings", "verdict"),
    [
        (0.5, {"noise": 0.001}, "significantly faster"),
        (1, {"noise": 0.001}, "no significant change"),
        (0.8, {"noise": 1, "steps": 3}, "too noisy to tell"),
        (0.5, {"steps": 1}, "too few samples to test"),
    ],
)
def test_a_verdict_has_the_same_words_in_both(capsys, factor, settings, verdict):
    base, new = sketch(**settings).trace(), sketch(scaled(factor), seed=1, **settings).trace()
    assert comparison_page(new, PageQuery(), [base], []).verdict == verdict
    print_text(judged_comparison([base], [new], CompareQuery(), None), limit=1)
    assert f"{verdict})" in " ".join(capsys.readouterr().out.split())

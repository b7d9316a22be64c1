"""HTML for notebooks. It names no colour, so that it suits a light and a dark page alike."""

from collections.abc import Iterable, Sequence
from html import escape

# Two dollar signs in a name must not start a formula.
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
_TEXT = "text-align:left;overflow-wrap:anywhere;min-width:6em"
_FIGURE = "text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums"


def html_paragraph(text: str) -> str:
    return f'<p class="{_NO_FORMULAS}">{escape(text)}</p>'


def html_table(columns: Iterable[tuple[Sequence[str], bool]]) -> str:
    """Each column has its title first, and says whether it is of figures."""
    cells = [
        [
            f'<{tag} style="padding:.25em .6em;{style}">{escape(cell)}</{tag}>'
            for row, cell in enumerate(column)
            for tag, style in [("td" if row else "th", _FIGURE if numeric else _TEXT)]
        ]
        for column, numeric in columns
    ]
    head, *rows = (f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    return (
        f'<table class="{_NO_FORMULAS}" style="margin:0 0 1em;table-layout:auto">'
        f"<thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"
    )

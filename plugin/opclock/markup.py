"""HTML for notebooks. It names no colour, so that it suits a light and a dark page alike."""

from collections.abc import Iterable, Sequence
from html import escape

# Two dollar signs in a name must not start a formula.
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
_SHORT = 24
_FIGURE = "text-align:right;font-variant-numeric:tabular-nums"


def html_paragraph(text: str) -> str:
    return f'<p class="{_NO_FORMULAS}">{escape(text)}</p>'


def html_table(columns: Iterable[tuple[Sequence[str], bool]]) -> str:
    """Each column has its title first, and says whether it is of figures."""
    cells = [
        [_cell("td" if row else "th", text, numeric) for row, text in enumerate(column)]
        for column, numeric in columns
    ]
    head, *rows = (f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    return (
        f'<table class="{_NO_FORMULAS}" style="margin:0 0 1em;table-layout:auto">'
        f"<thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _cell(tag: str, text: str, numeric: bool) -> str:
    """Only long text wraps, after a slash if it can."""
    wraps = not numeric and len(text) > _SHORT
    style = _FIGURE if numeric else "text-align:left"
    style += ";overflow-wrap:anywhere;min-width:14em" if wraps else ";white-space:nowrap"
    content = escape(text).replace("/", "/<wbr>") if wraps else escape(text)
    return f'<{tag} style="padding:.25em .6em;{style}">{content}</{tag}>'

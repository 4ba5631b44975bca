"""An executed notebook as one HTML page that needs no network."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import mistune
from latex2mathml.converter import convert
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from workbench.pages import render
from workbench.pipeline.model import versions

_TERMINAL_CODES = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class _WithMathML(mistune.HTMLRenderer):
    def block_math(self, text: str) -> str:
        return convert(text, display="block")

    def inline_math(self, text: str) -> str:
        return convert(text)


_markdown = mistune.create_markdown(renderer=_WithMathML(escape=False), plugins=["math", "table"])


def title_of(notebook: NotebookNode) -> str:
    """Return the heading on the notebook's first line, or "" if it has none."""
    first = notebook.cells[0] if notebook.cells else None
    headed = first and first.cell_type == "markdown" and first.source.startswith("# ")
    return first.source.partition("\n")[0].lstrip("# ") if first and headed else ""


def page(
    notebook: NotebookNode,
    parameters: Mapping[str, Any],
    *,
    title: str,
    code: bool = False,
) -> str:
    """Return the report of an executed notebook. Cells tagged `verdict` come first."""
    cells = list(notebook.cells)
    if title_of(notebook):
        cells[0] = NotebookNode(cells[0] | {"source": cells[0].source.partition("\n")[2]})
    cells.sort(key=lambda cell: "verdict" not in cell.metadata.tags)
    parts = [part for cell in cells if cell.source for part in _parts(cell, code)]
    return render(
        "report",
        title=title,
        parts=parts,
        code_style=HtmlFormatter().get_style_defs(".highlight") if code else "",
        parameters=parameters,
        versions=versions(),
    )


def _parts(cell: NotebookNode, code: bool) -> Iterator[str]:
    if cell.cell_type == "markdown":
        yield str(_markdown(cell.source))
    elif code:
        yield highlight(cell.source, PythonLexer(), HtmlFormatter())
    for output in cell.get("outputs", ()):
        if output.get("name") == "stdout":
            yield _as_text(output.text)
        else:
            yield _richest(output.get("data", {}))


def _richest(shown: Mapping[str, Any]) -> str:
    """Return the best form of one output that a page can show with no kernel."""
    if any(kind.startswith("application/vnd.holoviews") for kind in shown):
        return ""  # the loader that a live notebook needs
    if figure := shown.get("application/vnd.plotly.v1+json"):
        from plotly.io import to_html

        return to_html(figure, full_html=False, include_plotlyjs=False, validate=False)
    if "text/html" in shown:
        return shown["text/html"]
    for kind in ("image/svg+xml", "image/png", "image/jpeg"):
        if kind in shown:
            data = b64encode(shown[kind].encode()).decode() if "svg" in kind else shown[kind]
            return (
                f'<div class="picture"><img alt="A figure" src="data:{kind};base64,{data}"></div>'
            )
    for kind in ("text/markdown", "text/latex"):
        if kind in shown:
            return str(_markdown(shown[kind]))
    if "application/vnd.jupyter.widget-view+json" in shown:
        return ""
    return _as_text(shown["text/plain"]) if "text/plain" in shown else ""


def _as_text(text: str) -> str:
    return f"<pre>{escape(_TERMINAL_CODES.sub('', text))}</pre>" if text.strip() else ""

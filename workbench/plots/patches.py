"""Every reach into the private parts of Bokeh, HoloViews, hvplot and jupyter_bokeh.

`pyproject.toml` bounds those libraries' versions, and `tests/test_patches.py` checks that each
patch still applies.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import holoviews as hv
from bokeh.core.json_encoder import serialize_json
from bokeh.core.serialization import Serializer
from bokeh.protocol.messages.patch_doc import patch_doc
from holoviews.plotting.bokeh.element import ColorbarPlot
from holoviews.plotting.bokeh.styles import base_properties, fill_properties, line_properties
from jupyter_bokeh import BokehModel

__all__ = ["Canvas", "Hexagons", "drop_widths", "with_patience", "without_pause"]


def without_pause(loader: str) -> str:
    """Start hvplot's loader at once, as a widget in the next cell can beat its pause."""
    return loader.replace("setTimeout(load_or_wait, 100)\n", "load_or_wait()\n")


def with_patience(script: str) -> str:
    """Let a figure wait for Bokeh, which a reloaded notebook loads far later than in a second."""
    return script.replace("attempts > 100)", "attempts > 10000)")


def drop_widths(figure: Any) -> None:
    """Remove the width that hvplot gives each part. Any width, even None, fixes the figure's."""
    for part in figure.traverse(specs=[hv.Element, hv.NdOverlay, hv.Overlay]):
        options = dict(part.opts.get(backend="bokeh", defaults=False).kwargs)
        if "width" in options:
            del options["width"]
            part.id = None  # drops its options, and leaves those of its own parts
            part.opts(**options)


class Hexagons(hv.Points):
    """A hexagon about each point. As `Polygons`, a map's would take a millisecond each."""


class _HexagonsPlot(ColorbarPlot):
    style_opts = [*base_properties, *line_properties, *fill_properties, "cmap", "radius"]  # noqa: RUF012
    _plot_methods = {"single": "ngon"}  # noqa: RUF012

    def get_data(self, element: Any, ranges: Any, style: dict[str, Any]) -> tuple[Any, Any, Any]:
        return element.columns(), {"x": "x", "y": "y", "n": 6}, style


hv.Store.register({Hexagons: _HexagonsPlot}, "bokeh")


class Canvas(BokehModel):
    """jupyter_bokeh sends three messages for each change and two for each array, which makes
    hundreds for one redraw. Within `together` they all go as three."""

    _held: list[Any] | None = None

    @contextmanager
    def together(self) -> Iterator[None]:
        """Send the changes made in this block when it ends."""
        document: Any = self._document
        events: list[Any] = []
        self._held = events
        document.hold()
        try:
            with document.models.freeze():
                yield
        finally:
            document.unhold()
            self._held = None
            serializer = Serializer(references=document.models.synced_references, deferred=False)
            patch = serialize_json({"events": serializer.encode(events)})
            document.models.flush_synced(lambda model: not serializer.has_ref(model))
            for part in (serialize_json(patch_doc.create_header()), "{}", patch):
                self.send({"msg": "patch", "payload": part})

    def _document_patched(self, event: Any) -> None:
        if self._held is None:
            super()._document_patched(event)
        else:
            self._held.append(event)

    def close(self) -> None:
        with suppress(KeyError):  # raised on closing again, as collection does
            super().close()

"""A figure, table or sentence that is replaced in place."""

import json
from collections.abc import Callable
from itertools import chain, count, repeat
from typing import Any

import holoviews as hv
import ipywidgets as widgets
from bokeh.document import Document

from workbench.plots.html import as_html, is_plotly
from workbench.plots.patches import Canvas
from workbench.plots.theme import THEME

Zoom = dict[str, dict[str, float]]  # the start and end of each axis that the user has moved


class LiveView(widgets.GridBox):
    """Shows an item that `show` takes, and then each one given to `update`."""

    children: Any

    def __init__(self, item: Any) -> None:
        super().__init__()
        self._shape: object = None
        self.update(item)
        on_reload(self, self._rebuild)

    def _rebuild(self) -> None:
        self._shape = None
        self.update(self._item)
        self._shape = None  # the next update builds again, in case that was too soon as well

    def update(self, item: Any) -> None:
        """Send only the new data where the item has the shape of the last, so nothing flickers."""
        self._item = item
        parts = list(item) if isinstance(item, hv.Layout) else [item]
        parts = [part[()] if isinstance(part, hv.DynamicMap) else part for part in parts]
        shape = [_shape(part) for part in parts]
        if shape == self._shape:
            for child, part in zip(self.children, parts, strict=True):
                child.redraw(part)
            return
        old, self._shape = self.children, shape
        self.layout.grid_template_columns = f"repeat({min(len(parts), 2)}, minmax(0, 1fr))"
        zooms = [child.zoom() if isinstance(child, _Figure) else {} for child in old]
        self.children = list(map(_view, parts, chain(zooms, repeat({}))))
        for child in old:
            child.layout.close()
            child.close()


def connected(figure: Any) -> widgets.Widget:
    """Return a view of a figure that asks the kernel for more as the user zooms or clicks."""
    box = widgets.VBox([_Connected(figure)])
    on_reload(box, lambda: setattr(box, "children", [_Connected(figure)]))
    return box


def on_reload(widget: widgets.Widget, rebuild: Callable[[], object]) -> None:
    """Call `rebuild` whenever a page shows the widget anew.

    A reloaded page restores widgets before Bokeh has loaded, and knows only their first figure.
    """
    views = count()
    widget._view_count = 0
    widget.observe(lambda shown: shown.new > shown.old and next(views) and rebuild(), "_view_count")


def _shape(item: Any) -> object:
    """Return what must stay the same for HoloViews to update a plot without building it anew."""
    if not isinstance(item, hv.core.Dimensioned):
        return is_plotly(item)
    return item.traverse(lambda part: (type(part), part.label, part.dimensions(label=True)))


def _view(item: Any, zoom: Zoom) -> widgets.Widget:
    if isinstance(item, hv.core.Dimensioned):
        return _Figure(item, zoom)
    return _Drawn(item) if is_plotly(item) else _Text(item)


class _Connected(Canvas):
    """A figure whose streams, such as a zoom or a click, reach the kernel.

    HoloViews' own display would do this too, but asks a CDN for style sheets.
    """

    def __init__(self, figure: Any, zoom: Zoom | None = None) -> None:
        self._plot = hv.renderer("bokeh").get_plot(figure)
        self._plot.document = Document(theme=THEME)
        self.zoom_to(zoom or {})
        self._plot.document.add_root(self._plot.state)
        super().__init__(self._plot.state)

    def zoom_to(self, zoom: Zoom) -> None:
        for name, limits in zoom.items():
            getattr(self._plot.state, name).update(**limits)


class _Figure(_Connected):
    def __init__(self, figure: Any, zoom: Zoom) -> None:
        self._pipe = hv.streams.Pipe(data=figure)
        super().__init__(hv.DynamicMap(_rescaling, streams=[self._pipe], cache_size=1), zoom)

    def redraw(self, figure: Any) -> None:
        zoom = self.zoom()
        with self.together():
            self._pipe.send(figure)
            self.zoom_to(zoom)

    def zoom(self) -> Zoom:
        axes = {name: getattr(self._plot.state, name) for name in ("x_range", "y_range")}
        return {
            name: {"start": axis.start, "end": axis.end}
            for name, axis in axes.items()
            if getattr(axis, "reset_start", None) is not None
            and (axis.start, axis.end) != (axis.reset_start, axis.reset_end)
        }


def _rescaling(data: Any) -> Any:
    """Let the axes follow the data."""
    return data.map(lambda part: part.opts(framewise=True), hv.Element, clone=False)


class _Text(widgets.HTML):
    def __init__(self, item: Any) -> None:
        super().__init__()
        self.add_class("jp-RenderedHTMLCommon")
        self.redraw(item)

    def redraw(self, item: Any) -> None:
        self.value = "" if item is None else as_html(item)


class _Drawn(widgets.Output):
    def __init__(self, figure: Any) -> None:
        super().__init__()
        self.redraw(figure)

    def redraw(self, figure: Any) -> None:
        data = {"application/vnd.plotly.v1+json": json.loads(figure.to_json())}
        self.outputs = ({"output_type": "display_data", "data": data, "metadata": {}},)

"""Bokeh's marks, drawn by Matplotlib."""

from collections.abc import Iterator
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
from bokeh import models
from bokeh.models.annotations.geometry import BoxAnnotation, Span
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap, LogNorm, Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from workbench.errors import WorkbenchError

POINTS_PER_PIXEL = 0.55
MS_PER_DAY = 86_400_000  # Bokeh counts time in milliseconds, and Matplotlib in days
_MARKERS = {"circle": "o", "square": "s", "triangle": "^", "inverted_triangle": "v", "star": "*"}
_MARKERS |= {"diamond": "d", "cross": "+", "x": "x", "hex": "h", "plus": "P", "dash": "_"}
_BASELINES = {"middle": "center", "alphabetic": "baseline"}


def plain(text: Any) -> str:
    """Return text that Matplotlib will not read as a formula."""
    return str(text or "").replace("$", r"\$")


def factor_name(factor: Any) -> str:
    """Return a category's name. One of a box plot may have several levels."""
    return str(factor) if isinstance(factor, str) else ", ".join(factor)


class _Glyph:
    """A glyph's properties, with a value for each of its rows."""

    def __init__(self, renderer: Any, marks: "Marks"):
        self.data, self.marks = renderer.data_source.data, marks
        self.properties = renderer.glyph.properties_with_values(include_defaults=True)
        self.size = len(next(iter(self.data.values()), ()))

    def __getitem__(self, name: str) -> Any:
        spec = self.properties[name]
        if hasattr(spec, "field"):
            return self.data[spec.field]
        return [getattr(spec, "value", spec)] * max(self.size, 1)

    def at(self, name: str, axis: str) -> np.ndarray:
        shift = getattr(self.properties[name], "transform", None)
        offset = shift.value if isinstance(shift, models.Dodge) else 0
        return self.marks.places(axis, self[name])[: self.size] + offset

    def colours(self, part: str) -> np.ndarray:
        values = self[f"{part}_color"]
        mapper = getattr(self.properties[f"{part}_color"], "transform", None)
        if isinstance(mapper, models.ContinuousColorMapper):
            rgba = self.marks.shades(mapper).to_rgba(np.asarray(values, float))
        else:
            if isinstance(mapper, models.CategoricalColorMapper):
                palette = dict(zip(mapper.factors, mapper.palette, strict=False))
                values = [palette.get(value) for value in values]
            known = {value: to_rgba_array(value or "none") for value in set(values)}
            rgba = np.array([next(iter(known[value]), np.zeros(4)) for value in values])
        rgba = rgba.reshape(-1, 4)
        rgba[:, 3] *= np.resize(np.asarray(self[f"{part}_alpha"], float), len(rgba))
        return rgba

    @property
    def width(self) -> float:
        return float(next(iter(self["line_width"]), 1)) * POINTS_PER_PIXEL

    @property
    def dash(self) -> Any:
        pattern: Any = next(iter(self["line_dash"]), [])
        return pattern if isinstance(pattern, str) else (0, pattern) if len(pattern) else "-"

    @property
    def stroke(self) -> dict[str, Any]:
        return {"color": self.colours("line")[0], "lw": self.width, "ls": self.dash}


class Marks:
    """Draws one Bokeh plot's glyphs on Matplotlib axes. Each returns its legend's handle."""

    def __init__(self, plot: Any, axes: Any):
        self.plot, self.axes = plot, axes

    def places(self, axis: str, values: Any) -> np.ndarray:
        """Return where numbers, times or categories lie on the "x" or the "y" axis."""
        span, values = getattr(self.plot, f"{axis}_range"), np.asarray(values)
        if isinstance(span, models.FactorRange) and values.dtype.kind in "OUT":
            place = {factor_name(each): number + 0.5 for number, each in enumerate(span.factors)}
            return np.array([place.get(factor_name(value), np.nan) for value in values])
        if values.dtype.kind == "M" or any(isinstance(value, date) for value in values[:1]):
            values = values.astype("M8[ms]")
        timed = isinstance(getattr(self.plot, f"{axis}axis")[0], models.DatetimeAxis)
        return values.astype(float) / (MS_PER_DAY if timed else 1)

    def shades(self, mapper: Any) -> ScalarMappable:
        """Return a Bokeh colour scale as Matplotlib's."""
        scale = LogNorm if isinstance(mapper, models.LogColorMapper) else Normalize
        return ScalarMappable(scale(mapper.low, mapper.high), ListedColormap(mapper.palette))

    def draw(self, renderer: Any) -> Any:
        """Draw a renderer's glyph over those before it."""
        if isinstance(renderer, Span):
            return self.span(renderer)
        if isinstance(renderer, BoxAnnotation):
            return self._band(renderer)
        kind = type(getattr(renderer, "glyph", renderer)).__name__
        if not hasattr(self, f"_{kind.lower()}"):
            raise WorkbenchError(f"This figure has a {kind}, which cannot be saved for print.")
        glyph, before = _Glyph(renderer, self), set(self.axes.get_children())
        handle = getattr(self, f"_{kind.lower()}")(glyph) if glyph.size else None
        for artist in set(self.axes.get_children()) - before:
            artist.set(zorder=2, visible=renderer.visible)
        return handle

    def span(self, span: Any) -> None:
        """Draw a line across the whole plot."""
        across = span.dimension == "width"
        [place] = self.places("y" if across else "x", [span.location])
        look = {"color": span.line_color, "lw": span.line_width * POINTS_PER_PIXEL, "zorder": 2}
        line = self.axes.axhline if across else self.axes.axvline
        line(place, ls=(0, span.line_dash) if span.line_dash else "-", **look)

    def legend_entries(self, item: Any, handles: dict[Any, Any]) -> Iterator[tuple[Any, str]]:
        """Yield the handle and the words of a legend's item, or of each value that it groups."""
        renderer = item.renderers[0]
        if not hasattr(item.label, "field"):
            if handles.get(renderer):
                yield handles[renderer], plain(item.label.value)
            return
        glyph = _Glyph(renderer, self)
        colours = dict(zip(glyph.data[item.label.field], glyph.colours("fill"), strict=True))
        yield from ((Patch(color=colour), plain(label)) for label, colour in colours.items())

    def _band(self, box: Any) -> Any:
        look = {"fc": box.fill_color, "alpha": box.fill_alpha, "zorder": 2}
        if isinstance(box.left, Real):
            return self.axes.axvspan(*self.places("x", [box.left, box.right]), **look)
        return self.axes.axhspan(*self.places("y", [box.bottom, box.top]), **look)

    def _line(self, glyph: _Glyph) -> Any:
        return self.axes.plot(glyph.at("x", "x"), glyph.at("y", "y"), **glyph.stroke)[0]

    def _scatter(self, glyph: _Glyph) -> Any:
        x, y = glyph.at("x", "x"), glyph.at("y", "y")
        shapes = np.array([_MARKERS.get(name, "o") for name in glyph["marker"]])
        area = (np.asarray(glyph["size"], float) * POINTS_PER_PIXEL) ** 2
        fill, edge = glyph.colours("fill"), glyph.colours("line")
        for shape in np.unique(shapes):
            alike = shapes == shape
            look = {"c": edge[alike]} if shape in "+x_" else {"fc": fill[alike], "ec": edge[alike]}
            drawn = self.axes.scatter(
                x[alike], y[alike], area[alike], marker=shape, lw=glyph.width, **look
            )
        return drawn

    def _circle(self, glyph: _Glyph) -> Any:
        """Draw the outliers of a box plot, whose radius is in pixels."""
        return self.axes.scatter(glyph.at("x", "x"), glyph.at("y", "y"), 4, glyph.colours("fill"))

    def _lines(self, glyph: _Glyph, lines: Any) -> Any:
        colours, look = glyph.colours("line"), {"lw": glyph.width, "linestyle": glyph.dash}
        self.axes.add_collection(LineCollection(lines, colors=colours, **look))
        return Line2D([], [], color=colours[0], **look)

    def _multiline(self, glyph: _Glyph) -> Any:
        return self._lines(glyph, list(map(self._points, glyph["xs"], glyph["ys"])))

    def _segment(self, glyph: _Glyph) -> Any:
        ends = [np.column_stack([glyph.at(f"x{n}", "x"), glyph.at(f"y{n}", "y")]) for n in "01"]
        return self._lines(glyph, np.stack(ends, axis=1))

    def _vspan(self, glyph: _Glyph) -> Any:
        look = glyph.stroke
        return [self.axes.axvline(x, **look) for x in glyph.at("x", "x")].pop()

    def _hspan(self, glyph: _Glyph) -> Any:
        look = glyph.stroke
        return [self.axes.axhline(y, **look) for y in glyph.at("y", "y")].pop()

    def _shapes(self, glyph: _Glyph, corners: Any) -> Any:
        fill, edge = glyph.colours("fill"), glyph.colours("line")
        self.axes.add_collection(PolyCollection(corners, fc=fill, ec=edge, lw=glyph.width))
        self.axes.autoscale_view()
        return Patch(facecolor=fill[0])

    def _multipolygons(self, glyph: _Glyph) -> Any:
        pairs = zip(glyph["xs"], glyph["ys"], strict=True)
        return self._shapes(glyph, [self._points(xs[0][0], ys[0][0]) for xs, ys in pairs])

    def _ngon(self, glyph: _Glyph) -> Any:
        turns = np.arange(glyph["n"][0]) * 2 * np.pi / glyph["n"][0]
        corners = glyph["radius"][0] * np.column_stack([np.sin(turns), np.cos(turns)])
        return self._shapes(glyph, self._points(glyph["x"], glyph["y"])[:, None] + corners)

    def _patch(self, glyph: _Glyph) -> Any:
        return self._shapes(glyph, [self._points(glyph["x"], glyph["y"])])

    def _boxes(self, glyph: _Glyph, left: Any, right: Any, bottom: Any, top: Any) -> Any:
        corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
        return self._shapes(glyph, np.transpose(corners, (2, 0, 1)))

    def _quad(self, glyph: _Glyph) -> Any:
        sides = zip(("left", "right", "bottom", "top"), "xxyy", strict=True)
        return self._boxes(glyph, *(glyph.at(side, axis) for side, axis in sides))

    def _rect(self, glyph: _Glyph) -> Any:
        return self._boxes(glyph, *_about(glyph, "x", "width"), *_about(glyph, "y", "height"))

    def _hbar(self, glyph: _Glyph) -> Any:
        ends = glyph.at("left", "x"), glyph.at("right", "x")
        return self._boxes(glyph, *ends, *_about(glyph, "y", "height"))

    def _vbar(self, glyph: _Glyph) -> Any:
        ends = glyph.at("bottom", "y"), glyph.at("top", "y")
        return self._boxes(glyph, *_about(glyph, "x", "width"), *ends)

    def _image(self, glyph: _Glyph) -> None:
        x, y, wide, high = (glyph[name][0] for name in ("x", "y", "dw", "dh"))
        rgba = self.shades(glyph.properties["color_mapper"]).to_rgba(glyph["image"][0])
        self.axes.imshow(rgba, origin="lower", extent=(x, x + wide, y, y + high), aspect="auto")

    def _text(self, glyph: _Glyph) -> None:
        baseline = glyph["text_baseline"][0]
        look = {"ha": glyph["text_align"][0], "va": _BASELINES.get(baseline, baseline), "size": 6}
        places = glyph.at("x", "x"), glyph.at("y", "y")
        for x, y, text, colour in zip(*places, glyph["text"], glyph.colours("text"), strict=True):
            self.axes.text(x, y, plain(text), color=colour, clip_on=True, **look)

    def _points(self, xs: Any, ys: Any) -> np.ndarray:
        return np.column_stack([self.places("x", xs), self.places("y", ys)])


def _about(glyph: _Glyph, axis: str, size: str) -> tuple[np.ndarray, np.ndarray]:
    middle, half = glyph.at(axis, axis), np.asarray(glyph[size], float) / 2
    return middle - half, middle + half

"""Charts drawn with bqplot, sending only what changed."""

import io
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import bqplot
import ipywidgets
import numpy as np
from PIL import Image

from tdaxai.compiled import Floats
from tdaxai.plots.chart import Axis, Chart, Colors, Dots, Layer, Lines, Picture, Texts, number
from tdaxai.plots.style import INK, credit_colors

# Data is mapped onto fixed scales here, since a scale that moves redraws every mark again.
SPAN = 10_000
MARGINS = {"top": 6, "right": 10, "bottom": 38, "left": 56}
PIXELS_PER_CHARACTER = 6.0
LABELS = {"default_size": 11, "font_weight": "normal", "apply_clip": False}
MARKS = {Dots: bqplot.Scatter, Lines: bqplot.Lines, Texts: bqplot.Label, Picture: bqplot.Image}


class Panel(ipywidgets.VBox):
    """A live chart.

    Parameters
    ----------
    make_chart : callable
        Gives the chart to draw now.
    on_click : callable
        Takes the id of a clicked dot.
    on_drag : callable
        Takes the name of a draggable layer and its dots' new places, which stay inside the axes.
    on_grab : callable
        Takes the id of a dot when a drag begins, and None when it ends.
    """

    def __init__(
        self,
        make_chart: Callable[[], Chart],
        height: int = 270,
        on_click: Callable[[int], None] | None = None,
        on_drag: Callable[[str, Floats], None] | None = None,
        on_grab: Callable[[int | None], None] | None = None,
    ) -> None:
        self.make_chart = make_chart
        self._on_click = on_click
        self._on_drag = on_drag
        self._on_grab = on_grab
        self.chart: Chart | None = None
        self._scales = {
            name: bqplot.LinearScale(min=0, max=SPAN, allow_padding=False) for name in "xy"
        }
        self._axes = [
            bqplot.Axis(scale=self._scales["x"], label_offset="30px"),
            bqplot.Axis(scale=self._scales["y"], side="left", label_offset="46px"),
        ]
        ticks = {"scales": self._scales, "colors": ["var(--jp-ui-font-color2)"]} | LABELS
        self._ticks = [
            bqplot.Label(align="middle", y_offset=10, **ticks),
            bqplot.Label(align="end", x_offset=-5, **ticks),
        ]
        self.figure = bqplot.Figure(
            axes=self._axes,
            marks=self._ticks,
            padding_y=0,
            display_toolbar=False,
            layout={"width": "auto", "height": f"{height}px", "margin": "0"},
        )
        self.marks: dict[str, Any] = {}
        self.spares: dict[str, Any] = {}
        self._sent: dict[Any, dict[str, Any]] = {}
        self._title = ipywidgets.HTML()
        self._note = ipywidgets.HTML()
        super().__init__([self._title, self.figure, self._note])
        self.add_class("tdaxai-panel")

    def refresh(self) -> None:
        """Draw the current chart."""
        chart = self.chart = self.make_chart()
        self._title.value = _title_html(chart)
        kind = "tdaxai-note" if chart.layers else "tdaxai-note tdaxai-blank"
        self._note.value = f'<div class="{kind}">{escape(chart.note)}</div>'
        for widgets, traits in zip(
            zip(self._axes, self._ticks, strict=True),
            (_tick_traits(chart.x, False), _tick_traits(chart.y, True)),
            strict=True,
        ):
            self._update(widgets[0], traits[0])
            self._update(widgets[1], traits[1])
        marks = self._ticks + [self._draw(n, layer, chart) for n, layer in chart.layers.items()]
        room = (
            {"left": round(16 + PIXELS_PER_CHARACTER * chart.y.name_width)}
            if chart.y.name_width
            else {}
        )
        # bqplot's aspect ratio includes the margins.
        ratio = 1 + (MARGINS["left"] + MARGINS["right"] - MARGINS["top"] - MARGINS["bottom"]) / int(
            self.figure.layout.height.removesuffix("px")
        )
        shape = {
            "min_aspect_ratio": ratio if chart.square else 0.01,
            "max_aspect_ratio": ratio if chart.square else 100,
        }
        self._update(self.figure, {"marks": marks, "fig_margin": MARGINS | room} | shape)

    def _draw(self, name: str, layer: Layer, chart: Chart) -> Any:
        traits = _mark_traits(layer, partial(_to_scales, chart))
        if name not in self.marks:
            self.marks[name] = self._new_mark(name, layer, traits)
        mark = self.marks[name]
        if not isinstance(layer, Picture):
            self._update(mark, traits)
        elif not _same(self._sent.get(mark, {}).get("pixels"), layer.pixels):
            self._sent[mark] = {"pixels": layer.pixels}
            # bqplot redraws for another image but not for new bytes, so two take turns.
            self.spares[name].value = _png(layer.pixels)
            mark.pixelated = not layer.smooth
            mark.image, self.spares[name] = self.spares[name], mark.image
        return mark

    def _new_mark(self, name: str, layer: Layer, traits: dict[str, Any]) -> Any:
        scales = dict(self._scales)
        if isinstance(layer, Picture):
            self.spares[name] = ipywidgets.Image(format="png")
            traits = {"image": ipywidgets.Image(format="png"), "x": [0, SPAN], "y": [0, SPAN]}
        if isinstance(layer, Dots):
            scales["size"] = bqplot.LinearScale(min=0, max=traits["default_size"])
        mark = MARKS[type(layer)](scales=scales, **traits)
        if isinstance(layer, Dots):
            mark.on_element_click(partial(self._report, name, self._on_click))
        if isinstance(layer, Dots) and layer.draggable:
            mark.observe(partial(self._dragged, name), ["x", "y"])
            mark.on_drag_start(partial(self._report, name, self._on_grab))
            mark.on_drag_end(partial(self._dropped, name))
        return mark

    def _update(self, widget: Any, traits: dict[str, Any]) -> None:
        sent = self._sent.setdefault(widget, {})
        changed = {name: new for name, new in traits.items() if not _same(sent.get(name), new)}
        if changed:
            sent |= changed
            with widget.hold_sync(), widget.hold_trait_notifications():
                for name, value in changed.items():
                    setattr(widget, name, value)

    def _report(self, name: str, callback: Any, mark: Any, event: dict[str, Any]) -> None:
        ids = getattr(self.chart and self.chart.layers.get(name), "ids", None)
        index = event.get("data", event)["index"]
        if callback and ids is not None and index < len(ids):
            callback(int(ids[index]))

    def _dragged(self, name: str, change: Any) -> None:
        mark = change.owner
        chart = self.chart
        moved = {"x": mark.x, "y": mark.y}
        sent = self._sent[mark]
        if chart is None or self._on_drag is None or all(_same(sent[n], moved[n]) for n in "xy"):
            return
        # Sending a dot back to where the pointer just was would make it shake.
        sent |= moved
        shares = np.clip(np.column_stack([mark.x, mark.y]).astype(float) / SPAN, 0, 1)
        low, high = np.array([[chart.x.low, chart.y.low], [chart.x.high, chart.y.high]])
        self._on_drag(name, low + shares * (high - low))

    def _dropped(self, name: str, mark: Any, event: Any) -> None:
        mark.send_state(["x", "y"])
        if self._on_grab:
            self._on_grab(None)


def _to_scales(chart: Chart, xy: Any) -> tuple[Any, Any]:
    xy = np.asarray(xy, dtype=float)
    x = chart.x
    y = chart.y
    places = (xy - [x.low, y.low]) / [x.high - x.low, y.high - y.low] * SPAN
    places = np.clip(places, -10 * SPAN, 11 * SPAN).astype(np.float32)
    return np.ascontiguousarray(places[..., 0]), np.ascontiguousarray(places[..., 1])


def _tick_traits(axis: Axis, is_upright: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The traits of an axis, and of a mark for its tick labels.

    bqplot's own `tick_labels` keep stale text when the ticks move.
    """
    places = (np.array(list(axis.ticks)) - axis.low) / (axis.high - axis.low) * SPAN
    is_visible = bool(axis.ticks) and not axis.name_width
    line = {"label": axis.label, "tick_values": places, "visible": is_visible}
    along, across = "yx" if is_upright else "xy"
    texts = np.array(list(axis.ticks.values()), dtype=str)
    return line, {along: places, across: np.zeros(len(places)), "text": texts}


def _mark_traits(layer: Layer, place: Callable[[Any], tuple[Any, Any]]) -> dict[str, Any]:
    match layer:
        case Dots():
            x, y = place(np.reshape(layer.xy, (-1, 2)))
            return {
                "x": x,
                "y": y,
                "size": np.broadcast_to(layer.sizes, len(x)).astype(np.float32),
                "default_size": 400,
                "colors": _inked(layer.colors),
                "opacities": [layer.opacity],
                "marker": layer.marker,
                "fill": not layer.hollow,
                "stroke_width": 1.5 * layer.hollow,
                "enable_move": layer.draggable,
                "update_on_move": layer.draggable,
                "enable_hover": False,
            }
        case Lines():
            n = max(len(layer.curves), 1)
            length = max([2, *map(len, layer.curves)])
            padded = np.full((n, length, 2), np.nan)
            for row, curve in zip(padded, layer.curves, strict=False):
                row[: len(curve)] = curve
            x, y = place(padded)
            colors = np.resize(_inked(layer.colors), n).tolist()
            traits = {"x": x, "y": y, "colors": colors, "stroke_width": layer.width}
            if layer.filled:
                fill = {"fill": "inside", "fill_colors": colors, "stroke_width": 0}
                return traits | fill | {"fill_opacities": [layer.opacity] * n}
            dashes = "dashed" if layer.dashed else "solid"
            return traits | {"opacities": [layer.opacity] * n, "line_style": dashes}
        case Texts():
            x, y = place(np.reshape(layer.xy, (-1, 2)))
            texts = {"text": np.array(layer.texts, dtype=str), "colors": _inked(layer.colors)}
            return {"x": x, "y": y, "x_offset": layer.shift} | texts | LABELS
    return {}


def _title_html(chart: Chart) -> str:
    keys = [
        f'<span><i style="background:{_inked(color)[0]}"></i>{escape(name)}</span>'
        for name, color in chart.legend.items()
    ]
    if chart.limit is not None:
        ramp = ",".join(credit_colors(np.linspace(-1, 1, 17), 1))
        bar = f'<i style="width:64px;background:linear-gradient(90deg,{ramp})"></i>'
        ends = number(-chart.limit, 2), number(chart.limit, 2, signed=True)
        keys.append(f"<span>credit {ends[0]}{bar}{ends[1]}</span>")
    return f'<div class="tdaxai-title"><b>{escape(chart.title)}</b>{"".join(keys)}</div>'


def _inked(colors: Colors) -> list[str]:
    listed = [colors] if isinstance(colors, str) else colors or [INK]
    return ["var(--jp-ui-font-color1)" if color == INK else color for color in listed]


def _same(old: Any, new: Any) -> bool:
    if isinstance(new, np.ndarray) and old is not None:
        return old is new or np.array_equal(old, new, equal_nan=new.dtype.kind == "f")
    return old is not None and old == new


def _png(pixels: Any) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format="png", compress_level=1)
    return buffer.getvalue()

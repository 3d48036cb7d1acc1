"""Play, pause, step through and scrub a stream."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import ipywidgets
import traitlets

from tdaxai.widgets.shared.controls import button, menu
from tdaxai.widgets.shared.runner import Job, Runner

SECONDS_PER_FRAME = {"slow": 0.6, "normal": 0.14, "fastest": 0.0}
# A browser cannot slow the sender down, so even a hurried run leaves this long between frames.
SKIPPING_SECONDS = 0.1
SLIDER_STEPS = 200


class _Recording:
    """A stream with everything that it has yielded. Only the runner's thread extends it."""

    def __init__(self, stream: Iterator[Any]) -> None:
        self.frames: list[Any] = []
        self.furthest = 0
        self._stream = stream

    def reaches(self, index: int) -> bool:
        if index == len(self.frames) and (frame := next(self._stream, None)) is not None:
            self.frames.append(frame)
        return index < len(self.frames)


class Player(ipywidgets.HBox):
    """The controls of a run. Pauses and pace change what is seen, never the numbers.

    Attributes
    ----------
    playing : bool
        Set it to pause or to go on. Playing from the end starts again.
    pace : {"slow", "normal", "fastest"}
    frame : int
        The frame on show. Set it to look back.
    """

    playing = traitlets.Bool(False)
    pace = traitlets.Enum(list(SECONDS_PER_FRAME), "normal")
    frame = traitlets.Int(0, min=0)

    def __init__(self, runner: Runner, lock: Any, show: Callable[[list[Any]], None]) -> None:
        super().__init__()
        self._runner = runner
        self._lock = lock
        self._show = show
        self._recording = _Recording(iter(()))
        self._shown = -1
        self._at_end = False
        self._toggle = button("Play", lambda: setattr(self, "playing", not self.playing), 64)
        # The slider's range is fixed, since a browser answers a new range with a stale value.
        self._slider = ipywidgets.IntSlider(SLIDER_STEPS, max=SLIDER_STEPS, readout=False)
        self._slider.layout.width = "130px"
        self._notch = SLIDER_STEPS
        self._slider.observe(self._slide, "value")
        self.children = [
            self._toggle,
            button("Step", self.step),
            button("Reset", self.reset),
            self._slider,
            menu(self, "pace", "Pace", SECONDS_PER_FRAME.keys()),
        ]

    def load(self, stream: Iterator[Any], overlap: bool = False) -> None:
        """Drop the current run and play another."""
        with self._lock:
            self._recording = _Recording(stream)
            self._shown = -1
            self._at_end = False
            self._notch = self._slider.value = SLIDER_STEPS
            self._set_playing(True)
            self._runner.start(self._advance(self._recording, 0, onward=True), overlap)

    def play(self) -> None:
        """Go on, or start again from the end."""
        with self._lock:
            self._set_playing(True)
            start = 0 if self._at_end else self._shown + 1
            self._runner.start(self._advance(self._recording, start, onward=True))

    def pause(self) -> None:
        """Stay on the frame on show."""
        self._go_to(max(self._shown, 0))

    def step(self) -> None:
        """Show one more frame, and pause."""
        self._go_to(self._shown + 1)

    def reset(self) -> None:
        """Go back to the first frame, and pause."""
        self._go_to(0)

    def stop(self) -> None:
        """Drop all work."""
        with self._lock:
            self._runner.start(None)
            self._set_playing(False)

    def _go_to(self, index: int) -> None:
        with self._lock:
            self.stop()
            if index == self._shown:
                return
            if index < len(self._recording.frames):
                self._display(self._recording, index)
            else:
                self._runner.start(self._advance(self._recording, index, onward=False))

    def _advance(self, recording: _Recording, index: int, onward: bool) -> Job:
        began = time.monotonic()
        while recording.reaches(index):
            is_early = time.monotonic() - began < SKIPPING_SECONDS
            if not (onward and index and is_early and recording.reaches(index + 1)):
                yield partial(self._display, recording, index)
                if not onward:
                    return
                began = time.monotonic()
                if recording.reaches(index + 1):
                    self._runner.rest(began + SECONDS_PER_FRAME[self.pace] - time.monotonic())
            index += 1
        yield partial(self._finish, recording)

    def _display(self, recording: _Recording, index: int) -> None:
        if recording is self._recording:
            self._shown = index
            self._at_end = False
            self.frame = index
            recording.furthest = max(recording.furthest, index)
            if round(self._notch / SLIDER_STEPS * recording.furthest) != index:
                self._notch = round(SLIDER_STEPS * index / recording.furthest)
                self._slider.value = self._notch
        self._show(recording.frames[: index + 1])

    def _slide(self, change: Any) -> None:
        if change.new != self._notch:
            self._notch = change.new
            self._go_to(round(change.new / SLIDER_STEPS * self._recording.furthest))

    def _finish(self, recording: _Recording) -> None:
        if recording is self._recording:
            self._at_end = True
            self._set_playing(False)

    def _set_playing(self, playing: bool) -> None:
        self._toggle.description = "Pause" if playing else "Play"
        self.playing = playing

    @traitlets.observe("playing")
    def _obey(self, change: Any) -> None:
        if change.new != (self._toggle.description == "Pause"):
            (self.play if change.new else self.pause)()

    @traitlets.validate("frame")
    def _clip(self, proposal: Any) -> int:
        return min(proposal.value, max(len(self._recording.frames) - 1, 0))

    @traitlets.observe("frame")
    def _scrub(self, change: Any) -> None:
        if change.new != self._shown:
            self._go_to(change.new)

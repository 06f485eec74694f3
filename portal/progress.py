"""Shows how far a slow command has come: as one line on a terminal, and otherwise as a line now and then."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, TextIO

from portal.terminal import printable

_QUIET_SECONDS, _SECONDS_BETWEEN_REDRAWS, _SECONDS_BETWEEN_LOG_LINES = 1, 0.25, 5
_CLEAR_LINE = "\r\x1b[K"
# A redraw in the middle of other output would erase that line. A fork must not start with the lock taken.
_writing = threading.RLock()
os.register_at_fork(
    before=_writing.acquire, after_in_parent=_writing.release, after_in_child=_writing.release
)


class _Line:
    def __init__(self, title: str) -> None:
        self.title, self.text, self.stream = title, "", sys.stderr
        self.is_drawn = self.is_after_a_prompt = False
        self.ended, self._started = threading.Event(), time.monotonic()

    def keep_drawing(self) -> None:
        while not self.ended.wait(_SECONDS_BETWEEN_REDRAWS):
            if (seconds := time.monotonic() - self._started) > _QUIET_SECONDS:
                self._draw(f"{seconds // 60:.0f}:{int(seconds % 60):02} {self.text or self.title}")

    def _draw(self, said: str) -> None:
        width = os.get_terminal_size(self.stream.fileno()).columns or 80
        with _writing:
            if not self.is_after_a_prompt:
                self.is_drawn = True
                print(_CLEAR_LINE + said[: width - 1], end="", file=self.stream, flush=True)

    def keep_logging(self) -> None:
        while not self.ended.wait(_SECONDS_BETWEEN_LOG_LINES):
            if self.text:
                print(f"{self.text} so far", file=self.stream, flush=True)

    def clear(self) -> None:
        if self.is_drawn:
            self.is_drawn = False
            print(_CLEAR_LINE, end="", file=self.stream, flush=True)


class _ClearingStream:
    """Takes the line of progress away before other text reaches the terminal."""

    def __init__(self, stream: TextIO, line: _Line) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        with _writing:
            self._line.clear()
            if text:
                self._line.is_after_a_prompt = not text.endswith("\n")
            return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_lines: list[_Line] = []


@contextlib.contextmanager
def shown(title: str) -> Iterator[None]:
    """Shows the title and the time, and what the block reports."""
    line, streams, is_terminal = _Line(title), (sys.stdout, sys.stderr), sys.stderr.isatty()
    if is_terminal:
        sys.stdout, sys.stderr = (_ClearingStream(each, line) if each.isatty() else each for each in streams)
    thread = threading.Thread(target=line.keep_drawing if is_terminal else line.keep_logging, daemon=True)
    thread.start()
    _lines.append(line)
    try:
        yield
    finally:
        _lines.remove(line)
        line.ended.set()
        thread.join()
        line.clear()
        sys.stdout, sys.stderr = streams


def report(text: str, done: int = 0, total: int = 0) -> None:
    """Outside a command it does nothing."""
    for line in _lines[-1:]:
        line.text = printable(text).replace("\n", " ") + (f", {100 * done // total}%" if total else "")
        line.is_after_a_prompt = False

"""Counts of the operations that the host gives the device, and of its waits for the device."""

import collections
import contextlib
import sys
import threading

OPERATIONS = ("kernel", "library", "fill", "copy", "upload")
"""A download is not among them: it comes with a wait."""

_open_tallies = []
_lock = threading.Lock()


class Tally:
    def __init__(self):
        self.events = collections.Counter()
        """By kind, name, and the innermost line of xica that was running."""

    @property
    def operations(self):
        return self.by_line(*OPERATIONS).total()

    @property
    def waits(self):
        return self.by_line("wait").total()

    def by_line(self, *kinds):
        lines = collections.Counter()
        for (kind, _, line), count in self.events.items():
            if kind in kinds:
                lines[line] += count
        return lines

    def report(self, n_lines=15):
        rows = []
        for title, lines in (("operations", self.by_line(*OPERATIONS)), ("waits", self.by_line("wait"))):
            rows.append(f"{lines.total()} {title}")
            rows += [f"{count:8} {line}" for line, count in lines.most_common(n_lines)]
        return "\n".join(rows)


@contextlib.contextmanager
def counting():
    """Count what all threads do inside the block."""
    tally = Tally()
    _open_tallies.append(tally)
    try:
        yield tally
    finally:
        _open_tallies.remove(tally)


def record(kind, name=""):
    with _lock:
        for tally in _open_tallies:
            tally.events[kind, name, _line_of_xica()] += 1


def _line_of_xica():
    frame = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__", "").startswith("xica."):
            return f"xica/{frame.f_code.co_filename.rpartition('/xica/')[2]}:{frame.f_lineno}"
        frame = frame.f_back
    return "outside xica"

"""Warnings as plain lines, after a command's own output."""

import contextlib
import sys
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def warnings_last() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield
        finally:  # A warning may be what explains an error.
            for text in dict.fromkeys(str(warning.message) for warning in caught):
                print(f"Warning: {text}", file=sys.stderr)

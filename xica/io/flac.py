"""Positions in a FLAC file, which FFmpeg does not give."""

import re
from pathlib import Path

_START, _SEARCH_BYTES = re.compile(rb"fLaC[\0\x80]\0\0\x22"), 2**20


def stream_starts(path: Path) -> list[int]:
    """The offset of each of the files that were joined into this one."""
    found = []
    with path.open("rb") as file:
        for start in range(0, path.stat().st_size, _SEARCH_BYTES):
            file.seek(start)
            found += [start + match.start() for match in _START.finditer(file.read(_SEARCH_BYTES + 7))]
    return [0, *found[1:]]  # A tag may come before the first.


def first_sample(frame: bytes, block_size: int) -> int | None:
    """From a frame's header, which holds its number or that of its first sample, coded as in UTF-8.

    FFmpeg only counts the frames that it finds, which would hide a lost one.
    """
    if frame[:2] not in (b"\xff\xf8", b"\xff\xf9") or len(frame) < 5:
        return None
    length = 8 - (frame[4] ^ 0xFF).bit_length()
    number = frame[4] & (0x7F >> length)
    for byte in frame[5 : 4 + length]:
        number = number << 6 | byte & 0x3F
    return number if frame[1] & 1 else number * block_size

"""The pages of an Ogg file. A decoder drops a bad one, and its timestamps hide the loss."""

import zlib
from pathlib import Path

OUT_OF_TIME = "and the rest would be out of time."
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_HEADER_BYTES, _LAST_PAGE, _ONES = 27, 4, 2**32 - 1


def check_pages(path: Path, name: str) -> tuple[list[int], bool]:
    """Where each of the files that were chained into this one starts, and whether the last was cut short."""
    starts: list[int] = []
    next_pages: dict[bytes, int] = {}
    with path.open("rb") as file:
        while True:
            start, header = file.tell(), file.read(_HEADER_BYTES).ljust(_HEADER_BYTES)
            sizes = file.read(header[26])
            page = header[:22] + bytes(4) + header[26:] + sizes + file.read(sum(sizes))
            serial, number = header[14:18], int.from_bytes(header[18:22], "little")
            is_intact = _checksum(page) == header[22:26]
            if not is_intact or next_pages.get(serial, number) != number:
                break
            starts += [] if next_pages else [start]
            next_pages[serial] = number + 1
            if header[5] & _LAST_PAGE:
                del next_pages[serial]
        file.seek(start + 1)  # A bad page with no other after it is just the end of the file.
        if is_intact or b"OggS" in file.read(2**24):
            raise ValueError(f"{name} is damaged at byte {start:,}, {OUT_OF_TIME}")
    return starts or [0], bool(next_pages)


def _checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with the bits in reverse order, and without the inversions."""
    checksum = zlib.crc32(page.translate(_REVERSED_BITS), _ONES) ^ _ONES
    return checksum.to_bytes(4, "big").translate(_REVERSED_BITS)

"""A list of images and the recordings that go with them, as people and spreadsheets save it."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from .dialect import DELIMITERS, csv_reader
from .text import read_text

MAX_BYTES = 2**27
_IMAGE = re.compile(r"(?i)\.(png|jpe?g|jfif|jp2|gif|bmp|tiff?|webp|avif|heic|p[bgnp]m|tga)$")
_AUDIO = re.compile(r"(?i)\.(wave?|flac|mp4|webm|og[ga]|opus|mp3|m4a|aac|aif[fc]?|au|caf|sph|w64)$")
_SNIFFED_ROWS = 100


def read_pairs(path: Path) -> tuple[list[Path], list[Path]]:
    """The image and the recording of each pair. Suffixes tell the columns apart; others are ignored."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a list of files.")
    lines = read_text(path).splitlines()
    try:
        delimiter = max(DELIMITERS, key=lambda mark: _count_pairs(lines, mark))
        pairs = list(_pairs(lines, delimiter, path.parent))
    except (csv.Error, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error
    if not pairs:
        raise ValueError(f"{path} lists no pairs. It needs lines such as: cup.png,white.wav")
    return [image for image, _ in pairs], [recording for _, recording in pairs]


def _files(cells: list[str]) -> tuple[list[str], list[str]]:
    return list(filter(_IMAGE.search, cells)), list(filter(_AUDIO.search, cells))


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and the filled cells of each row that has any."""
    reader = csv_reader(lines, delimiter)
    for row in reader:
        if cells := list(filter(None, map(str.strip, row))):
            yield reader.line_num, cells


def _count_pairs(lines: list[str], delimiter: str) -> int:
    return sum(all(_files(cells)) for _, cells in itertools.islice(_rows(lines, delimiter), _SNIFFED_ROWS))


def _pairs(lines: list[str], delimiter: str, folder: Path) -> Iterator[tuple[Path, Path]]:
    for line, cells in _rows(lines, delimiter):
        images, recordings = _files(cells)
        others = set(cells) - {*images, *recordings}
        has_unknown = any((folder / cell).is_file() for cell in others if "." in cell)
        is_comment = cells[0].startswith("#") and not (folder / cells[0]).is_file()
        if is_comment or not (images or recordings or has_unknown):
            continue  # Or a title, a header or a total.
        if len(images) != 1 or not recordings or has_unknown:
            raise ValueError(
                f"line {line} needs one image (such as .png or .jpg) and a recording (such as .wav or "
                f".flac), but has {', '.join(map(repr, cells))}."
            )
        for recording in recordings:
            yield _located(folder, images[0], line), _located(folder, recording, line)


def _located(folder: Path, cell: str, line: int) -> Path:
    name = cell.replace("\\", "/")  # A list made on Windows.
    for spelling in (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))):  # Or on a Mac
        if (folder / spelling).is_file():
            return folder / spelling
    raise ValueError(
        f"line {line} names {cell!r}, and {folder / name} is not a file. "
        "Paths start from the folder of the list."
    )

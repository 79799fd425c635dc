"""Audio files whose recording or copy was interrupted. libsndfile reads a part of them and says nothing."""

import mmap
import re
import warnings
from pathlib import Path
from typing import Any

_WRONG_SIZE = re.compile(r"(?:RIFF|Riff size|FORM|Data Size) *: (\d+) \(should be (\d+)\)", re.IGNORECASE)
_MISCOUNTED_BYTES = 64  # Some programs count the header in.
_UNKNOWN_SIZES = (2**31, 2**32)  # A program that writes to a pipe puts about one of these.

_COUNTED_FORMATS = ("WAV", "WAVEX", "RF64", "AIFF", "AU", "CAF")
_SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_SAMPLE_BYTES |= dict.fromkeys(["PCM_S8", "PCM_U8", "ULAW", "ALAW"], 1)
_NOT_ZERO, _METADATA = re.compile(rb"[^\0]"), re.compile(rb"[\w ]{4}|ID3")
_MOST_PADDING = 2**12


def check_finished(path: Path, file: Any) -> None:
    """Refuse an open SoundFile that hides some of its samples, and warn if some are missing."""
    seconds = file.frames / file.samplerate
    if (hidden := _hidden_bytes(path, file)) > _MOST_PADDING:
        raise ValueError(
            f"The header of {path} counts {seconds:.2f} s, and {hidden:,} more bytes follow, as when a "
            "recorder is interrupted. `sox --ignore-length broken.wav whole.wav` recovers a WAV file."
        )
    if _is_cut(file.extra_info):
        warnings.warn(
            f"{path} was cut short. Only the {seconds:.2f} s that are there are used.", stacklevel=2
        )


def _is_cut(log: str) -> bool:
    if not (sizes := _WRONG_SIZE.search(log)):
        return "Last page lacks an end-of-stream bit" in log
    promised, found = map(int, sizes.groups())
    return promised - found > _MISCOUNTED_BYTES and all(abs(promised - n) > 2**16 for n in _UNKNOWN_SIZES)


def _hidden_bytes(path: Path, file: Any) -> int:
    """How much follows the last sample that the header counts, unless that is metadata or zeros."""
    import soundfile

    if file.format not in _COUNTED_FORMATS or file.subtype not in _SAMPLE_BYTES:
        return 0
    if path.stat().st_size - file.frames * file.channels * _SAMPLE_BYTES[file.subtype] <= _MOST_PADDING:
        return 0
    with path.open("rb") as raw, soundfile.SoundFile(raw) as watched:
        watched.seek(watched.frames)
        with mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = found.start() if (found := _NOT_ZERO.search(content, raw.tell())) else len(content)
            return 0 if _METADATA.match(content, start) else len(content) - start

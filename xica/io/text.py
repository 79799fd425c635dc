"""Text files in any common encoding."""

import contextlib
from pathlib import Path

_COMMON_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_OTHER_ENCODINGS = ["utf_32", "cp932", "gb18030", "cp949", "cp1250", "cp1251", "mac_roman"]


def read_text(path: Path) -> str:
    content = path.read_bytes()
    with contextlib.suppress(UnicodeDecodeError):  # Detection takes some valid UTF-8 for Windows-1252.
        if b"\0" not in content[:100]:
            return content.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    for encodings in (_COMMON_ENCODINGS, _OTHER_ENCODINGS):
        if (best := from_bytes(content, cp_isolation=encodings, threshold=1).best()) is not None:
            return str(best)
    raise ValueError(f"{path.name} is not text in a known encoding. Save it as UTF-8.")

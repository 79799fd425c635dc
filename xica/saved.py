"""One way to open whatever xica has saved."""

import os

from . import concepts
from ._core.archive import archive_kind
from .concepts.model import FORMAT
from .separation import result


def load(path: str | os.PathLike[str]) -> result.ICAResult | concepts.ConceptModel:
    """Read what a `save` method or a command wrote, as NumPy arrays. Nothing in the file is executed."""
    return (concepts.load_concepts if archive_kind(path) == FORMAT[0] else result.load)(path)

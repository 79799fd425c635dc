"""Source models: what a source is expected to look like. Each is a file, and a line in a registry here."""

from .base import SourceModel, TiedModel
from .contrast import LAPLACE, LOGCOSH, Fixed
from .spherical import GAUSS, Spherical
from .switching import Switching

MODELS: dict[str, SourceModel] = {
    "auto": Switching(LOGCOSH),
    "logcosh": Fixed(LOGCOSH),
    "laplace": Fixed(LAPLACE),
}
"""For `contrast` in ICA."""

TIED_MODELS: dict[str, TiedModel] = {
    "laplace": Spherical(LAPLACE),
    "gauss": Spherical(GAUSS),
}
"""For `model` in `auxiva`."""

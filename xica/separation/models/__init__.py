"""Source models: what a source is expected to look like. Each is a file, and a line in a registry here."""

from .base import SourceModel, TiedModel
from .contrast import LAPLACE, LOGCOSH, Fixed
from .learned import Learned
from .spherical import GAUSS, Spherical

MODELS: dict[str, SourceModel] = {
    "auto": Learned(),
    "logcosh": Fixed(LOGCOSH),
    "laplace": Fixed(LAPLACE),
}
"""For `contrast` in ICA."""

TIED_MODELS: dict[str, TiedModel] = {
    "laplace": Spherical(LAPLACE),
    "gauss": Spherical(GAUSS),
}
"""For `model` in `auxiva`."""

"""What a separation returns."""

__lazy_modules__ = ["xica._core.archive"]  # It brings zipfile and its compressors.

import dataclasses
import os

import numpy as np

from .._core.archive import read_archive, write_archive
from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array
from .._core.report import tally
from .unmixed import Unmixed

_FORMAT = ("ICAResult", 2)
_SINCE = {"rejected": 2, "_density": 2}


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ICAResult(Unmixed):
    """K sources from M channels of T samples. Arrays are of the input's kind and have its leading axes.

    Attributes
    ----------
    sources : (..., K, T)
        ``demixing @ (X - mean)``, each of unit power. Unless `init` set the order, the source with the
        largest total share of the channels' power comes first. A source's mixing entry is real and positive
        in the channel that it dominates most.
    demixing : (..., K, M)
    mixing : (..., M, K)
    mean : (..., M, 1)
        What was subtracted: zeros where the data was not centred.
    scale : (..., K)
        ``scale[..., None] * demixing`` is the matrix W that the iteration reached.
    subgaussian : (..., K)
        Which sources ``contrast="auto"`` found to be flatter than a Gaussian, such as a hum.
    identifiable : (..., K)
        False where other mixtures of some sources fit as well: several that cannot be told from Gaussian and
        were not told apart by their spectra, or real sub-Gaussian signals in complex data.
    rejected : (..., T)
        The samples that were left out of the fit as artefacts. The sources keep them.
    outlier : (...)
        The largest of a few samples that were fitted though they dwarf all others, or -1.
    objective : (...)
        J(W), in the input's coordinates.
    history : (..., iterations + 1)
        With ``history=True``, J at the start and after each iteration; a problem that stopped early repeats
        its last value. Otherwise the last axis is empty. A density is only fixed up to a factor, so where one
        is replaced, the earlier values are shifted to join the later ones.
    n_iter, converged : (...)
    status : (...)
        Values of `xica.Status`.
    rank : (...)
        The rank of the data. Sources beyond it are zero, as are their rows and columns in the matrices. With
        over 1,024 channels or no more samples than channels, it is only counted a little past `n_components`.
    method, kernels : str
        The method that was asked for, and whether it ran on "fused" or "reference" kernels.
    """

    scale: Array
    subgaussian: Array
    identifiable: Array
    outlier: Array
    objective: Array
    history: Array
    n_iter: Array
    converged: Array
    status: Array
    rank: Array
    rejected: Array
    method: str
    kernels: str
    _minimiser: Array
    """W in double precision. Rounded to single, an ill-conditioned W would no longer be converged."""
    _density: Array
    """Each source's learned score at the knots, and its level. The last axis is empty for other models."""

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write all fields to an .npz file that `xica.load` reads."""
        arrays = {name: x if isinstance(x, str) else to_numpy(x) for name, x in vars(self).items()}
        write_archive(path, *_FORMAT, arrays, overwrite)

    def __repr__(self) -> str:
        xp = namespace(self.sources)
        return (
            f"ICAResult(sources={tuple(self.sources.shape)} {self.sources.dtype}, method={self.method!r}, "
            f"converged={tally(self.converged)}, "
            f"n_iter<={int(xp.max(self.n_iter))}, kernels={self.kernels!r})"
        )


def load(path: str | os.PathLike[str]) -> ICAResult:
    """Read what `ICAResult.save` or `xica ica` wrote, as NumPy arrays. Nothing in the file is executed."""
    arrays = read_archive(path, *_FORMAT, (field.name for field in dataclasses.fields(ICAResult)), _SINCE)
    *batch, _, n_samples = arrays["sources"].shape
    older = {"rejected": np.zeros((*batch, n_samples), bool), "_density": arrays["demixing"][..., :0].real}
    return ICAResult(**older | arrays | {name: str(arrays[name]) for name in ("method", "kernels")})

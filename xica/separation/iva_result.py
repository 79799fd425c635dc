"""What a separation of whole spectrograms returns."""

import dataclasses

from .._core.backends import to_numpy
from .._core.interfaces import Array
from .._core.report import tally
from .unmixed import Unmixed


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class IVAResult(Unmixed):
    """K sources from M channels, in F bins of T frames. Arrays are of the input's kind.

    Attributes
    ----------
    sources : (..., F, K, T)
        ``demixing @ X``, at unit power in each bin of full rank. Listen to `project_back()`, not to these.
    demixing : (..., F, K, M)
    mixing : (..., F, M, K)
    mean : (..., F, M, 1)
        Zeros: spectra are not centred.
    scale : (..., F, K)
        ``scale[..., None] * demixing`` is the matrix W that the iteration reached.
    rank : (..., F)
    bases : (..., F, K, n_bases)
    activations : (..., T, K, n_bases)
        ILRMA's variance of source k is ``bases[:, k] @ activations[:, k].T``. AuxIVA has no bases.
    objective : (...)
        The negative log-likelihood per bin and frame, up to a term that depends on X alone.
    n_iter, converged, status : (...)
    method, kernels : str
        The update rule, and whether it ran on "fused" or "reference" kernels.
    """

    scale: Array
    rank: Array
    bases: Array
    activations: Array
    objective: Array
    n_iter: Array
    converged: Array
    status: Array
    method: str
    kernels: str

    def __repr__(self) -> str:
        return (
            f"IVAResult(sources={tuple(self.sources.shape)} {self.sources.dtype}, method={self.method!r}, "
            f"converged={tally(self.converged)}, n_iter<={to_numpy(self.n_iter).max()}, "
            f"kernels={self.kernels!r})"
        )

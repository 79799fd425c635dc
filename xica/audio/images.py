"""How the microphones hear the sources of a demixing matrix: formulas, and what the aligner needs of them."""

from .._core.backends import namespace
from .._core.interfaces import Array, Evaluator, Namespace
from .._core.linalg import invert_unit_rows, orthogonalise, power, row_power, to_double
from .alignment import align, pooled

BINS_PER_GROUP = 4
SILENCE = 1e-20
"""A power far below the rounding of spectra whose peak is 1."""


def unit_rows_and_images(xp: Namespace, W: Array, dewhitening: Array) -> tuple[Array, Array]:
    """Rows of unit length, and for each a row of what the microphones hear of it."""
    W = to_double(xp, W)
    unit = W / xp.sqrt(row_power(xp, W))
    return unit, xp.matmul(dewhitening, invert_unit_rows(xp, unit)[0]).mT


def source_powers(kernels: Evaluator, Z: Array, W: Array) -> Array:
    xp = namespace(Z)
    return kernels.map(
        _powers, Z, xp.empty(Z.shape, dtype=xp.float32, device=Z.device), xp.astype(W, Z.dtype)
    )


def _powers(xp: Namespace, Z: Array, W: Array) -> tuple[Array]:
    return (power(xp, W @ Z),)


def aligning_order(kernels: Evaluator, Z: Array, W: Array, dewhitening: Array, bin_hz: float) -> Array:
    """The order of W's rows in each bin. `dewhitening` takes Z to the microphones."""
    rows, directions = (namespace(Z).astype(x, Z.dtype) for x in kernels.run(_heard, None, W, dewhitening))
    return align(kernels, Z, rows, directions, bin_hz)


def _heard(xp: Namespace, _: None, W: Array, dewhitening: Array) -> tuple[Array, Array]:
    """Rows at the level at which the microphones hear each source, and the sources' directions."""
    unit, images = unit_rows_and_images(xp, W, dewhitening)
    length = xp.sqrt(row_power(xp, images) + SILENCE)
    # Close microphones hear all sources nearly alike. Orthogonal directions keep only how they differ.
    return length * unit, orthogonalise(xp, images / length + SILENCE)


def smooth_over_frequency(powers: Array) -> Array:
    """For each group of bins, the mean over a dozen bins around it."""
    own = pooled(powers, BINS_PER_GROUP) / (3.5 * BINS_PER_GROUP)
    mean = 1.5 * own
    mean[1:, ...] += own[:-1, ...]
    mean[:-1, ...] += own[1:, ...]
    return mean

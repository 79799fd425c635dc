import numpy as np
import pytest

from xica._core.backends import to_numpy
from xica._kernels import Kernels
from xica.audio.alignment import align


@pytest.mark.parametrize(("n_bins", "size"), [(8, 2), (200, 3), (1001, 4), (5000, 3), (300, 7)])
@pytest.mark.parametrize("cue", ["time", "place"])
def test_either_cue_alone_undoes_a_shuffle(convert, n_bins, size, cue):
    rng = np.random.default_rng(0)
    # The pattern in time drifts, so that the ends of the spectrum have nothing in common.
    turn = np.linspace(0, np.pi / 2, n_bins)[:, None, None]
    low, high = rng.standard_normal((2, size, 120))
    powers = np.exp(2 * (np.cos(turn) * low + np.sin(turn) * high)) * rng.exponential(
        size=(n_bins, size, 120)
    )
    directions = np.broadcast_to(np.eye(size), (n_bins, size, size))
    if cue == "time":
        directions = 0 * directions
    else:
        powers = np.ones_like(powers)
    shuffle = rng.permuted(np.tile(np.arange(size), (n_bins, 1)), axis=1)
    shuffled = (np.take_along_axis(x, shuffle[..., None], axis=1) for x in (np.sqrt(powers), directions))
    Z, directions, W = (convert(x.astype("c8")) for x in (*shuffled, np.tile(np.eye(size), (n_bins, 1, 1))))
    order = align(Kernels("reference"), Z, W, directions, 4.0)
    assert len(np.unique(np.take_along_axis(shuffle, to_numpy(order), axis=1), axis=0)) == 1

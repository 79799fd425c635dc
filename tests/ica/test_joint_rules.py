"""IP2 and IPA against ssspy, and IPA's inner problem against a search."""

import numpy as np
import pytest
import scipy.optimize

import xica
from tests.support import oracle
from tests.support.checks import assert_same_rows, minimiser, mixture
from xica.separation.rules.ipa import _solve_lqpqm


@pytest.mark.parametrize("method", ["ip2", "ipa"])
@pytest.mark.parametrize("n_sources", [3, 4])
def test_a_sweep_is_ssspys(method, n_sources):
    theirs = pytest.importorskip("ssspy.bss._update_spatial_model")
    x = oracle.whitened(mixture(n_sources, 500, "sparse", "complex128").signals)
    weights = oracle.logcosh_weight(abs(x))
    if method == "ip2":
        V = np.stack([oracle.expectation(phi, x) for phi in weights])
        W = theirs.update_by_ip2(np.eye(n_sources, dtype=complex)[None], V[None])[0]
    else:
        W = theirs.update_by_ipa(x[:, None], weights[:, None], max_iter=1000)[:, 0] @ np.linalg.pinv(x)
    result = xica.auxica(x, method=method, center=False, init=np.eye(n_sources), max_iter=1, tol=0)
    assert_same_rows(minimiser(result), W, 1e-6)
    assert result.objective == pytest.approx(oracle.objective(W, x), abs=1e-6)


@pytest.mark.parametrize("offset", [0, 1e-12, 1e-6, 1e-2, 1, 1e3])
@pytest.mark.parametrize("seed", range(8))
def test_ipa_finds_the_global_minimum_also_from_a_saddle(offset, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(3, 3)) * 10 ** rng.uniform(-1, 1, 3)
    H, v, z = root @ root.T, offset * rng.normal(size=3), 10 ** rng.uniform(-2, 1)

    def cost(x):
        return x @ x - np.log((x + v) @ H @ (x + v) + z)

    searched = min(scipy.optimize.minimize(cost, rng.normal(size=3)).fun for _ in range(6))
    assert cost(_solve_lqpqm(np, H, v[:, None], np.array([[z]]))[:, 0]) < searched + 1e-10

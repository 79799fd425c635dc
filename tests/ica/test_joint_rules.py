"""IP2 against ssspy, and IPA against a numerical search."""

import numpy as np
import pytest
import scipy.optimize

import xica
from tests.support import oracle
from tests.support.checks import assert_same_rows, minimiser, mixture
from xica.separation.rules.ipa import _solve_lqpqm


def first_sweep(method, n_sources):
    """The V_k of white signals at the identity, and the next W."""
    x = oracle.whitened(mixture(n_sources, 500, "sparse", "complex128").signals)
    result = xica.auxica(x, method=method, center=False, init=np.eye(n_sources), max_iter=1, tol=0)
    return np.stack([oracle.expectation(phi, x) for phi in oracle.logcosh_weight(abs(x))]), minimiser(result)


@pytest.mark.parametrize("n_sources", [3, 4])
def test_ip2_is_ssspys(n_sources):
    theirs = pytest.importorskip("ssspy.bss._update_spatial_model").update_by_ip2
    V, W = first_sweep("ip2", n_sources)
    assert_same_rows(W, theirs(np.eye(n_sources, dtype=complex)[None], V[None])[0], 1e-9)


def test_each_step_of_ipa_is_the_lowest_that_a_search_finds():
    (V, found), W, rng = first_sweep("ipa", 3), np.eye(3, dtype=complex), np.random.default_rng(0)

    def stepped(reals, k):
        step, free = np.eye(3, dtype=complex), reals[:5] + 1j * reals[5:]
        step[k], step[np.arange(3) != k, k] = free[:3], free[3:]
        return step @ W

    def bound(reals, k):
        rows = stepped(reals, k)
        return np.einsum("ki,kij,kj", rows, V, rows.conj()).real / 2 - np.linalg.slogdet(rows)[1]

    for k in range(3):
        searches = [scipy.optimize.minimize(bound, rng.normal(size=10), (k,), tol=1e-10) for _ in range(4)]
        W = stepped(min(searches, key=lambda search: search.fun).x, k)
    assert_same_rows(found, W, 1e-5)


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

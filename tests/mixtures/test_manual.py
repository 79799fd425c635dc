import doctest

import numpy as np
import pytest

import xica


@pytest.mark.parametrize(
    "module", [xica.correlation.api, xica.mixtures.regression.api, xica.mixtures.radial.api]
)
def test_docstring_examples(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_bifurcation_plot_has_a_dot_for_each_cluster():
    path = xica.rbbm_path([[0, -1], [0, 1]], 4, [0.1, 20], split_tol=10)
    [dots] = xica.plot.bifurcation(path, feature=1).axes[0].collections
    np.testing.assert_allclose(sorted(dots.get_offsets().tolist()), [[0.1, 0], [20, -1], [20, 1]], atol=1e-9)

import numpy as np
import pytest

import xica
from tests.support.checks import mixture


def test_long_trace_keeps_its_spike():
    signals = np.zeros((2, 1_000_000))
    signals[1, 500_123] = 1
    lines = xica.plot.sources(signals, sample_rate=1000).axes[0].lines
    times, heights = lines[1].get_data()
    assert len(times) <= 4000
    assert times[np.argmin(heights)] == pytest.approx(500, abs=1)


def test_convergence_draws_each_problem_and_needs_a_history():
    X = mixture(n_trials=3).signals
    result = xica.auxica(X, history=True)
    starts = [line.get_ydata()[0] for line in xica.plot.convergence(result).axes[0].lines]
    np.testing.assert_allclose(starts, result.history[:, 0] - result.objective)
    with pytest.raises(ValueError, match="history=True"):
        xica.plot.convergence(xica.auxica(X))

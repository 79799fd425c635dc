import numpy as np
import pytest
from sklearn.decomposition import FastICA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from tests.support.checks import mixture, worst_correlation
from xica.estimators import AuxICA


@pytest.mark.filterwarnings("ignore")  # Its data is tiny and Gaussian.
def test_scikit_learns_checks():
    outcomes = check_estimator(AuxICA(), on_fail=None)
    assert [(o["check_name"], o["exception"]) for o in outcomes if o["status"] == "failed"] == []
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


def test_takes_the_place_of_fastica():
    trial = mixture(n_samples=4000, n_channels=5)
    X = trial.signals.T + 0.01 * np.random.default_rng(0).standard_normal((4000, 5)) + 3
    ours, theirs = (cls(3, whiten="unit-variance", random_state=0).fit(X) for cls in (AuxICA, FastICA))
    for name in (name for name in vars(theirs) if name.endswith("_")):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
    assert worst_correlation(ours.transform(X).T, theirs.transform(X).T) > 0.99
    np.testing.assert_allclose(ours.transform(X).std(axis=0), 1)
    np.testing.assert_allclose(abs(ours.whitening_), abs(theirs.whitening_) * 4000**0.5, atol=1e-6)
    np.testing.assert_allclose(ours.inverse_transform(ours.transform(X)), X, atol=0.05)


def test_in_a_pipeline():
    trial = mixture()
    pipeline = make_pipeline(StandardScaler(), AuxICA())
    assert worst_correlation(pipeline.fit_transform(trial.signals.T).T, trial.sources) > 0.99
    assert pipeline.get_feature_names_out().tolist() == ["auxica0", "auxica1", "auxica2"]

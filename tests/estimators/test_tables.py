import numpy as np
import pytest
import sklearn.cross_decomposition
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, load_linnerud
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import xica
from xica.estimators import CCA, RBBM, RegressionMixture


@pytest.mark.filterwarnings("ignore")  # Its data is tiny.
@pytest.mark.parametrize(
    "estimator", [CCA(), CCA(ridge=0.1), RegressionMixture(), RBBM(3), RBBM(beta=1.0)], ids=repr
)
def test_scikit_learns_checks(estimator):
    outcomes = check_estimator(estimator, on_fail=None)
    assert {o["check_name"]: o["exception"] for o in outcomes if o["status"] == "failed"} == {}
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


def test_cca_gives_scikit_learns_variates():
    X, Y = load_linnerud(return_X_y=True)
    theirs = sklearn.cross_decomposition.CCA(2, tol=1e-14).fit_transform(X, Y)
    model = CCA(2)
    assert_allclose(abs(model.fit_transform(X, Y)[0]), abs(theirs[0] / theirs[0].std(axis=0)), atol=1e-5)
    assert model.score(X, Y) == pytest.approx(model.correlations_.mean())


def test_one_component_is_least_squares():
    X, Y = load_linnerud(return_X_y=True)
    assert_allclose(RegressionMixture().fit(X, Y).predict(X), LinearRegression().fit(X, Y).predict(X))


def test_cross_validation_finds_two_lines():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(200, 1)), rng.integers(2, size=200)
    y = X[:, 0] + 3 * labels + 0.2 * rng.normal(size=200)
    search = GridSearchCV(
        RegressionMixture(), {"n_components": [1, 2]}, scoring=RegressionMixture.mean_log_likelihood
    )
    model = search.fit(X, y).best_estimator_
    assert adjusted_rand_score(labels, model.responsibilities(X, y).argmax(axis=1)) == 1
    assert_allclose(np.sort(model.predict_components([[1]])), [[1, 4]], atol=0.1)


def test_rbbm_clusters_iris():
    X, species = load_iris(return_X_y=True)
    model = RBBM(3).fit(X)
    assert adjusted_rand_score(species, model.labels_) > 0.7
    assert model.score(X) == pytest.approx(model.result_.mean_log_likelihood)


def test_named_outputs_go_by_their_names():
    X, Y = load_linnerud(return_X_y=True, as_frame=True)
    turned, cca, mixture = Y.iloc[:, ::-1], CCA().fit(X, Y), RegressionMixture().fit(X, Y)
    for method in (cca.transform, cca.score, mixture.score, mixture.mean_log_likelihood):
        assert_allclose(method(X, turned), method(X, Y))
        with pytest.raises(ValueError, match="lacks the column 'Weight'"):
            method(X, Y.rename(columns=str.lower))


def test_single_precision_inputs_do_not_round_the_outputs():
    X, Y = load_linnerud(return_X_y=True)
    X = X.astype("float32")
    model = CCA().fit(X, Y + 3e9)
    assert_allclose(model.correlations_, xica.cca(X, Y).correlations, atol=1e-6)
    assert_allclose(model.transform(X, Y + 3e9), xica.cca(X, Y).transform(X, Y), atol=1e-5)

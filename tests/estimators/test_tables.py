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
    "estimator",
    [
        CCA(),
        CCA(ridge=0.1),
        RegressionMixture(),
        RBBM(2, beta=1.0),
        pytest.param(RBBM(3), marks=pytest.mark.slow),
    ],
    ids=repr,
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


@pytest.mark.parametrize("n_centers", [3, *(pytest.param(n, marks=pytest.mark.slow) for n in (8, 20))])
def test_iris_has_two_clusters_whatever_the_centres(n_centers):
    X, species = load_iris(return_X_y=True)
    model = RBBM(n_centers).fit(X)
    assert model.labels_.tolist() == (species > 0).tolist()  # No gap parts versicolor from virginica.
    assert_allclose(model.cluster_centers_, [X[:50].mean(axis=0), X[50:].mean(axis=0)], atol=0.2)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X) == pytest.approx(model.result_.mean_log_likelihood)
    assert RBBM(n_centers, beta=model.beta_).fit(X).n_clusters_ > 2


@pytest.mark.parametrize(
    ("means", "counts", "widths"),
    [
        ([[0, 0]], [200], [[5, 1]]),
        pytest.param([[0] * 30], [80], [np.geomspace(2, 0.5, 30)], marks=pytest.mark.slow),
        ([[0], [6], [13]], [50] * 3, [[1]] * 3),
        ([[0, 0], [9, 0], [9, 3]], [200, 30, 30], [[2], [0.4], [0.4]]),
    ],
)
def test_the_data_decides_the_number_of_clusters(means, counts, widths):
    truth = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(7).normal(size=(len(truth), len(means[0])))
    model = RBBM().fit(np.array(means)[truth] + np.array(widths)[truth] * noise)
    assert model.n_clusters_ == len(counts)
    assert adjusted_rand_score(truth, model.labels_) > 0.9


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

"""Cells for the methods on tables: CCA, mixtures of regressions and the RBBM.

No well-kept Python package fits a mixture of regressions; benchmarks/regression_mixture.py has R's mixtools.
We know of no other RBBM. Its nearest peer is a spherical GaussianMixture, which reaches about the same
likelihood on most blobs. That makes one climb to a tolerance of 1e-3, where the RBBM searches, converges
to 1e-6 and finds h_NIC.
"""

import functools
import importlib
import math

import numpy as np
from cell import Case, Cell, Peer, Work, imported

import xica

MOST_PEER_PROBLEMS = 50
BETA = 0.5  # The blobs' own.


def one_at_a_time(name, solve, *tables):
    """A peer that has no batches, on the first few problems."""
    problems = list(zip(*(table.reshape(-1, *table.shape[-2:]) for table in tables), strict=True))
    some = problems[:MOST_PEER_PROBLEMS]
    return Peer(name, lambda: [solve(*problem) for problem in some], len(some) / len(problems))


def label(shape, dtype, *details):
    *batch, n_samples, columns = shape
    problems = f"{math.prod(batch):,} problems of " if batch else ""
    return ", ".join([f"{problems}{n_samples:,} x {columns}", *details, dtype])


def n_bytes(*arrays):
    return sum(array.nbytes for array in arrays)


def correlated(shape, dtype, n_pairs, condition=1):
    rng, (*rows, (p, q)) = np.random.default_rng(0), shape
    shared = rng.normal(size=(*rows, n_pairs)) * np.geomspace(0.5, 0.1, n_pairs)
    X, Y = (shared @ rng.normal(size=(n_pairs, size)) + rng.normal(size=(*rows, size)) for size in (p, q))
    X = X @ (np.geomspace(1, 1 / condition, p)[:, None] * np.linalg.qr(rng.normal(size=(p, p))).Q)
    return X.astype(dtype), Y.astype(dtype)


def cca_zoo():
    """Version 4.0.1 imports a private function that scikit-learn 1.10 has renamed."""
    private = importlib.import_module("sklearn.utils._array_api")
    private.device = private.array_device
    return imported("cca_zoo.linear.CCA")


def cca_case(shape, dtype, n_pairs, condition=1, as_estimator=False):
    """scikit-learn's CCA is left out: it iterates, and takes seconds on the larger tables."""
    X, Y = correlated(shape, dtype, n_pairs, condition)

    def call():
        if as_estimator:
            return imported("xica.estimators.CCA")(n_pairs).fit(X, Y)
        return xica.cca(X, Y, n_pairs)

    solvers = {
        "cca-zoo": lambda x, y: cca_zoo()(n_pairs).fit([x, y]),
        "statsmodels": lambda x, y: imported("statsmodels.multivariate.cancorr.CanCorr")(y, x),
    }
    if condition > 1:  # It drops the weak directions, and its correlations are off by 8e-3.
        solvers["cca-zoo, to 2 digits only"] = solvers.pop("cca-zoo")
    peers = [one_at_a_time(name, solve, X, Y) for name, solve in solvers.items()]
    work = Work(n_bytes(X, Y), (X.size + Y.size) * (X.shape[-1] + Y.shape[-1] + 1))
    return Case(call, peers, lambda _: work)


def variates_case(shape, dtype, n_pairs):
    X, Y = correlated(shape, dtype, n_pairs)
    ours = xica.cca(X[:1000], Y[:1000], n_pairs)
    theirs = imported("sklearn.cross_decomposition.CCA")(n_pairs).fit(X[:1000], Y[:1000])
    return Case(
        lambda: ours.transform(X, Y),
        [Peer("scikit-learn", lambda: theirs.transform(X, Y))],
        lambda variates: Work(n_bytes(X, Y, *variates), 2 * n_pairs * (X.size + Y.size), 8 * X.itemsize),
    )


def regressions(shape, dtype, n_components):
    rng, (*rows, (p, q)) = np.random.default_rng(0), shape
    X, coef = rng.normal(size=(*rows, p)), rng.normal(size=(n_components, p, q))
    Y = 0.3 * rng.normal(size=(*rows, q))
    component = rng.integers(n_components, size=(*rows, 1))
    Y += sum((component == k) * (X @ coef[k] + k) for k in range(n_components))
    return X.astype(dtype), Y.astype(dtype)


def regression_case(shape, dtype, n_components, as_estimator=False):
    X, Y = regressions(shape, dtype, n_components)
    p, q = shape[-1]

    def call():
        if as_estimator:
            return imported("xica.estimators.RegressionMixture")(n_components).fit(X, Y).result_
        return xica.regression_mixture(X, Y, n_components)

    def work(result):
        """The steps of the run that was kept, and none of the other restarts."""
        in_step = shape[-2] * n_components * (4 * q * (1 + p + q) + (p + 1) * (p + 2))
        return Work(n_bytes(X, Y, result.responsibilities), in_step * np.maximum(result.n_iter, 1).sum())

    def least_squares():
        return imported("sklearn.linear_model.LinearRegression")().fit(X, Y)

    return Case(call, [Peer("LinearRegression", least_squares)] if n_components == 1 else [], work)


def regression_posterior_case(shape, dtype, n_components):
    X, Y = regressions(shape, dtype, n_components)
    fit = xica.regression_mixture(X[:1000], Y[:1000], n_components)
    operations = 2 * n_components * Y.shape[-1] * (X.size + Y.size)
    return Case(lambda: fit.posterior(X, Y), [], lambda shares: Work(n_bytes(X, Y, shares), operations))


def blobs(shape, dtype, n_centers):
    rng, (*batch, n_samples, n_features) = np.random.default_rng(1), shape
    centers = rng.uniform(-10, 10, (*batch, n_centers, n_features))
    return (centers[..., np.arange(n_samples) % n_centers, :] + rng.normal(size=shape)).astype(dtype)


def gaussian_mixture(n_centers):
    return imported("sklearn.mixture.GaussianMixture")(n_centers, covariance_type="spherical", random_state=0)


def rbbm_work(X, result):
    """The EM steps' two products, for the steps that led to each fit."""
    return Work(X.nbytes, 4 * math.prod(X.shape[-2:]) * (result.n_clusters * result.n_iter).sum())


def rbbm_case(shape, dtype, n_centers, as_estimator=False):
    X = blobs(shape, dtype, n_centers)

    def call():
        if as_estimator:
            return imported("xica.estimators.RBBM")(n_centers, beta=BETA).fit(X).result_
        return xica.rbbm(X, n_centers, BETA)

    peer = one_at_a_time("GaussianMixture, one climb", lambda x: gaussian_mixture(n_centers).fit(x), X)
    return Case(call, [peer], functools.partial(rbbm_work, X))


def chosen_beta_case(shape, dtype, n_centers):
    X = blobs(shape, dtype, n_centers)

    def work(fit):  # One EM step at each of the path's 100 values of beta.
        return Work(X.nbytes, 100 * 4 * X.size * int(fit.result_.n_clusters))

    return Case(lambda: imported("xica.estimators.RBBM")(n_centers).fit(X), [], work)


def rbbm_posterior_case(shape, dtype, n_centers):
    X = blobs(shape, dtype, n_centers)
    ours, theirs = xica.rbbm(X[:1000], n_centers, BETA), gaussian_mixture(n_centers).fit(X[:1000])
    return Case(
        lambda: ours.posterior(X),
        [Peer("GaussianMixture", lambda: theirs.predict_proba(X))],
        lambda shares: Work(n_bytes(X, shares), 2 * n_centers * X.size),
    )


def path_case(shape, dtype, n_centers):
    X, betas = blobs(shape, dtype, 2), np.geomspace(0.005, 20, 200)
    return Case(lambda: xica.rbbm_path(X, n_centers, betas), [], functools.partial(rbbm_work, X))


def bias_case(shape, dtype, n_centers, n_trials):
    X, betas = blobs(shape, dtype, n_centers), [0.005, 0.1, BETA]
    work = Work(X.nbytes, 4 * X.size * n_centers * n_trials * len(betas))  # One step for each fit.
    return Case(lambda: xica.rbbm_bias(X, n_centers, betas, len(X), n_trials=n_trials), [], lambda _: work)


def cell(call, case, shape, dtype, size, note="", first=False, **options):
    """`size` is the number of pairs, components or centres."""
    details = [f"{'h' if 'rbbm' in call.lower() else 'K'} = {size}", *filter(None, [note])]
    return Cell(call, label(shape, dtype, *details), lambda: case(shape, dtype, size, **options), first)


def cells():
    yield cell("cca", cca_case, (50, (2, 3)), "float64", 2, first=True)
    yield cell("cca", cca_case, (3600, (150, 120)), "float64", 10)
    yield cell("cca", cca_case, (3600, (150, 120)), "float64", 10, "condition 1e7", condition=1e7)
    yield cell("cca", cca_case, (1_000_003, (9, 7)), "float32", 3)
    yield cell("cca", cca_case, (20_000, 50, (2, 3)), "float32", 2)
    yield cell("CCAResult.transform", variates_case, (1_000_003, (9, 7)), "float32", 3)
    yield cell("estimators.CCA", cca_case, (10_007, (20, 10)), "float64", 3, as_estimator=True)

    name, case, restarts = "regression_mixture", regression_case, "10 starts"
    yield cell(name, case, (50, (1, 1)), "float64", 2, restarts, first=True)
    yield cell(name, case, (5003, (20, 3)), "float64", 4, restarts)
    yield cell(name, case, (1_000_003, (2, 1)), "float32", 2, restarts)
    yield cell(name, case, (1000, 100, (2, 1)), "float32", 2, restarts)
    yield cell("RegressionMixtureResult.posterior", regression_posterior_case, (10**6, (5, 1)), "float64", 3)
    yield cell("estimators.RegressionMixture", case, (100_003, (20, 1)), "float64", 1, as_estimator=True)

    yield cell("rbbm", rbbm_case, (50, 2), "float64", 3, first=True)
    yield cell("rbbm", rbbm_case, (5003, 50), "float64", 10)
    yield cell("rbbm", rbbm_case, (100_000, 10), "float64", 20)
    yield cell("rbbm", rbbm_case, (1_000_003, 2), "float32", 5)
    yield cell("rbbm", rbbm_case, (10_000, 50, 2), "float32", 3)
    yield cell("RBBMResult.posterior", rbbm_posterior_case, (10**6, 5), "float32", 8)
    yield cell("estimators.RBBM", rbbm_case, (10_007, 3), "float64", 8, as_estimator=True)
    yield cell("estimators.RBBM", chosen_beta_case, (1000, 2), "float64", 5, "beta by NIC")
    yield cell("rbbm_path", path_case, (100, 1), "float64", 100, "200 betas")
    yield cell("rbbm_bias", bias_case, (200, 2), "float64", 2, "3 betas, 1,000 trials", n_trials=1000)

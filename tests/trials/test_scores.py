"""The table against the public functions, run on each trial's own signals."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import xica
from tests.support.trials import BATCH, ONE_BATCH, run, student, undisturbed
from xica._core.backends import to_numpy
from xica.trials.api import with_defaults
from xica.trials.batch import score_batch
from xica.trials.chunks import batch_bytes
from xica.trials.spec import checked_spec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMOOTH = xica.Contrast(lambda xp, r: xp.sqrt(r**2 + 0.1), lambda xp, r: 1 / xp.sqrt(r**2 + 0.1))
UNTRACEABLE = xica.Contrast(lambda xp, r: np.hypot(r, 0.3), lambda xp, r: 1 / np.hypot(r, 0.3))


def direct(trial, method, **options):
    if method in ("fastica", "natural_gradient"):
        result = getattr(xica, method)(trial.signals, **options)
    else:
        result = xica.auxica(trial.signals, method=method, **options)
    images = result.project_back()
    missing = np.zeros_like(trial.signals[len(images) :])
    truth = trial.images() - result.mean.any() * trial.images().mean(axis=-1, keepdims=True)
    return xica.metrics.snr(np.vstack([images, missing]), truth), result


@pytest.mark.parametrize(
    ("method", "options", "source", "n_sources", "noise"),
    [
        ("auxica1", {"contrast": "logcosh", "tol": 0}, "heavy_tailed", 2, 0),
        ("auxica2", {"center": True, "tol": 1e-3}, "sparse", 2, 0.1),
        ("natural_gradient", {"step_size": 0.2, "contrast": "logcosh"}, "stationary", 2, 0),
        ("auxica1", {"contrast": SMOOTH}, "stationary", 2, 0),
        ("iss", {"contrast": UNTRACEABLE}, "stationary", 2, 0),
        ("fastica", {}, "uniform", 3, 0),
        ("auto", {"center": False}, student, 3, 0),
        ("auto", {"contrast": "logcosh"}, "laplace", 11, 0.01),
    ],
)
def test_scores_are_those_of_the_public_functions(method, options, source, n_sources, noise):
    entry = {"method": method, "max_iter": 12, **options}
    sizes = {"n_sources": n_sources, "n_samples": 3000, "noise": noise}
    table = run(methods=entry, sources=source, score_at=[0, 3, 12], n_trials=3, **sizes)
    # With learned densities, the kernels' rounding can end a round one step sooner.
    tolerance = 0.1 if method == "auto" and "contrast" not in options else 0.02
    for row in table.itertuples():
        trial = xica.trials.regenerate(source, trial=row.trial, backend="numpy", **sizes)
        for count, found in ((0, row.snr_0), (3, row.snr_3), (12, row.snr_12), (12, row.snr)):
            expected, result = direct(trial, method, max_iter=count, kernels="reference", **options)
            assert found == pytest.approx(expected, abs=tolerance)
        assert (row.n_iter, row.status) == (result.n_iter, xica.Status(result.status).name.lower())


def test_the_means_of_the_sources_do_not_count_as_error():
    def raised(rng, shape):
        return 3 + rng.uniform(-1, 1, shape)

    table = run(methods="auto", sources=["binary", raised], n_samples=1000, n_trials=10)
    snr = table.groupby("source")["snr"].median()
    assert snr["binary"] > 60  # The sample means alone would hold it near 35 dB.
    assert snr["raised"] > 25


def test_scores_on_the_way_follow_a_change_of_method():
    counts = [1, 10, 104, 107, 1000]
    table = run(methods="auxica1", sources="uniform", score_at=counts, n_trials=6)
    for row in table.to_dict("records"):
        trial = xica.trials.regenerate("uniform", 3, 3000, row["trial"], backend="numpy")
        for count in [count for count in counts if count > 100]:
            expected, _ = direct(trial, "auxica1", max_iter=count)
            assert row[f"snr_{count}"] == pytest.approx(expected, abs=0.3)
    np.testing.assert_allclose(
        table["snr"], run(methods="auxica1", sources="uniform", score_at=[], n_trials=6)["snr"], atol=0.1
    )
    assert table["snr"].min() > 20 > table["snr_10"].max()


def test_table_has_a_narrow_row_for_each_condition_method_and_trial():
    table = undisturbed()
    assert " ".join(table) == "method source n_sources n_samples noise trial snr n_iter status snr_2 snr_20"
    cells = [
        (s, m, t) for s in ("laplace", "uniform") for m in ("auto", "fastica(max_iter=8)") for t in range(300)
    ]
    assert list(zip(table["source"], table["method"], table["trial"], strict=True)) == cells
    assert table["snr_20"].isna().equals(table["method"] != "auto")
    assert table.memory_usage(index=False).sum() // len(table) == 29 + 2 * 4


@pytest.mark.parametrize(
    ("options", "threads"),
    [
        ({"memory": ONE_BATCH}, "3"),
        pytest.param({}, "1", marks=pytest.mark.slow),
        ({"n_trials": 1}, "2"),
        ({"n_trials": BATCH + 1}, "2"),
    ],
)
def test_scores_do_not_depend_on_how_the_work_is_cut(monkeypatch, options, threads):
    expected = undisturbed()
    expected = expected[expected["trial"] < options.get("n_trials", 300)].reset_index(drop=True)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    pd.testing.assert_frame_equal(run(**options), expected, check_exact=True)


@pytest.mark.parametrize(
    ("n_sources", "n_samples"),
    [(3, 300_000), *(pytest.param(11, n, marks=pytest.mark.slow) for n in (3000, 70_000))],
)
def test_scores_of_wide_and_long_trials_do_not_depend_on_threads(monkeypatch, n_sources, n_samples):
    options = {"n_sources": n_sources, "n_samples": n_samples, "max_iter": 20, "noise": 0.01}
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    one_batch_on_all_threads = run(methods="auto", sources="laplace", n_trials=1, **options)
    a_thread_each = run(methods="auto", sources="laplace", n_trials=10**5 // n_samples + 2, **options)
    pd.testing.assert_frame_equal(a_thread_each[:1], one_batch_on_all_threads, check_exact=True)


def test_scores_depend_on_the_seed_but_not_on_the_rest_of_the_grid():
    expected = undisturbed().query("source == 'uniform' and method == 'auto'")["snr"].to_numpy()
    options = {"methods": ["fastica", "auto"], "sources": "uniform", "noise": [0.1, 0], "n_trials": 20}
    for seed in (0, 1):
        found = run(**options, seed=seed).query("method == 'auto' and noise == 0")["snr"]
        assert np.all((found == expected[:20]) == (seed == 0))
    assert len(set(expected)) == len(expected)


def test_trials_of_lower_rank_are_scored_apart():
    def troubled(rng, shape):
        sources = rng.laplace(size=shape)
        sources[2] = [sources[2], sources[1], 0 * sources[2]][rng.integers(3)]
        return sources * (rng.random() < 0.9)

    table = run(methods="fastica", sources=troubled, n_trials=30)
    kinds = set()
    for row in table.itertuples():
        trial = xica.trials.regenerate(troubled, 3, 3000, row.trial, backend="numpy")
        rank, is_silent = np.linalg.matrix_rank(trial.sources), not trial.sources[2].any()
        kinds.add((rank, is_silent))
        assert (row.status == "rank_deficient") == (rank < 3)
        expected = np.nan if is_silent else direct(trial, "fastica")[0]
        assert row.snr == pytest.approx(expected, abs=0.1, nan_ok=True)
    assert kinds == {(3, False), (2, False), (2, True), (0, True)}


def test_trials_whose_rows_have_merged_keep_a_score():
    method = {"method": "natural_gradient", "step_size": 3.0, "max_iter": 20, "tol": 0}
    table = xica.run_trials(method, "heavy_tailed", 6, 100, n_trials=1000, progress=False)
    assert (table["snr"] < 0).all()


def test_diverging_trials_are_counted_and_keep_a_score():
    method = {"method": "natural_gradient", "step_size": [0.1, 5], "contrast": "logcosh", "max_iter": 60}
    summary = xica.trials.summarise(run(methods=method, sources="stationary", n_sources=2, n_trials=100))
    assert summary["diverged"].tolist() == [0, 1]
    assert summary["n_scored"].tolist() == [100, 100]


@pytest.mark.parametrize(
    "options",
    [
        {"sources": "uniform", "n_sources": 3, "noise": 0.1},
        {"sources": "uniform", "n_sources": 3, "n_samples": 20, "score_at": range(20), "max_iter": 20},
        pytest.param(
            {
                "sources": "laplace",
                "n_sources": 11,
                "n_samples": 3000,
                "methods": ["auto", "auxica1"],
                "max_iter": 3,
            },
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_batch_keeps_to_its_share_of_the_budget(options):
    spec = checked_spec(with_defaults({"max_iter": 105} | options))
    [condition] = spec.conditions
    score_batch(spec, condition, range(1), "numpy")
    tracemalloc.start()
    score_batch(spec, condition, range(1), "numpy")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < batch_bytes(spec, condition, "numpy") < 5 * peak


@pytest.mark.slow
def test_gpu_draws_the_same_trials_and_repeats_its_scores(cupy):
    sources = ["laplace", "uniform", "sparse", student]
    for source in sources:
        here, there = (
            xica.trials.regenerate(source, 3, 3000, 5, noise=0.1, backend=b) for b in ("numpy", "cupy")
        )
        np.testing.assert_allclose(to_numpy(there.signals), here.signals, atol=1e-3)
    on_gpu = run(sources=sources, backend="cupy", noise=[0, 0.1])
    assert np.median(abs(on_gpu["snr"] - run(sources=sources, noise=[0, 0.1])["snr"])) < 0.01
    longer = run(sources=sources, backend="cupy", noise=[0, 0.1], n_trials=9000).query("trial < 300")
    pd.testing.assert_frame_equal(longer.reset_index(drop=True), on_gpu, check_exact=True)

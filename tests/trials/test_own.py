"""Users' own methods and scores."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xica
from tests.support.trials import BATCH, run
from xica.trials.fingerprint import fingerprint

FEW = {"sources": "laplace", "score_at": [], "n_trials": 6}


def few(methods, **options):
    return run(methods=methods, **FEW | options)


def whiten(xp, X):
    return xp.linalg.inv(xp.linalg.cholesky(X @ X.conj().mT))


def whiten_one(X):
    return whiten(np, X.astype(float))


def leak(xp, demixing, mixing):
    gains = abs(demixing @ mixing) ** 2
    return 1 - gains.max(axis=-1).sum(axis=-1) / gains.sum(axis=(-2, -1))


def trial(number, source="laplace", **options):
    return xica.trials.regenerate(source, 3, 3000, number, backend="numpy", **options)


@pytest.mark.parametrize(("source", "center"), [("laplace", "auto"), ("laplace", False), ("sparse", "auto")])
def test_a_wrapper_scores_as_the_built_in_method(source, center):
    def wrapper(X):
        demixing = xica.fastica(X, center=center).demixing
        X[...] = 0  # The next method must not see this.
        return demixing[::-1] * [[1e-20], [-3], [1e20]]

    stacked = {"name": "stacked", "batched": lambda xp, X: xica.fastica(X, center=center).demixing}
    options = {"sources": source, "center": center, "noise": 0.01, "scores": ["snr", "amari", leak]}
    table = few([wrapper, stacked, "fastica"], **options)
    scores = table.set_index("method")[["snr", "amari", "leak"]]
    for name in ("wrapper", "stacked"):
        assert_allclose(scores.loc[name], scores.loc["fastica"], rtol=2e-3)
    assert set(table["status"]) == {"converged"}
    assert xica.trials.summarise(table)["n_iter"].isna().tolist() == [True, True, False]


def test_a_function_sees_the_trials_that_were_asked_for_and_no_others():
    seen = []
    few({"name": "spy", "function": lambda X: seen.append(X) or np.eye(3)}, noise=0.1, n_trials=BATCH + 2)
    assert len(seen) == BATCH + 2
    np.testing.assert_array_equal(seen[-1], trial(BATCH + 1, noise=0.1).signals)


def test_scores_are_those_of_the_functions_on_the_way_too():
    table = few(["auxica1", whiten_one], scores=["amari", leak], score_at=2, contrast="logcosh")
    assert list(table)[6:] == ["amari", "leak", "n_iter", "status", "amari_2", "leak_2"]
    with pytest.warns(xica.ConvergenceWarning):
        demixing = xica.auxica(trial(4).signals, method="auxica1", contrast="logcosh", max_iter=2).demixing
    expected = [xica.metrics.amari_index(demixing, trial(4).mixing), leak(np, demixing, trial(4).mixing)]
    assert_allclose(table.loc[4, ["amari_2", "leak_2"]].astype(float), expected, rtol=1e-3)
    assert table["leak_2"].isna().tolist() == [False] * 6 + [True] * 6
    curves = xica.trials.curves(table, score="leak")
    assert curves["mean"].tolist() == pytest.approx([table["leak_2"].mean()])
    assert xica.plot.trial_summary(xica.trials.summarise(table)).axes[0].get_xlabel() == "Amari index"


def picky(xp, X):
    if (X[..., 0, 0] > 0).any():
        raise ArithmeticError("too bright")
    return whiten(xp, X.astype(float))


@pytest.mark.parametrize("form", [{"batched": picky}, {"function": functools.partial(picky, np)}])
def test_an_error_fails_its_trial_alone_and_is_shown_once(tmp_path, form):
    is_bright = np.array([trial(number).signals[0, 0] > 0 for number in range(6)])
    message = rf"(?s)picky failed in trial {is_bright.argmax()} of laplace.*test_own.py.*too bright"
    with pytest.warns(xica.trials.TrialWarning, match=message) as shown:
        table = few([{"name": "picky"} | form, whiten_one], n_trials=BATCH + 6, out=tmp_path)
    assert len(shown) == 1
    assert table.equals(xica.trials.read_trials(tmp_path))
    ours, theirs = (own.reset_index()[:6] for _, own in table.groupby("method"))
    assert (ours["status"] == "failed").tolist() == is_bright.tolist()
    assert_allclose(ours["snr"], theirs["snr"].mask(is_bright), atol=1e-3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X: X, r"shape \(3, 3\), not \(3, 3000\)"),
        (lambda X: None, "not NoneType"),
        (lambda X: xica.fastica(X), "not ICAResult"),
        (lambda X: 1j * np.eye(3), "complex"),
        (lambda xp, X: X, "missing 1 required positional"),
    ],
)
def test_a_wrong_answer_is_explained(function, message):
    with pytest.warns(xica.trials.TrialWarning, match=message):
        assert set(few({"name": "wrong", "function": function})["status"]) == {"failed"}


def test_an_error_of_a_score_keeps_the_other_scores():
    with pytest.warns(xica.trials.TrialWarning, match=r"(?s)mean failed.*shape \(1,\), not \(\)"):
        table = few("fastica", scores=["snr", {"name": "mean", "function": lambda xp, W, A: W.mean()}])
    assert table["snr"].equals(few("fastica")["snr"])
    assert set(table["status"]) == {"failed"}


def test_nan_is_divergence_and_has_no_score():
    lost = {"name": "lost", "function": lambda X: np.full((3, 3), np.nan)}
    table = few(lost, scores=["snr", "amari", leak])
    assert set(table["status"]) == {"diverged"}
    assert table[["snr", "amari", "leak"]].isna().all(axis=None)


def test_rank_deficient_trials_are_scored():
    def sometimes_twins(rng, shape):
        return rng.laplace(size=shape)[[0, 1, rng.integers(1, 3)]]

    def wrapper(X):
        with warnings.catch_warnings(action="ignore"):
            return xica.fastica(X, 3).demixing

    table = few(["fastica", wrapper], sources=sometimes_twins, scores=["snr", "amari"], n_trials=8)
    built_in, own = (rows.reset_index() for _, rows in table.groupby("method"))
    assert set(own["status"]) == {"converged", "rank_deficient"}
    assert own["status"].equals(built_in["status"])
    assert_allclose(own[["snr", "amari"]], built_in[["snr", "amari"]], rtol=1e-2)


def test_a_run_resumes_unless_its_function_has_changed(tmp_path):
    calls = []

    def make(power):
        def mine(X):
            calls.append(X)
            return whiten_one(X) ** power

        return mine

    few(make(1), out=tmp_path, scores=leak)
    extended = few(make(1), out=tmp_path, scores=leak, n_trials=9)
    assert len(calls) == 9
    pd.testing.assert_frame_equal(extended, few(make(1), scores=leak, n_trials=9), check_exact=True)
    with pytest.raises(ValueError, match="the function of mine, or a value that it uses, has changed"):
        few(make(3), out=tmp_path, scores=leak)
    with pytest.raises(ValueError, match=r"scores is \['leak'\] there and \['snr', 'leak'\] here"):
        few(make(1), out=tmp_path, scores=["snr", leak])


SCRIPT = """
import functools
from sklearn.decomposition import FastICA
STEPS, OPTIONS, MODEL = 5, {"ortho": False}, FastICA(tol=0.25)
def helper(X, depth=1): return helper(X * 7, depth - 1) if depth else X
class Step:
    def __init__(self, size): self.size = size
    def __call__(self, X): return X + self.size
step, bound = Step(8), functools.partial(helper, depth=9)
def mine(X): return [lambda: helper(X) ** STEPS, OPTIONS, MODEL, step, bound, X.real]
"""
EDITS = {"5,": "6,", "False": "True", "0.25": "0.5", "7": "2", "=1": "=2", "8": "3", "9": "4", "+": "-"}


@pytest.mark.parametrize("edit", [*EDITS.items(), ("real", "imag")])
def test_fingerprint_follows_edits_and_not_layout(edit):
    def of(script):
        exec(script, names := {})
        return fingerprint(names["mine"])

    assert of(SCRIPT) == of(f"# A comment\nunused = 1\n{SCRIPT}") != of(SCRIPT.replace(*edit))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": lambda X: X}, "Give that method a name"),
        ({"methods": {"function": whiten_one, "batched": whiten}}, "one callable, as function or batched"),
        ({"methods": {"function": whiten_one, "max_iter": 3}}, "'max_iter' in a method of your own"),
        ({"methods": [whiten_one, whiten_one]}, "more than once"),
        ({"methods": whiten_one}, "score_at needs a built-in method"),
        ({"scores": "sdr"}, "Unknown score 'sdr'"),
        ({"scores": []}, "from 1 to"),
        ({"scores": {"name": "status", "function": leak}}, "column 'status' already"),
        ({"scores": {"name": "snr_2", "function": leak}}, "does not end as"),
        ({"scores": {"name": "a/b", "function": leak}}, "identifier"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)


def test_batched_functions_stay_on_the_gpu(cupy):
    seen = set()

    def stacked(xp, X):
        seen.add(type(X))
        return whiten(xp, X.astype(float))

    options = {"methods": [whiten_one, {"batched": stacked}], "scores": ["snr", "amari", leak]}
    on_gpu = few(**options, backend="cupy")
    assert seen == {cupy.ndarray}
    pd.testing.assert_frame_equal(on_gpu, few(**options), atol=0.01)

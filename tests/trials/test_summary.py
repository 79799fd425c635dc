import doctest

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import xica
from tests.support.trials import ONE_BATCH, run, undisturbed


def test_statistics_match_pandas_and_scipy_on_any_selection_of_rows():
    table = undisturbed().sample(700, random_state=0).astype({"method": str, "status": str})
    table.loc[table["trial"] % 9 == 0, "status"] = "diverged"
    table.loc[table["trial"] % 50 == 1, "snr"] = np.nan
    summary = xica.trials.summarise(table, confidence=0.9).set_index(["method", "source"])
    assert len(summary) == 4
    for key, own in table.groupby(["method", "source"], observed=True):
        snr, is_diverged = own["snr"].dropna().astype(float), own["status"] == "diverged"
        expected = [
            *(
                len(own),
                len(snr),
                snr.mean(),
                *scipy.stats.ttest_1samp(snr, 0).confidence_interval(0.9),
                snr.std(),
            ),
            *snr.quantile([0.05, 0.25, 0.5, 0.75, 0.95]),
            *(own["n_iter"].mean(), (own["status"] == "converged").mean(), is_diverged.mean()),
            *scipy.stats.binomtest(is_diverged.sum(), len(own)).proportion_ci(0.9, "wilson"),
        ]
        np.testing.assert_allclose(summary.loc[key, "n_trials":].astype(float), expected, rtol=1e-6)


def test_differences_are_paired_by_trial_in_any_selection_of_rows():
    table = undisturbed().sample(900, random_state=0)
    table.loc[table["trial"] % 50 == 1, "snr"] = np.nan
    summary = xica.trials.summarise(table, 0.9, baseline="auto").set_index(["source", "method"])
    for source, own in table.groupby("source"):
        pairs = own.pivot(index="trial", columns="method", values="snr").dropna().astype(float)
        test = scipy.stats.ttest_rel(pairs["fastica(max_iter=8)"], pairs["auto"])
        low, high = test.confidence_interval(0.9)
        found = summary.loc[(source, "fastica(max_iter=8)"), "n_pairs":"p_value"].astype(float)
        np.testing.assert_allclose(found, [len(pairs), (low + high) / 2, low, high, test.pvalue], rtol=1e-6)
        assert summary.loc[(source, "auto"), "difference"] == 0


def test_curves_end_at_each_methods_last_iteration():
    curves = xica.trials.curves(undisturbed())
    assert curves["iteration"].tolist() == [2, 20, 2] * 2
    assert curves["mean"][1] == pytest.approx(undisturbed()["snr_20"][:300].mean())


@pytest.mark.parametrize("function", [xica.trials.summarise, xica.trials.curves])
def test_folder_gives_what_its_table_gives(tmp_path, function):
    table = run(out=tmp_path, memory=ONE_BATCH, sources="laplace")
    pd.testing.assert_frame_equal(function(tmp_path), function(table))
    pd.testing.assert_frame_equal(function(tmp_path, baseline="auto"), function(table, baseline="auto"))


def test_one_trial_has_no_interval_but_can_be_drawn():
    table = undisturbed().query("trial == 0")
    summary = xica.trials.summarise(table)
    assert summary["mean"].tolist() == table["snr"].tolist()
    assert summary["ci_low"].isna().all()
    assert len(xica.plot.trial_summary(summary).axes) == 2


def test_plots_show_the_statistics_and_keep_names_as_text(tmp_path):
    table = (
        undisturbed().astype({"method": str, "source": str}).replace({"auto": "a $x_$", "uniform": "u $^$"})
    )
    curves = xica.trials.curves(table)
    figure = xica.plot.trial_curves(curves)
    assert [panel.get_title() for panel in figure.axes] == ["laplace", "u $^$"]
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_xydata(), curves[["iteration", "mean"]][:2])
    band = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (curves["ci_low"][0], curves["ci_high"][1])
    for drawn in (figure, xica.plot.trial_summary(xica.trials.summarise(table))):
        drawn.savefig(tmp_path / "figure.png")


def test_mistakes_are_explained(tmp_path):
    table = undisturbed()
    for call, message in [
        (lambda: xica.trials.summarise(table, confidence=95), "confidence must be below 1"),
        (lambda: xica.trials.summarise(table[:0]), "no trials"),
        (lambda: xica.trials.summarise(table[["snr"]]), "no column 'method'"),
        (lambda: xica.trials.summarise(table, score="amari"), "Unknown score 'amari'"),
        (lambda: xica.trials.summarise(table, baseline="iss"), "Unknown baseline 'iss'. Choose from 'auto'"),
        (lambda: xica.trials.summarise(pd.concat([table] * 2), baseline="auto"), "a trial twice"),
        (lambda: xica.trials.summarise(tmp_path), "holds no run"),
        (lambda: xica.trials.curves(table.iloc[:, :9]), "score_at"),
        (lambda: xica.plot.trial_curves(table), "what xica.trials.curves returns"),
    ]:
        with pytest.raises((OSError, ValueError), match=message):
            call()


def test_docstring_example():
    assert doctest.testmod(xica.trials.api) == (0, 3)

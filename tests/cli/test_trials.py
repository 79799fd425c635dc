import pandas as pd
import pytest

import xica
from tests.support.trials import undisturbed
from xica.cli import main

SPEC = """# Größe
methods = ["auto", {method = "fastica", max_iter = 8}]
sources = ["laplace", "uniform"]
n_sources = 3
n_samples = 3_000
score_at = [2, 20]
n_trials = 1e1
backend = "numpy"
"""


def test_runs_extends_and_reports(tmp_path, capsys):
    (spec := tmp_path / "study.toml").write_bytes(SPEC.replace("\n", "\r\n").encode("utf-8-sig"))
    main(["trials", str(spec)])
    spec.write_bytes(SPEC.encode("utf-16"))
    main(["trials", str(spec), "--trials", "300", "--memory", "1GB"])
    folder, summary = tmp_path / "study_trials", xica.trials.summarise(undisturbed())
    assert xica.trials.read_trials(folder).equals(undisturbed())
    pd.testing.assert_frame_equal(pd.read_csv(folder / "summary.csv"), summary)
    assert f"{summary['mean'][3]:.2f}" in capsys.readouterr().out
    assert {"summary.png", "curves.csv", "curves.png"} < {path.name for path in folder.iterdir()}


def test_own_method_and_score_from_a_file(tmp_path, capsys):
    (tmp_path / "own.py").write_text(
        "import xica\ndef mine(X): return xica.fastica(X).demixing\n"
        "def gain(xp, W, A): return abs(W @ A).max(axis=(1, 2))"
    )
    (spec := tmp_path / "study.toml").write_text(
        'methods = ["fastica", {function = "own.py:mine"}]\nscores = ["snr", {function = "own.py:gain"}]\n'
        'sources = "laplace"\nn_sources = 3\nn_samples = 3000\nbackend = "numpy"'
    )
    for n_trials in "35":
        main(["trials", str(spec), "--trials", n_trials, "--baseline", "fastica"])
    summary = pd.read_csv(tmp_path / "study_trials/summary.csv")
    assert summary["score"].tolist() == ["snr", "snr", "gain", "gain"]
    assert (summary["n_pairs"] == 5).all()
    assert (summary["difference"].abs() < 0.01).all()
    assert "difference from fastica" in capsys.readouterr().out
    assert (tmp_path / "study_trials/summary_gain.png").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SPEC + "sead = 1", "Unknown key 'sead' in .*study.toml. Did you mean 'seed'"),
        (SPEC + "client = 1", "Unknown key 'client'"),
        (SPEC + "noise = 0,1", "not valid TOML.*line 9"),
        (SPEC + 'noise = "0.1"', "noise must be"),
        (SPEC + "out = 3", "out must be"),
        ("", "holds no specification"),
        ('sources = [{function = "student"}]', 'function must look like "my_sources.py:student"'),
        ('sources = [{function = "missing.py:student"}]', "missing.py"),
        ('[[methods]]\nmethod = "iss"\nn_trials = 5', "Unknown key 'n_trials' in a method"),
    ],
)
def test_mistakes_are_refused(tmp_path, text, message):
    (spec := tmp_path / "study.toml").write_text(text, encoding="utf-8")
    with pytest.raises(SystemExit, match=message):
        main(["trials", str(spec)])
    assert list(tmp_path.iterdir()) == [spec]

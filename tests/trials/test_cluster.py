import os
import signal
import sys
from unittest import mock

import pandas as pd
import pytest

import xica
from tests.support.docs import examples, few_trials
from tests.support.trials import SMALL, run, student
from xica.cli import main

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # Or it takes a fixed port for HTTP.
    with (
        mock.patch.dict(os.environ),  # Dask would leave its allocator and thread settings to later tests.
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.slow
def test_killed_worker_changes_nothing(client, tmp_path):
    def fatal(rng, shape):
        """The first worker to reach this trial dies in the middle of its chunk."""
        if rng.bit_generator.seed_seq.entropy[1] == 400 and os.getpid() in workers and not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return rng.laplace(size=shape)

    workers, mark = set(client.run(os.getpid).values()), tmp_path / "killed"
    options = {"sources": ["uniform", fatal], "n_trials": 600}
    table = run(**options, client=client, out=tmp_path / "run")
    assert len(workers) == 2
    assert int(mark.read_text()) in workers
    pd.testing.assert_frame_equal(table, run(**options), check_exact=True)
    assert len(list(tmp_path.glob("run/chunks/*"))) == 10


@pytest.mark.parametrize("module", ["dask_cuda", "dask_jobqueue"])
@pytest.mark.slow
def test_examples_run_on_this_cluster_instead(client, monkeypatch, tmp_path, module):
    [code] = [code for code in examples("docs/trials.md") if module in code]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, mock.MagicMock())
    monkeypatch.setattr("dask.distributed.Client", lambda _: distributed.Client(client.cluster))
    exec(few_trials(code).replace('"cupy"', '"numpy"'), {"__name__": "__main__", "xica": xica})
    assert set(xica.trials.summarise("study")["n_trials"]) == {20}


def test_error_on_a_worker_reaches_the_caller(client):
    def failing(rng, shape):
        return rng.laplace(size=shape) * (1 / (rng.bit_generator.seed_seq.entropy[1] != 200))

    with pytest.raises(ZeroDivisionError):
        run(sources=failing, client=client)


def test_own_methods_and_their_errors_cross_the_cluster(client):
    def mine(X):
        if X[0, 0] > 0:
            raise ArithmeticError("too bright")
        return xica.fastica(X).demixing

    scores = ["snr", {"name": "gain", "function": lambda xp, W, A: abs(W @ A).max(axis=(1, 2))}]
    options = {"methods": mine, "sources": "laplace", "scores": scores, "score_at": [], "n_trials": 12}
    with pytest.warns(xica.trials.TrialWarning, match="too bright"):
        there = run(**options, client=client)
    with pytest.warns(xica.trials.TrialWarning):
        pd.testing.assert_frame_equal(there, run(**options), check_exact=True)


def test_command_sends_a_function_from_a_file(client, tmp_path):
    (tmp_path / "own.py").write_text(
        "DEGREES = 5\ndef student(rng, shape): return rng.standard_t(DEGREES, shape)"
    )
    (tmp_path / "spec.toml").write_text(
        'methods = "auto"\nsources = [{function = "own.py:student"}]\nn_sources = 3\nn_samples = 3000\n'
        'n_trials = 5\nbackend = "numpy"'
    )
    main(["trials", str(tmp_path / "spec.toml"), "--scheduler", client.scheduler.address])
    expected = run(methods="auto", sources=student, n_trials=5, score_at=[])
    assert xica.trials.read_trials(tmp_path / "spec_trials").equals(expected)


def test_workers_settle_the_backend(client, tmp_path):
    xica.trials.write_trials(tmp_path, **SMALL | {"backend": "auto", "n_trials": 1}, client=client)
    assert '"backend": "auto"' not in (tmp_path / "manifest.json").read_text()
    with pytest.raises(TypeError, match="client must be"):
        run(client=client.cluster)

"""The API reference is current, and what the pages on migrating and extending say is true."""

import importlib
import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import xica
from tests.support.checks import mixture, worst_correlation
from xica.separation.models import MODELS
from xica.separation.rules import RULES

DOCS = Path(__file__).parent.parent / "docs"


def read(page):
    return (DOCS / page).read_text(encoding="utf-8")


def test_api_reference_is_current():
    expected = runpy.run_path(str(DOCS / "build_api.py"))["page"]()
    assert read("api.md") == expected, "Run python docs/build_api.py"


def talkers(n_bins=12, n_frames=1000):
    """Spectra of two sources whose loudness changes in all bins at once, and the sources."""
    rng = np.random.default_rng(0)
    loudness = rng.exponential(size=(2, n_frames)) + 0.1
    sources = loudness * (rng.normal(size=(n_bins, 2, n_frames, 2)) @ [1, 1j])
    return (np.eye(2) + 0.4 * xica.datasets.random_mixing((n_bins, 2, 2), seed=0)) @ sources, sources


def peer(name):
    pytest.importorskip(name.partition(".")[0])
    return importlib.import_module(name)


def scikit_learn():
    X = mixture(n_samples=5000).signals.T
    names = {"FastICA": peer("sklearn.decomposition").FastICA, "CCA": peer("sklearn.cross_decomposition").CCA}
    return names | {"X": X, "Y": X[:, :2] + np.random.default_rng(0).normal(size=(5000, 2))}, None


def picard():
    return {"picard": peer("picard").picard, "X": mixture(n_samples=5000).signals + 1}, None


def pyroomacoustics():
    X, _ = talkers()
    return vars(peer("pyroomacoustics.bss")) | {"X": X, "P": X.transpose(2, 0, 1)}, (1, 2, 0)


def ssspy():
    X, _ = talkers()
    names = {name: peer(f"ssspy.bss.{name}") for name in ("iva", "ilrma")}
    return names | {"X": X, "S": X.swapaxes(0, 1)}, (1, 0, 2)


PEERS = {"scikit-learn": scikit_learn, "Picard": picard, "pyroomacoustics": pyroomacoustics, "ssspy": ssspy}
ROWS = [
    (section.partition("\n")[0], *row)
    for section in read("migrating.md").split("\n## ")[1:]
    for row in re.findall(r"^\| `(.*)` \| `(.*)` \| (\w+) \|$", section, re.MULTILINE)
]


def test_every_row_is_read():
    assert len(ROWS) == read("migrating.md").count("\n| `")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # The peers' own.
@pytest.mark.parametrize(("library", "theirs", "ours", "agreement"), ROWS)
def test_migration_row(library, theirs, ours, agreement):
    names, to_our_axes = PEERS[library]()
    np.random.seed(0)  # noqa: NPY002  The peers draw their starts from here.
    expected, actual = (np.atleast_2d(eval(cell, names | {"xica": xica})) for cell in (theirs, ours))
    expected = expected.transpose(to_our_axes) if to_our_axes else expected
    assert actual.shape == expected.shape
    if library == "scikit-learn" and "components_" not in theirs:
        expected, actual = expected.T, actual.T
    if agreement == "Alike":
        assert worst_correlation(actual, expected).min() > 0.95
    else:
        errors = [actual[..., None, :] - sign * expected[..., None, :, :] for sign in (1, -1)]
        nearest = np.linalg.norm(errors, axis=-1).min(axis=(0, -2))
        np.testing.assert_array_less(nearest, 0.01 * np.linalg.norm(expected, axis=-1))


@pytest.fixture(scope="module")
def examples():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", read("extending.md"), re.DOTALL)), names)
    return names


def test_example_contrast(examples):
    assert worst_correlation(examples["result"].sources, examples["trial"].sources) > 0.99
    X, sources = talkers()
    assert worst_correlation(xica.auxiva(X, model=examples["cauchy"]).sources, sources).min() > 0.99


@pytest.mark.parametrize("kernels", ["reference", "fused"])
def test_example_rule(examples, monkeypatch, kernels):
    monkeypatch.setitem(RULES, "there_and_back", examples["there_and_back"])
    X, sources = talkers()
    for separate in (xica.auxica, xica.auxiva, xica.ilrma):
        result = separate(X, method="there_and_back", kernels=kernels)
        assert result.kernels == kernels
        assert worst_correlation(result.sources, sources).min() > 0.99


@pytest.mark.parametrize("kernels", ["reference", "fused"])
@pytest.mark.parametrize("method", ["auto", "auxica2"])
def test_example_model(examples, monkeypatch, kernels, method):
    monkeypatch.setitem(MODELS, "bursts", examples["Bursts"]())
    rng, shares = np.random.default_rng(0), np.array([[0.1], [0.3], [0.6]])
    sources = rng.normal(size=(3, 8000)) * np.where(rng.random((3, 8000)) < shares, 1, 0.1**0.5)
    X = rng.normal(size=(3, 3)) @ sources
    result = xica.auxica(X, contrast="bursts", method=method, kernels=kernels, history=True, tol=1e-4)
    assert np.diff(result.history).max() < 1e-12
    assert worst_correlation(result.sources, sources) > 0.99
    # The model gives each source its true variance only if it has learned that source's share.
    np.testing.assert_allclose(np.sort(result.scale**2), 0.1 + 0.9 * shares[:, 0], rtol=0.15)


def test_examples_use_no_private_name():
    assert not re.search(r"import.*[ ,]_\w", read("extending.md"))


def test_the_benchmark_matrix_names_every_public_function():
    page = read("matrix.md")
    public = runpy.run_path(str(DOCS / "build_api.py"))["public_objects"]()
    names = [name.removeprefix("xica.") for name, value in public.items() if inspect.isfunction(value)]
    estimators = [name.removeprefix("xica.") for name in public if name.startswith("xica.estimators.")]
    assert len(names) > 30
    assert [name for name in [*names, *estimators] if not re.search(rf"[` ]{re.escape(name)}\b", page)] == []

import pathlib

import numpy as np
import pytest

import xica
from tests.support.checks import mixture, worst_correlation
from xica._core.backends import to_numpy

# Written by `xica.auxica(mixture(2, 300, "sparse").signals, history=True).save(...)`. Never regenerate it.
VERSION_1 = pathlib.Path(__file__).with_name("result-version-1.npz")
# Likewise, for `mixture(3, 1000).signals` with 500 added to samples 7 and 8 of channel 1.
VERSION_2 = VERSION_1.with_name("result-version-2.npz")


def test_round_trip(convert, tmp_path):
    X = mixture(dtype="complex64", n_trials=2).signals
    result = xica.auxica(convert(X), history=True)
    result.save(tmp_path / "result")
    loaded = xica.load(tmp_path / "result")
    for name, value in vars(result).items():
        expected = value if isinstance(value, str) else to_numpy(value)
        np.testing.assert_array_equal(getattr(loaded, name), expected, strict=True)
    assert xica.auxica(X, init=loaded).n_iter.max() <= 1


def test_version_1_opens():
    result = xica.load(VERSION_1)
    X = result.inverse_transform(result.sources)
    assert (result.sources.shape, result.method, result.converged) == ((2, 300), "auto", True)
    assert worst_correlation(xica.auxica(X).sources, result.sources) > 0.999
    assert result.rejected.tolist() == [False] * 300
    assert worst_correlation(xica.auxica(X, init=result).sources, result.sources) > 0.999
    assert xica.auxica(X, init=result, contrast="logcosh").n_iter <= 1


def test_version_2_opens():
    result = xica.load(VERSION_2)
    assert np.flatnonzero(result.rejected).tolist() == [7, 8]
    again = xica.auxica(result.inverse_transform(result.sources), init=result)
    assert (again.n_iter, again.rejected.sum()) == (0, 2)


def test_nothing_is_overwritten_unasked(tmp_path):
    (path := tmp_path / "result.npz").write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        xica.load(VERSION_1).save(path)
    assert path.read_text() == "mine"
    xica.load(VERSION_1).save(path, overwrite=True)
    assert xica.load(path).converged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "version 3.*Upgrade"),
        ({"format": "Concepts"}, "holds 'Concepts'"),
        ({"sources": np.array([{}], object)}, "damaged.*allow_pickle"),
    ],
)
def test_other_files_are_refused(tmp_path, change, message):
    with np.load(VERSION_1) as archive:
        np.savez(tmp_path / "other.npz", **dict(archive) | change)
    with pytest.raises(ValueError, match=message):
        xica.load(tmp_path / "other.npz")


def test_truncated_file_is_refused(tmp_path):
    (tmp_path / "cut.npz").write_bytes(VERSION_1.read_bytes()[:2000])
    with pytest.raises(ValueError, match="damaged"):
        xica.load(tmp_path / "cut.npz")

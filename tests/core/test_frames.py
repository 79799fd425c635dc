"""DataFrames as tables."""

import numpy as np
import pandas as pd
import pytest

import xica


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 4)) + [0, 5, 0, 0] * rng.integers(2, size=(200, 1))
    return pd.DataFrame(values @ np.triu(np.ones((4, 4))), columns=list("abcd"))


FITS = {
    "cca": lambda X, Y: xica.cca(X, Y).transform,
    "predict": lambda X, Y: (lambda fit: lambda X, _: fit.predict(X))(xica.regression_mixture(X, Y, 1)),
    "log_density": lambda X, Y: xica.regression_mixture(X, Y, 1).log_density,
    "rbbm": lambda X, _: (lambda fit: lambda X, _: fit.log_density(X))(xica.rbbm(X, 2, 0.5)),
    "path": lambda X, _: (lambda fit: lambda X, _: fit.at(1).log_density(X))(
        xica.rbbm_path(X, 2, [0.1, 0.5])
    ),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_results_find_columns_by_name(frame, fit):
    X, Y = frame[["a", "b"]], frame[["c", "d"]]
    apply = fit(X, Y)
    expected = apply(X.to_numpy(), Y.to_numpy())
    np.testing.assert_allclose(apply(frame[["b", "a"]], frame[["d", "a", "c"]]), expected)
    with pytest.raises(ValueError, match="X lacks the column 'b'"):
        apply(frame[["a", "c"]], Y)


def test_flags_and_nullable_columns_are_numbers(frame):
    mixed = frame[["a"]].assign(flag=frame["b"] > 2, count=frame["c"].round().astype("Int64"))
    expected = xica.cca(mixed.to_numpy(float), frame["d"]).correlations
    np.testing.assert_array_equal(xica.cca(mixed, frame["d"]).correlations, expected)
    mixed.loc[7, "count"] = pd.NA
    with pytest.raises(ValueError, match="NaN at row 7, column 2"):
        xica.cca(mixed, frame["d"])


def test_a_text_column_is_named(frame):
    with pytest.raises(TypeError, match="Column 'country' of X"):
        xica.cca(frame.assign(country="Chile"), frame["d"])


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
@pytest.mark.parametrize("value", ["Chile", pd.Timestamp("2020-01-01")])
def test_other_libraries_frames_are_read_alike(frame, library, value):
    module = pytest.importorskip(library)
    convert = module.from_pandas if library == "polars" else module.table
    mixed = frame[["a", "b"]].assign(flag=frame["c"] > 0)
    np.testing.assert_allclose(
        xica.cca(convert(mixed), frame["d"]).x_weights, xica.cca(mixed, frame["d"]).x_weights
    )
    with pytest.raises(TypeError, match="Column 'place' of X"):
        xica.cca(convert(mixed.assign(place=value)), frame["d"])

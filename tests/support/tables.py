"""Helpers for the tests of algorithms on tables."""

import dataclasses

import numpy as np

from xica._core.backends import to_numpy


def on_host(result, like):
    """The result in NumPy, once its arrays are seen to be of the kind of `like`."""
    arrays = {name: value for name, value in vars(result).items() if not isinstance(value, str | int | tuple)}
    assert all(type(array) is type(like) and array.device == like.device for array in arrays.values())
    return dataclasses.replace(result, **{name: to_numpy(array) for name, array in arrays.items()})


def read_columns(data_dir, name, *columns):
    table = np.genfromtxt(data_dir / "tables" / f"{name}.csv", delimiter=",", names=True)
    return np.stack([table[column] for column in columns], axis=1)

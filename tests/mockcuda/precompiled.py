"""Stands in for NVRTC, and for the parts of CuPy that come compiled for a GPU."""

import importlib
import sys
import types

import cupy
import numpy as np
from cupy.cuda import compiler, function, thrust

from . import cufft
from .api import view
from .tally import record
from .toolchain import build_kernels


def replace():
    compiler._compile_with_cache_cuda = compile_module
    thrust.sort, thrust.argsort = sort, argsort
    cupy.cuda.cufft = sys.modules["cupy.cuda.cufft"] = cufft
    importlib.import_module("cupy.fft._fft").get_plan_cache = lambda: types.SimpleNamespace(get=cufft.Plan1d)
    cupy.random.default_rng = Generator


def compile_module(source, _options, _arch, _backend=None, _cooperative=False, templates=None, *_, **__):
    instances = {template: f"instance{i}" for i, template in enumerate(templates or ())}
    module = function.Module()
    module.load(bytes(build_kernels(source, instances)))
    module._set_mapping(instances)
    return module


def sort(dtype, data, _keys, shape, *_):
    record("library", "sort")
    view(data, tuple(shape), dtype).sort()


def argsort(dtype, out, data, _keys, shape, *_):
    record("library", "argsort")
    view(out, tuple(shape), "int64")[...] = view(data, tuple(shape), dtype).argsort(stable=True)


class Generator:
    def __init__(self, seed=None):
        self.on_host = np.random.default_rng(seed.on_host if isinstance(seed, Generator) else seed)

    def __getattr__(self, name):
        draw = getattr(self.on_host, name)
        return lambda *arguments, **options: cupy.asarray(draw(*arguments, **options))

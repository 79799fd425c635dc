"""NVIDIA's run-time compiler, which needs no driver."""

import ctypes
import functools
import re
from importlib import metadata
from typing import NamedTuple

import pytest

from xica._kernels.cuda.source import OPTIONS


class Kernel(NamedTuple):
    registers: int
    spilled_bytes: int
    uses_double: bool


@functools.cache
def _library():
    try:
        files = metadata.files("nvidia-cuda-nvrtc")
    except metadata.PackageNotFoundError:
        pytest.skip("compiling CUDA needs the nvidia-cuda-nvrtc package")
    builtins, main = (
        next(file.locate() for file in files if file.name.startswith(name))
        for name in ("libnvrtc-builtins.so", "libnvrtc.so")
    )
    ctypes.CDLL(builtins)
    return ctypes.CDLL(main)


def _text(program, what):
    size = ctypes.c_size_t()
    _library()[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    _library()[f"nvrtcGet{what}"](program, text)
    return text.value.decode()


def compile_kernels(source):
    """What each stage costs on an H100, by its number."""
    program = ctypes.c_void_p()
    _library().nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"xica.cu", 0, None, None)
    flags = [
        flag.encode() for flag in (*OPTIONS, "-ftz=true", "-arch=sm_90", "--ptxas-options=-v", "--no-cache")
    ]
    failure = _library().nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
    log, ptx = _text(program, "ProgramLog"), _text(program, "PTX")
    _library().nvrtcDestroyProgram(ctypes.byref(program))
    assert not failure, log[-2000:]
    bodies = dict(re.findall(r"\.entry stage(\d+)\((.*?)\n}", ptx, re.DOTALL))
    reports = re.findall(
        r"properties for stage(\d+)\n.*?(\d+) bytes spill stores.*?Used (\d+) reg", log, re.DOTALL
    )
    return {
        int(n): Kernel(int(registers), int(spill), ".f64" in bodies[n]) for n, spill, registers in reports
    }

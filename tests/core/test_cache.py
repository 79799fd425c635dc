"""What one process leaves in the kernel cache must be right for every later one."""

import dataclasses
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import xica
from xica._core import linalg
from xica._kernels import cache

# `value` compiles a formula of xica's that calls a function, which reads a constant.
FORMULA = """
GAIN = 2.0

def gain():
    return GAIN

def formula(xp, _, x):
    return (gain() * x + 1,)

def other(xp, _, x):
    return (x + x,)
"""
PRELUDE = """
import sys
import numpy as np, xica
from xica import probe

def value(formula=probe.formula):
    from xica._kernels.cpu import cpu_kernels
    return cpu_kernels().run(formula, None, np.array([10.0]))[0].item()

def forbid_tracing():
    sys.setprofile(lambda frame, *_: frame.f_code.co_name == "trace" and sys.exit("It traced."))

def rewrite(name, old, new):
    text = open(name).read()
    assert old in text
    with open(name, "w") as file:
        file.write(text.replace(old, new))
"""


@pytest.fixture
def process(tmp_path):
    """Runs scripts in turn, on one copy of the package."""
    shutil.copytree(
        Path(xica.__file__).parent, tmp_path / "xica", ignore=shutil.ignore_patterns("__pycache__")
    )
    (tmp_path / "xica/probe.py").write_text(FORMULA)
    environment = os.environ | {"XICA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(script):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    return run


def test_changes_in_one_process_do_not_reach_the_next(process):
    process("probe.GAIN = 3.0; assert value() == 31")
    process("probe.gain = lambda: 4.0; assert value() == 41")
    # The compiler is patched, before and after the cache has first looked at it.
    patch = "from xica._kernels import fused; real = fused.trace\n"
    patch += "fused.trace = lambda call, *rest: real(call._replace(formula=lambda xp, _, x: -x), *rest)\n"
    process(f"{patch}assert value() == -10")
    process(f"value(probe.other)\n{patch}assert value() == -10")
    process("assert value() == 21")
    process("forbid_tracing(); assert value() == 21")


def test_file_that_changes_after_its_import(process):
    process("rewrite('xica/probe.py', 'GAIN = 2.0', 'GAIN = 5.0'); assert value() == 21")
    process("assert value() == 51")
    process("forbid_tracing(); assert value() == 51")


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XICA_CACHE_DIR", str(tmp_path))
    return tmp_path


def is_kept(key):
    before = set(cache._folder().iterdir())
    cache.cached(key, bytes)
    return set(cache._folder().iterdir()) != before


def test_users_code_is_never_filed(folder):
    @dataclasses.dataclass(frozen=True)
    class Mine(xica.Contrast):
        pass

    assert is_kept((linalg.power, xica.Contrast(linalg.power, linalg.tiny), "text", 1, 1.0, None))
    assert not is_kept(Mine(linalg.power, linalg.tiny))
    assert not is_kept(Mine(linalg.power, linalg.tiny).evaluate)
    assert not is_kept(xica.Contrast(linalg.power, lambda xp, r: r))


def test_every_part_of_a_key_counts(folder):
    power, tiny = linalg.power, linalg.tiny
    keys = [1, 1.0, True, "1", (1,), ((1,), 2), ((1, 2),), power, tiny, xica.stft, xica.istft]
    keys += [xica.Contrast(power, tiny), xica.Contrast(tiny, power), xica.Contrast(tiny, power).evaluate]
    assert all(map(is_kept, keys))
    assert not any(map(is_kept, keys))


def test_maker_that_is_patched_after_the_first_look_writes_nothing(folder, monkeypatch):
    cache.cached("first", bytes, linalg)
    monkeypatch.setattr(linalg, "tiny", linalg.power)
    cache.cached("second", bytes, linalg)
    assert len(list(folder.iterdir())) == 1


def test_oldest_files_go_when_the_cache_is_full(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 250)
    names = [digit * 64 for digit in "1234"]
    for age, name in enumerate([*names, "notes.txt"]):
        (folder / name).write_bytes(bytes(100))
        os.utime(folder / name, (1000 - age,) * 2)
    assert is_kept("new")
    assert [(folder / name).exists() for name in [*names, "notes.txt"]] == [True, True, False, False, True]


def test_tests_have_a_cache_of_their_own(kernel_cache):
    assert cache._folder() == kernel_cache

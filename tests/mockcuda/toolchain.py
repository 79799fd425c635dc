"""Installs CuPy in a folder of its own, and builds the mock's C++ and the kernels with g++.

All is kept under `XICA_MOCK_DIR`, or in the user's cache folder, and is named by a digest of its inputs.
"""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import platformdirs

HERE = Path(__file__).resolve().parent
# CuPy's headers are written for a more lenient compiler.
FLAGS = ["-std=c++20", "-w", "-fpermissive", "-fPIC", "-mfma", "-fno-strict-aliasing", "-fwrapv"]
FLAGS += ["-ffp-contract=fast"]  # As on a GPU.
# Each kernel's library keeps its own symbols, and loads without the C++ run-time library.
LINK_FLAGS = ["-shared", "-fno-gnu-unique", "-nostdlib", "-Wl,-Bsymbolic", "-lm", "-lc", "-lgcc_s"]
LONGEST_OPTIMISED = 150_000  # Characters. Optimising a longer source takes more time than it saves.
SHARED_ENTRIES = 8192  # Of an array whose size is given at the launch.
BOUNDS = r"(?:__launch_bounds__\(.*?\)\s*)?"
KERNEL = re.compile(rf'extern "C"\s+__global__\s+{BOUNDS}void\s+{BOUNDS}(\w+)\s*\(')


def prepare():
    """The folder that holds CuPy, and the folder of built code."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or not shutil.which("g++"):
        sys.exit("The mock of CUDA needs Linux on x86-64, and g++.")
    home = Path(os.environ.get("XICA_MOCK_DIR") or platformdirs.user_cache_path("xica-mockcuda")).resolve()
    pins = (HERE / "requirements.txt").read_text()
    sources = [path.read_text() for path in sorted((HERE / "native").rglob("*")) if path.is_file()]
    site = home / f"site-{_digest(pins, sys.implementation.cache_tag)}"
    build = home / f"build-{_digest(pins, *sources, *FLAGS, *LINK_FLAGS)}"
    home.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(home / "lock"):
        _make_once(site, _install)
        _make_once(build, lambda folder: _build_runtime(folder, site))
    return site, build


def _digest(*texts):
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:20]


def _make_once(folder, make):
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        make(folder)
        (folder / "complete").touch()


def _install(site):
    pip = [sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check", "install", "--no-deps"]
    options = ["--root-user-action=ignore", "--target", site, "--requirement", HERE / "requirements.txt"]
    subprocess.run([*pip, *options], check=True)


def _build_runtime(build, site):
    shutil.copytree(HERE / "native", build)
    shutil.copytree(site / "cupy/_core/include/cupy", build / "include/cupy")
    (build / "kernels").mkdir()
    _gxx(build, "-O1", "-shared", "runtime.cpp", "-o", "runtime.so")
    for header in ("cuda.hpp", "cupy.hpp"):  # Parsing these would be most of the time of each build.
        _gxx(build, "-O1", "-x", "c++-header", header)


def _gxx(build, *arguments):
    command = ["g++", *FLAGS, "-Iinclude", *arguments]
    done = subprocess.run(command, cwd=build, text=True, capture_output=True)
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise RuntimeError("\n".join([f"g++ failed in {build}:", *errors[:10]]))


def build_folder():
    return Path(os.environ["XICA_MOCK_BUILD"])


def build_kernels(source, instances):
    """The library of a CUDA source, with a function `launch_NAME` for each kernel. Its source lies beside it.

    `instances` gives a plain name to each instance of a template.
    """
    kernels = {name: name for name in KERNEL.findall(source)} | instances
    code = re.sub(r"extern __shared__ (\w+) (\w+)\[\]", rf"static \1 \2[{SHARED_ENTRIES}]", source)
    for kernel, name in kernels.items():
        code += f'\nextern "C" void launch_{name}(void** arguments) {{ mock::call({kernel}, arguments); }}'
    header = "cupy.hpp" if re.search(r'#include [<"]cupy/', source) else "cuda.hpp"
    options = ["-O1" if len(source) <= LONGEST_OPTIMISED else "-O0", "-include", header]
    library = build_folder() / "kernels" / f"{_digest(code, *options)}.so"
    if not library.exists():
        _build_once(library, code, options)
    return library


def _build_once(library, code, options):
    """Workers often want the same kernel at once. None may load half a file."""
    source, unfinished = library.with_suffix(".cpp"), library.with_suffix(".part")
    with filelock.FileLock(library.with_suffix(".lock")):
        if not library.exists():
            source.write_text(code)
            _gxx(build_folder(), *options, "-pipe", source, *LINK_FLAGS, "-o", unfinished)
            unfinished.rename(library)

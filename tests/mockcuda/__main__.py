"""Run Python with the given arguments, so that `import cupy` starts the mock there and in its children."""

import os
import sys

from . import toolchain

site, build = toolchain.prepare()
paths = [toolchain.HERE / "startup", site, os.environ.get("PYTHONPATH"), toolchain.HERE.parents[1]]
os.environ |= {
    "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
    "XICA_MOCK_BUILD": str(build),
    "XICA_REQUIRE_GPU": "1",
    "CUPY_CACHE_DIR": str(build / "cupy"),
    "CUPY_ACCELERATORS": "",  # CUB is precompiled for a GPU.
}
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])

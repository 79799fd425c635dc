"""Python imports this at its start. It waits for `import cupy`, and puts the mock under it."""

import importlib.machinery
import sys


class MockedLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module):
        from tests.mockcuda import binding

        binding.replace_cuda()
        super().exec_module(module)

        from tests.mockcuda import precompiled

        precompiled.replace()


class CupyFinder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name) if name == "cupy" else None
        if spec:
            spec.loader = MockedLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, CupyFinder)

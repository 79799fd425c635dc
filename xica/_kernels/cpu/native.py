"""From LLVM IR to machine code for this processor, and from machine code to addresses."""

import functools
from collections.abc import Iterable
from typing import Any

import llvmlite.binding as llvm

from ..cache import cached


@functools.cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def machine() -> tuple[object, ...]:
    """All that machine code depends on, apart from its source."""
    return llvm.llvm_version_info, llvm.get_process_triple(), *_processor()


def vector_registers() -> tuple[int, int]:
    """Their size in bytes, and how many there are."""
    features = _processor()[1].split(",")
    if "+avx512f" in features:
        return 64, 32
    if "+avx" in features:
        return 32, 16
    return 16, 16 if "+sse2" in features else 32


def _target_machine(effort: int) -> Any:
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=effort, jit=True)


def object_code(source: str, effort: int) -> bytes:
    """`effort` is LLVM's optimisation level."""

    def make() -> bytes:
        with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
            module.triple = llvm.get_process_triple()
            return _target_machine(effort).emit_object(module)

    return cached((machine(), effort, source), make)


class Library:
    """Compiled functions, callable by address for as long as this object lives."""

    def __init__(self, objects: Iterable[bytes]) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine(0))
        for code in objects:
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)

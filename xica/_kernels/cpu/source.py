"""Printing traced code as LLVM IR in which every value is a vector.

In a pass the lanes are consecutive samples of one problem. In an update they are consecutive problems. The
vectors are explicit, so speed does not hang on an auto-vectoriser and no optimiser has to run.
"""

import itertools
import struct
from collections.abc import Iterable, Iterator

import numpy as np

from ..tracing.program import Instruction, Layout, real_type_name

# Every function has this signature, so that the skeleton can call any of them by address. Its name is put
# in front when it is linked.
_FUNCTION = """(ptr %table, ptr %signals, ptr %given, ptr %out, ptr %tile, ptr %sums,
    i64 %n_samples, i64 %given_length, i64 %first, i64 %count, i64 %first_kept_lane) nounwind {{
entry:
{body}
ret void
}}
"""

_LOOP = """
{before}
br label %loop
loop:
%step = phi i64 [0, %entry], [%next, %loop]
{carried}
%offset = mul i64 %step, {lanes}
%sample = add i64 %first, %offset
%column = getelementptr {vector}, ptr %tile, i64 %step
{inside}
%next = add i64 %step, 1
%is_last = icmp eq i64 %next, %count
br i1 %is_last, label %done, label %loop
done:
{after}
"""

_SELECT = "{r} = select {mask} {r}.test, {vector} {2}, {vector} {3}"

# Fusing a multiply with an add is allowed. Assuming that there is no NaN is not.
_ARITHMETIC = {
    "add": "{r} = fadd contract nsz {vector} {0}, {1}",
    "sub": "{r} = fsub contract nsz {vector} {0}, {1}",
    "mul": "{r} = fmul contract nsz {vector} {0}, {1}",
    "div": "{r} = fdiv {vector} {0}, {1}",
    "neg": "{r} = fneg contract nsz {vector} {0}",
    "sqrt": "{r} = call {vector} @llvm.sqrt({vector} {0})",
    "abs": "{r} = call {vector} @llvm.fabs({vector} {0})",
    "floor": "{r} = call {vector} @llvm.floor({vector} {0})",
    "if_less": "{r}.test = fcmp olt {vector} {0}, {1}\n" + _SELECT,
    "if_equal": "{r}.test = fcmp oeq {vector} {0}, {1}\n" + _SELECT,
    # Adding 2^mantissa puts a whole number into the low bits, from where it shifts into the exponent field.
    "two_to_the": """{r}.biased = fadd {vector} {0}, {shifter}
{r}.bits = bitcast {vector} {r}.biased to {integers}
{r}.field = shl {integers} {r}.bits, {mantissa}
{r} = bitcast {integers} {r}.field to {vector}""",
    # And the other way. Without AVX-512, converting integers would take the lanes one at a time.
    "exponent": """{r}.bits = bitcast {vector} {0} to {integers}
{r}.field = lshr {integers} {r}.bits, {mantissa}
{r}.low = or {integers} {r}.field, {unit_shifter}
{r}.biased = bitcast {integers} {r}.low to {vector}
{r} = fsub {vector} {r}.biased, {shifter}""",
    "load": "{r}.at = getelementptr {vector}, ptr %table, i64 {place}\n{r} = load {vector}, ptr {r}.at",
    "store": "{r} = getelementptr {vector}, ptr %table, i64 {place}\nstore {vector} {0}, ptr {r}",
    "unstage": "{r}.at = getelementptr {row}, ptr %column, i64 {place}\n{r} = load {vector}, ptr {r}.at",
    "stage": "{r} = getelementptr {row}, ptr %column, i64 {place}\nstore {vector} {0}, ptr {r}",
    "accumulate": "{r} = fadd reassoc contract nsz {vector} {r}.sum, {0}",
}

_PARAMETER = """{r}.at = getelementptr {vector}, ptr %table, i64 {place}
{r}.scalar = load {real}, ptr {r}.at
{r}.lane = insertelement {vector} poison, {real} {r}.scalar, i64 0
{r} = shufflevector {vector} {r}.lane, {vector} poison, <{lanes} x i32> zeroinitializer"""

_KEPT_LANES = """%bound.scalar = trunc i64 %first_kept_lane to i32
%bound.lane = insertelement <{lanes} x i32> poison, i32 %bound.scalar, i64 0
%bound = shufflevector <{lanes} x i32> %bound.lane, <{lanes} x i32> poison, <{lanes} x i32> zeroinitializer
%is_kept = icmp sge {lane_numbers}, %bound"""

_SUM_BEFORE = """{r}.at = getelementptr {vector}, ptr %sums, i64 {place}
{r}.stored = load {vector}, ptr {r}.at
{r}.start = select {mask} %is_kept, {vector} {r}.stored, {vector} zeroinitializer"""
_SUM_CARRIED = "{r}.sum = phi {vector} [{r}.start, %entry], [{r}, %loop]"
_SUM_AFTER = "store {vector} {r}, ptr {r}.at"

_ROW_ADDRESS = """{r}.row = mul i64 {length}, {channel}
{r}.index = add i64 {r}.row, %sample
{r}.at = getelementptr [{parts} x {stored}], ptr {array}, i64 {r}.index"""

_SAMPLE = """{r}.raw = load {interleaved}, ptr {r}.at, align 4
{r}.part = shufflevector {interleaved} {r}.raw, {interleaved} poison, {picks}
{r} = {widen} {stored_vector} {r}.part to {vector}"""

_PREFETCH = """
{r}.ahead = getelementptr i8, ptr {r}.at, i64 {distance}
call void @llvm.prefetch(ptr {r}.ahead, i32 0, i32 3, i32 1)"""
_PREFETCH_BYTES = 4096

_WRITE = """{r}.both = shufflevector {vector} {0}, {vector} {1}, {picks}
{r} = {narrow} <{width} x {real}> {r}.both to {interleaved}
store {interleaved} {r}, ptr {r}.at, align 4"""


# Adding the even lanes of two vectors to their odd lanes halves the lanes that each sum is spread over.
_FOLD_LOAD = "{r}.at = getelementptr {vector}, ptr %sums, i64 {place}\n{r} = load {vector}, ptr {r}.at"
_FOLD_PAIR = """{r}.even = shufflevector {vector} {0}, {vector} {1}, {even}
{r}.odd = shufflevector {vector} {0}, {vector} {1}, {odd}
{r} = fadd {vector} {r}.even, {r}.odd"""
_FOLD_STORE = """{r}.double = {to_double} {vector} {r} to <{lanes} x double>
{r}.to = getelementptr <{lanes} x double>, ptr %out, i64 {place}
store <{lanes} x double> {r}.double, ptr {r}.to, align 8"""
_FOLD_CALL = """{r}.out = getelementptr double, ptr %out, i64 {place}
{r}.sums = getelementptr {vector}, ptr %sums, i64 {place}
call void @{name}(ptr null, ptr null, ptr null, ptr {r}.out, ptr null, ptr {r}.sums,
    i64 0, i64 0, i64 0, i64 0, i64 0)"""


def _picks(lanes: Iterable[int]) -> str:
    entries = [f"i32 {lane}" for lane in lanes]
    return f"<{len(entries)} x i32> <{', '.join(entries)}>"


class Printer:
    def __init__(self, layout: Layout, lanes: int, tile_vectors: int) -> None:
        self._dtype, self._lanes = layout.dtype, lanes
        # A program that repeats finds its samples in cache. Others wait for memory unless they ask ahead.
        self._read = {"given": _SAMPLE, "sample": _SAMPLE if layout.is_gated else _SAMPLE + _PREFETCH}
        # For each operation on samples: the array, its rows' length, and the real parts of an entry.
        self._arrays = {
            "sample": ("%signals", "%n_samples", layout.signals.parts if layout.signals else 1),
            "given": ("%given", "%given_length", 1),
            "write": ("%out", "%n_samples", layout.written_parts),
        }
        precision, real = np.finfo(layout.dtype), real_type_name(layout.dtype)
        stored = real_type_name(layout.signals.dtype) if layout.signals else real
        unit_shifter = (precision.nmant + precision.maxexp - 1) << precision.nmant  # The bits of 2^mantissa.
        self._words = {
            "lanes": lanes,
            "lane_numbers": _picks(range(lanes)),
            "real": real,
            "vector": f"<{lanes} x {real}>",
            "row": f"[{tile_vectors} x <{lanes} x {real}>]",
            "mask": f"<{lanes} x i1>",
            "integers": f"<{lanes} x i{precision.bits}>",
            "mantissa": f"splat (i{precision.bits} {precision.nmant})",
            "unit_shifter": f"splat (i{precision.bits} {unit_shifter})",
            "shifter": self._constant(2.0**precision.nmant + precision.maxexp - 1),
            "stored": stored,
            "stored_vector": f"<{lanes} x {stored}>",
            "widen": "bitcast" if stored == real else "fpext",
            "to_double": "bitcast" if real == "double" else "fpext",
            "even": _picks(range(0, 2 * lanes, 2)),
            "odd": _picks(range(1, 2 * lanes, 2)),
            "narrow": "bitcast" if stored == real else "fptrunc",
        }

    def update(self, code: list[Instruction]) -> str:
        return _FUNCTION.format(body="\n".join(self._lines(code)))

    def loop(self, code: list[Instruction]) -> str:
        """A function that runs `code` on `count` vectors of samples.

        Its sums go on from memory, with the lanes before `first_kept_lane` cleared.
        """

        def for_each(op: str, template: str) -> str:
            lines = ((i, line) for i, line in enumerate(code) if line.op == op)
            return "\n".join(
                template.format(r=f"%v{i}", place=line.place, **self._words) for i, line in lines
            )

        before = [
            _KEPT_LANES.format(**self._words),
            for_each("parameter", _PARAMETER),
            for_each("accumulate", _SUM_BEFORE),
        ]
        body = _LOOP.format(
            before="\n".join(before),
            carried=for_each("accumulate", _SUM_CARRIED),
            inside="\n".join(self._lines(code)),
            after=for_each("accumulate", _SUM_AFTER),
            **self._words,
        )
        return _FUNCTION.format(body=body)

    def in_blocks(self, folds: list[str], block: int) -> str:
        """A function that calls these folds, each on the next `block` sums."""
        return _FUNCTION.format(
            body="\n".join(
                _FOLD_CALL.format(r=f"%v{i}", name=name, place=i * block, **self._words)
                for i, name in enumerate(folds)
            )
        )

    def fold(self, n_sums: int) -> str:
        """A function that adds up the lanes of each sum, and writes the totals to `out` in double."""
        values = [f"%v{i}" for i in range(n_sums)]
        lines = [_FOLD_LOAD.format(r=value, place=i, **self._words) for i, value in enumerate(values)]
        for level in range(self._lanes.bit_length() - 1):
            pairs = list(itertools.zip_longest(values[::2], values[1::2], fillvalue="zeroinitializer"))
            values = [f"%v{i}.{level}" for i in range(len(pairs))]
            lines += [
                _FOLD_PAIR.format(*pair, r=r, **self._words) for r, pair in zip(values, pairs, strict=True)
            ]
        lines += [_FOLD_STORE.format(r=value, place=i, **self._words) for i, value in enumerate(values)]
        return _FUNCTION.format(body="\n".join(lines))

    def _lines(self, code: list[Instruction]) -> Iterator[str]:
        written: list[str] = []
        for i, (op, args, place) in enumerate(code):
            operands = [f"%v{arg}" if isinstance(arg, int) else self._constant(arg) for arg in args]
            if op in _ARITHMETIC:
                yield _ARITHMETIC[op].format(*operands, r=f"%v{i}", place=place, **self._words)
            elif op in self._read:
                parts = self._arrays[op][-1]
                yield self._access(
                    self._read[op], op, i, place, range(place % parts, self._lanes * parts, parts)
                )
            elif op == "write" and len(written := written + operands) == self._arrays[op][-1]:
                pairs = (
                    part * self._lanes + lane for lane in range(self._lanes) for part in range(len(written))
                )
                yield self._access(_WRITE, op, i, place, pairs, written[0], written[-1])
                written = []

    def _access(self, template: str, op: str, i: int, place: int, picks: Iterable[int], *values: str) -> str:
        array, length, parts = self._arrays[op]
        width = self._lanes * parts
        words = {"array": array, "parts": parts, "channel": place // parts, "width": width, "length": length}
        words["distance"] = _PREFETCH_BYTES + 64 * (place % parts)  # Each part asks for one cache line.
        return f"{_ROW_ADDRESS}\n{template}".format(
            *values,
            r=f"%v{i}",
            picks=_picks(picks),
            interleaved=f"<{width} x {self._words['stored']}>",
            **words,
            **self._words,
        )

    def _constant(self, value: float) -> str:
        with np.errstate(over="ignore"):
            bits = struct.pack(">d", self._dtype.type(value))
        return f"splat ({real_type_name(self._dtype)} 0x{bits.hex()})"

"""Cutting a long update into short functions, since compilers allocate registers in quadratic time."""

import collections
import itertools

from .program import Instruction

_LONGEST_PIECE = 400


def cut(code: list[Instruction], n_slots: int) -> tuple[list[list[Instruction]], int]:
    """The pieces, which hand values on in slots from `n_slots` up, and the size of table that they need."""
    piece_of = [i // _LONGEST_PIECE for i in range(len(code))]
    last_piece = {arg: piece_of[i] for i, line in enumerate(code) for arg in _lines_used(line)}

    overwritten = {line.place for line in code if line.op == "store"}
    slots = {
        i: line.place for i, line in enumerate(code) if line.op == "load" and line.place not in overwritten
    }
    free: list[int] = []
    freed_after = collections.defaultdict(list)
    pieces = []
    for number, lines in itertools.groupby(range(len(code)), key=piece_of.__getitem__):
        piece: list[Instruction] = []
        local: dict[int, int] = {}
        for i in lines:
            for arg in _lines_used(code[i]):
                if arg not in local:
                    local[arg] = len(piece)
                    piece.append(Instruction("load", place=slots[arg]))
            local[i] = len(piece)
            piece.append(
                code[i]._replace(args=tuple(local[a] if isinstance(a, int) else a for a in code[i].args))
            )
            if last_piece.get(i, number) > number and i not in slots:
                slots[i] = free.pop() if free else (n_slots := n_slots + 1) - 1
                freed_after[last_piece[i]].append(slots[i])
                piece.append(Instruction("store", (local[i],), slots[i]))
        free += freed_after.pop(number, [])
        pieces.append(piece)
    return pieces, n_slots


def _lines_used(line: Instruction) -> list[int]:
    return [arg for arg in line.args if isinstance(arg, int)]

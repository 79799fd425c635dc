"""Time every public call beside its fastest peer and the floor, and write docs/matrix.md."""

import argparse
import importlib
import itertools
import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
started = time.perf_counter()
importlib.import_module("xica")
IMPORT_SECONDS = time.perf_counter() - started


def main():
    import catalogue
    import measure
    import report

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", metavar="REGEX", help='print the cells whose "call, input" match; write nothing'
    )
    parser.add_argument("--no-first-calls", action="store_true", help="skip the new processes; write nothing")
    parser.add_argument(
        "--gpu", action="store_true", help="print the cells for host and device input to a GPU"
    )
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    groups = catalogue.gpu_groups() if options.gpu else catalogue.groups()
    cells = list(itertools.chain(*groups.values()))
    if options.child:
        print(measure.time_first_call(cells[int(options.child[0])], options.child[1], IMPORT_SECONDS))
        return

    machine = measure.limits(importlib.import_module("cupy") if options.gpu else np)
    tables, firsts = {}, []
    for title, group in groups.items():
        for cell in (cell for cell in group if re.search(options.only or "", f"{cell.call}, {cell.input}")):
            tables.setdefault(title, []).append(row := measure.later_calls(cell, machine))
            print(report.later_line(row), file=sys.stderr, flush=True)
            if cell.times_first_call and not options.no_first_calls:
                firsts.append((row, *measure.first_calls(cells.index(cell), row)))
    print(text := report.markdown(machine, tables, firsts))
    if not (options.only or options.no_first_calls or options.gpu):
        report.write_docs(text, tables)


main()

"""What the benchmarks share."""

import statistics
import time


def median_ms(function, wait=lambda: None, seconds=3.0, fewest=3):
    """The median time of a call, after one that warms up. `wait` blocks until the device is idle."""
    times = []
    while len(times) <= fewest or sum(times[1:]) < seconds:
        start = time.perf_counter()
        function()
        wait()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    texts = (
        f"{cell:,.{0 if cell >= 100 else 1 if cell >= 1 else 3}f}" if isinstance(cell, float) else str(cell)
        for cell in cells
    )
    print(f"| {' | '.join(texts)} |", flush=True)

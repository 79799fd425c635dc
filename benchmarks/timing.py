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


def best_ms(function, seconds=0.15):
    """The shortest of the calls that fit in this time. The machine's noise only ever adds time."""
    time.sleep(0.1)  # Until the last contender's threads have stopped spinning.
    times = []
    while sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def in_turns_ms(*functions, rounds=3):
    """The median time of each. They take turns, so that a busy spell of the machine slows all alike."""
    times = [[median_ms(function, seconds=0.5, fewest=1) for function in functions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    texts = (
        f"{cell:,.{0 if cell >= 100 else 1 if cell >= 1 else 3}f}" if isinstance(cell, float) else str(cell)
        for cell in cells
    )
    print(f"| {' | '.join(texts)} |", flush=True)

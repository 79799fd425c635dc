"""Milliseconds to convergence on 1,000 of the paper's trials: the default call beside each named rule."""

import functools
import itertools
import timeit

from timing import print_header, print_row

import xica

RULES = ("auxica1", "auxica2", "iss")

print_header("Source", "K", "Default", *RULES, "Default / best", "SNR minus the best rule's (dB)")
for source, n_sources in itertools.product(xica.datasets.SOURCES, (2, 6)):
    trials = xica.datasets.mixture(source, n_sources, n_trials=1000, dtype="complex64", seed=0)
    options = [{}, *({"method": rule, "contrast": "logcosh"} for rule in RULES)]
    calls = [functools.partial(xica.auxica, trials.signals, **own) for own in options]
    snr, *rule_snrs = (xica.metrics.snr(call().project_back(), trials.images()).mean() for call in calls)
    # In turns, so that a busy spell hits all alike.
    rounds = [[1e3 * timeit.timeit(call, number=1) for call in calls] for _ in range(9)]
    default, *named = map(min, zip(*rounds, strict=True))
    print_row(
        source, n_sources, default, *named, f"{default / min(named):.2f}", f"{snr - max(rule_snrs):+.3f}"
    )

"""Cells for ICA, on (problems, K, samples) mixtures of the paper's stationary source."""

import functools
import math

import numpy as np
import peers
from cell import Case, Cell, Peer, Work, imported, lazily

import xica
from xica._core.backends import to_numpy

N_ITER = 20
CHANNELS = (2, 3, 4, 6, 8, 9, 12, 16)
PEER_ENTRIES = 100_000


def mixed(shape, dtype):
    *batch, size, n_samples = shape
    options = {"n_trials": batch[0] if batch else None, "dtype": dtype, "seed": 0}
    return xica.datasets.mixture("stationary", size, n_samples, **options).signals


def products(X):
    """The operations in one product of a K x K matrix with every sample."""
    return (8 if X.dtype.kind == "c" else 2) * X.size * X.shape[-2]


def work(X, per_iteration=2):
    """Whitening and the sources are two and a half products, and a gradient is two."""
    bits = np.finfo(X.dtype).bits
    return lambda result: Work(
        2 * X.nbytes, products(X) * (2.5 + per_iteration * to_numpy(result.n_iter).mean()), bits
    )


def sweep_products(X, method):
    """AuxICA1 needs the Hermitian half of K weighted covariances, and AuxICA2 a pass for each pair."""
    size = X.shape[-2]
    if method in ("auxica1", "ip2", "ipa"):
        return 1.3 + size / (4 if X.dtype.kind == "c" else 2)
    return 3.5 if method == "auxica2" else 2


def one_at_a_time(name, solve, X):
    stack = X.reshape(-1, *X.shape[-2:])
    some = stack[: min(20, math.ceil(PEER_ENTRIES / stack[0].size))]
    return Peer(name, lambda: [solve(x) for x in some], len(some) / len(stack))


def picard(x):
    return imported("picard.picard")(x, ortho=False, extended=False, tol=1e-5, random_state=0)


def fastica(x, **options):
    options |= {"whiten_solver": "eigh", "random_state": 0}
    return imported("sklearn.decomposition.FastICA")(**options).fit_transform(x.T)


def converging_peers(X):
    """FastICA stops far sooner by default, at a change of 1e-4 in a cosine. This is an angle of 1e-5."""
    solvers = {"Picard": picard, "scikit-learn": functools.partial(fastica, tol=5e-11)}
    if X.size > 4_000_000 and X.ndim == 2:  # Picard takes a minute; see against_picard.py.
        del solvers["Picard"]
    return [one_at_a_time(name, solve, X) for name, solve in solvers.items()]


def sweeping_peers(X, *names, device="cpu"):
    stack = X.reshape(-1, *X.shape[-2:]).astype(np.promote_types(X.dtype, np.complex64), copy=False)
    some = stack if device == "cuda" else stack[: math.ceil(4 * PEER_ENTRIES / stack[0].size)]
    options = {"device": device} if device == "cuda" else {}
    return [
        Peer(
            name.replace("_", " "),
            lazily(getattr(peers, name), some, N_ITER, **options),
            len(some) / len(stack),
        )
        for name in names
    ]


def default(shape, dtype, prepare=np.asarray, **options):
    X = mixed(shape, dtype)
    return Case(functools.partial(xica.auxica, prepare(X), **options), converging_peers(X), work(X))


def sweeps(shape, dtype, method="auxica1"):
    X = mixed(shape, dtype)
    call = functools.partial(xica.auxica, X, method=method, contrast="logcosh", max_iter=N_ITER, tol=0)
    names = {"auxica1": ["torchiva_ip", "pyroomacoustics"], "auxica2": ["ssspy_ip2"], "iss": ["torchiva_iss"]}
    names |= {"ip2": ["ssspy_ip2"], "ipa": ["ssspy_ipa"]}
    return Case(call, sweeping_peers(X, *names[method]), work(X, sweep_products(X, method)))


def fixed_point(shape, dtype):
    X, options = mixed(shape, dtype), {"max_iter": N_ITER, "tol": 0}
    peer = one_at_a_time("scikit-learn", functools.partial(fastica, **options), X)
    return Case(functools.partial(xica.fastica, X, **options), [peer], work(X))


def gradient(shape, dtype):
    X = mixed(shape, dtype)
    call = functools.partial(xica.natural_gradient, X, contrast="logcosh", max_iter=N_ITER, tol=0)
    return Case(call, sweeping_peers(X, "ssspy_gradient"), work(X))


def estimator(shape, dtype):
    X = np.asfortranarray(mixed(shape, dtype))

    def call():
        return xica.estimators.AuxICA().fit(X.T)

    return Case(call, converging_peers(X), lambda _: work(X)(xica.auxica(X)))


def through_mne(shape, dtype):
    import mne

    mne.set_log_level("ERROR")
    X = mixed(shape, dtype)
    raw = mne.io.RawArray(1e-6 * X, mne.create_info(len(X), 128, "eeg"))
    ica = functools.partial(mne.preprocessing.ICA, len(X), random_state=0)
    others = [
        Peer(f"MNE {name}", lambda name=name: ica(method=name).fit(raw)) for name in ("fastica", "picard")
    ]
    return Case(lambda: xica.estimators.fit_mne(ica(), raw), others, lambda _: work(X)(xica.auxica(X)))


def stability(shape, dtype):
    X, n_runs = mixed(shape, dtype), 21
    others = [peer._replace(share=1 / n_runs) for peer in converging_peers(X)]

    def least(found):
        once = work(X)(found.result)
        return once._replace(operations=n_runs * once.operations)

    return Case(functools.partial(xica.stability, X), others, least)


def transform(shape, dtype, name):
    X = mixed(shape, dtype)
    result = xica.auxica(X, max_iter=2, tol=0)
    theirs = imported("sklearn.decomposition.FastICA")(max_iter=1).fit(X.reshape(-1, *shape[-2:])[0].T)
    peer = one_at_a_time("scikit-learn", lambda x: getattr(theirs, name)(x.T), X)
    least = Work(2 * X.nbytes, products(X), np.finfo(X.dtype).bits)
    return Case(functools.partial(getattr(result, name), X), [peer], lambda _: least)


def score(shape, dtype, function):
    X = mixed(shape, dtype)
    Y = np.ascontiguousarray(X[..., ::-1, :] + X / 10)
    peer = Peer("fast_bss_eval", lambda: imported("fast_bss_eval.numpy.si_sdr")(X, Y, return_perm=True))
    return Case(functools.partial(function, Y, X), [peer], lambda _: Work(2 * X.nbytes, products(X)))


def amari(shape, dtype):
    A = xica.datasets.random_mixing(shape, dtype=dtype, seed=0)
    peer = one_at_a_time("Picard", lambda a: imported("picard.amari_distance")(a, a), A)
    return Case(functools.partial(xica.metrics.amari_index, A, A), [peer], lambda _: Work(2 * A.nbytes))


def information(shape, dtype):
    X = mixed(shape, dtype)
    call = functools.partial(xica.metrics.mutual_information_reduction, np.eye(len(X)), X)
    return Case(call, [], lambda _: Work(2 * X.nbytes, products(X)))


def drawn(shape, dtype, draw):
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    return Case(functools.partial(draw, shape, dtype=dtype), [], lambda _: Work(n_bytes))


def cell(call, build, shape, dtype, *options, note="", first=False):
    label = " x ".join(f"{size:,}" for size in shape)
    return Cell(call, f"{label}, {dtype}{note}", functools.partial(build, shape, dtype, *options), first)


def by_channels():
    for size in CHANNELS:
        yield cell("auxica", default, (200, size, 1000), "float32", first=size in (4, 16))
    for size in (32, 64, 128, 256):
        yield cell("auxica", default, (size, 50_000), "float64", first=size == 64)
    for size in CHANNELS:
        yield cell("auxica, 20 x AuxICA1", sweeps, (200, size, 1000), "complex64", first=size == 8)
    yield cell("auxica, 20 x AuxICA1", sweeps, (10, 32, 1000), "complex64")


def by_shape():
    single = [(3, 50), (3, 1000), (4, 10_001), (8, 30_000), (4, 100_000), (4, 10**6)]
    for shape in [*single, (10, 4, 100_000), (333, 4, 777), (1000, 4, 1000), (100_000, 4, 50)]:
        yield cell("auxica", default, shape, "float64", first=shape == (3, 1000))
    for shape in [(3, 1000), (4, 10**6), (1000, 4, 1000), (100_000, 4, 50)]:
        yield cell("auxica, 20 x AuxICA1", sweeps, shape, "complex64")
    for dtype in ("float32", "float64", "complex128"):
        yield cell("auxica, 20 x AuxICA1", sweeps, (1000, 4, 1000), dtype)
    yield cell("auxica", default, (4, 10**6), "float64", np.asfortranarray, note=", transposed view")
    yield cell(
        "auxica", default, (1000, 4, 1000), "float64", lambda X: imported("torch.asarray")(X), note=" tensor"
    )


def other_methods():
    for method, name in (("auxica2", "AuxICA2"), ("iss", "ISS"), ("ip2", "IP2"), ("ipa", "IPA")):
        for size in (4, 8, 9):
            yield cell(f"auxica, 20 x {name}", sweeps, (200, size, 1000), "complex64", method)
    for n_sources in (64, 128):
        yield cell("auxica, 20 x ISS", sweeps, (n_sources, 10_000), "complex64", "iss")
    for shape in [(3, 1000), (200, 8, 1000), (200, 9, 1000), (4, 10**6), (64, 50_000)]:
        yield cell("fastica, 20 steps", fixed_point, shape, "float64")
    for shape in [(3, 1000), (200, 4, 1000)]:
        yield cell("natural_gradient, 20 steps", gradient, shape, "complex64")
    for shape in [(3, 1000), (32, 30_000)]:
        yield cell("estimators.AuxICA", estimator, shape, "float64", first=shape[0] == 32)
        yield cell("stability", stability, shape, "float64")
    yield cell("estimators.fit_mne", through_mne, (32, 30_000), "float64")
    for name, shape in [
        ("transform", (1000, 4, 1000)),
        ("transform", (64, 50_000)),
        ("inverse_transform", (4, 10**6)),
    ]:
        yield cell(f"ICAResult.{name}", transform, shape, "float32", name)
    for shape in [(3, 1000), (1000, 6, 1000)]:
        yield cell("metrics.snr", score, shape, "float32", functools.partial(xica.metrics.snr, rescale=True))
    yield cell("metrics.best_permutation", score, (32, 30_000), "float64", xica.metrics.best_permutation)
    yield cell("metrics.amari_index", amari, (10_000, 6, 6), "float64")
    yield cell("metrics.mutual_information_reduction", information, (32, 30_000), "float64")
    yield cell("datasets.mixture", drawn, (1000, 6, 1000), "complex64", mixed)
    yield cell(
        "datasets.sources", drawn, (4, 10**6), "float64", functools.partial(xica.datasets.sources, "sparse")
    )
    yield cell("datasets.random_mixing", drawn, (100_000, 4, 4), "float32", xica.datasets.random_mixing)


def on_gpu(shape, dtype, is_on_host):
    import cupy

    X = mixed(shape, dtype)
    given = X if is_on_host else cupy.asarray(X)

    def waited(call):
        return lambda: (call(), cupy.cuda.Device().synchronize())[0]

    options = {"method": "auxica1", "contrast": "logcosh", "max_iter": N_ITER, "tol": 0, "backend": "cupy"}
    others = [
        p._replace(call=waited(p.call))
        for p in sweeping_peers(X, "torchiva_ip", "torchiva_iss", device="cuda")
    ]
    return Case(waited(lambda: xica.auxica(given, **options)), others, work(X, sweep_products(X, "auxica1")))


def gpu_cells():
    shapes = [(10_000, size, 1000) for size in (2, 6, 8, 9)] + [(513, 2, 320), (100_000, 4, 50), (4, 10**6)]
    for shape in shapes:
        for is_on_host, note in ((False, " on the device"), (True, " on the host")):
            yield cell("auxica, 20 x AuxICA1", on_gpu, shape, "complex64", is_on_host, note=note)

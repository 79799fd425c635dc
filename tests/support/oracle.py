"""The published equations as they are written, in float64, for one problem. Column k of `w` is w_k."""

import itertools

import numpy as np
import scipy.linalg
import scipy.optimize


def logcosh_weight(r):
    return np.divide(np.tanh(r), r, out=np.ones_like(r), where=r > 0)


def laplace_weight(r):
    return 1 / np.maximum(r, 1e-3)


def expectation(weights, x):
    return (weights * x) @ x.conj().T / x.shape[1]


def auxica1(W, x, weight=logcosh_weight):
    w = W.conj().T.copy()
    for k in range(len(W)):
        V = expectation(weight(abs(w[:, k].conj() @ x)), x)  # (11)
        P = V @ np.delete(w, k, axis=1)  # (12)
        w[:, k] -= P @ np.linalg.solve(P.conj().T @ P, P.conj().T @ w[:, k])  # (13)
        w[:, k] /= np.sqrt(w[:, k].conj() @ V @ w[:, k])  # (14)
    return w.conj().T


def auxica2(W, x, weight=logcosh_weight):
    w = W.conj().T.copy()
    for m, n in itertools.combinations(range(len(W)), 2):
        u = w[:, [m, n]].conj().T @ x
        V_m, V_n = expectation(weight(abs(u[0])), u), expectation(weight(abs(u[1])), u)  # (15)
        h_m, h_n = scipy.linalg.eigh(V_m, V_n)[1].T
        h_m = h_m / np.sqrt(h_m.conj() @ V_m @ h_m)  # (16)
        h_n = h_n / np.sqrt(h_n.conj() @ V_n @ h_n)  # (17)
        w[:, [m, n]] = w[:, [m, n]] @ np.column_stack([h_m, h_n])  # (18)
    return w.conj().T


def iss(W, x, weight=logcosh_weight):
    phi = weight(abs(W @ x))
    for k in range(len(W)):
        y = W @ x
        energy = np.mean(phi * abs(y[k]) ** 2, axis=1)
        v = np.mean(phi * y * y[k].conj(), axis=1) / energy
        v[k] = 1 - energy[k] ** -0.5
        W = W - np.outer(v, W[k])
    return W


def ip2(W, x, weight=logcosh_weight):
    """Ono 2018, on each pair of neighbours."""
    W, size = W.copy(), len(W)
    V = [expectation(phi, x) for phi in weight(abs(W @ x))]
    for m in range(size):
        pair = [m, (m + 1) % size]
        P = [np.linalg.solve(W @ V[k], np.eye(size)[:, pair]) for k in pair]
        Z = [P_k.conj().T @ V[k] @ P_k for k, P_k in zip(pair, P, strict=True)]
        largest_first = scipy.linalg.eigh(*Z)[1].T[::-1]
        for k, P_k, Z_k, h in zip(pair, P, Z, largest_first, strict=True):
            W[k] = (P_k @ h / np.sqrt(h.conj() @ Z_k @ h)).conj()
    return W


def ipa(W, x, weight=logcosh_weight):
    """Scheibler 2021. The step is ``W = (I + e_k (u - e_k)^H + E conj(q) e_k^T) W``."""
    size = len(W)
    V = [expectation(phi, x) for phi in weight(abs(W @ x))]
    for k in range(size):
        e, E, others = np.eye(size)[k], np.delete(np.eye(size), k, axis=1), np.delete(np.arange(size), k)
        current = [W @ V_m @ W.conj().T for V_m in V]
        A, b = np.diag([current[m][k, k].real for m in others]), np.array([current[m][k, m] for m in others])
        inverse = np.linalg.inv(current[k])
        C, g = E.T @ inverse.conj() @ E, E.T @ inverse.conj() @ e
        d = np.linalg.solve(C, g)
        q = lqpqm(A, -np.linalg.solve(A, b), C, d, (inverse[k, k] - g.conj() @ d).real)
        tilde = e - E @ q.conj()
        u = inverse @ tilde / np.sqrt(tilde.conj() @ inverse @ tilde)
        W = (np.eye(size) + np.outer(e, u.conj() - e) + np.outer(E @ q.conj(), e)) @ W
    return W


def lqpqm(A, b, C, d, z):
    """The minimum of ``(q - b)^H A (q - b) - log((q - d)^H C (q - d) + z)``, for a diagonal A."""
    G = np.sqrt(A)
    phi, axes = np.linalg.eigh(np.linalg.inv(G) @ C @ np.linalg.inv(G))
    v = axes.conj().T @ G @ (b - d)

    def secular(value):
        return value**2 * np.sum(phi * abs(v) ** 2 / (value - phi) ** 2) - value + z

    root = scipy.optimize.brentq(secular, phi[-1] * (1 + 1e-14), 1e12, xtol=1e-300, rtol=1e-15, maxiter=500)
    return np.linalg.solve(G, axes @ (phi * v / (root - phi))) + b


def relative_gradient(W, x, weight=logcosh_weight):
    y = W @ x
    return (weight(abs(y)) * y) @ y.conj().T / x.shape[1] - np.eye(len(W))


def natural_gradient(W, x, weight=logcosh_weight):
    return W - 0.1 * relative_gradient(W, x, weight) @ W


def fastica(W, x):
    """For white x."""
    y = W @ x
    phi, curvature = logcosh_weight(abs(y)), 1 - np.tanh(abs(y)) ** 2
    slope = (phi + curvature) / 2 if np.iscomplexobj(x) else curvature
    return scipy.linalg.polar((phi * y) @ x.conj().T / x.shape[1] - slope.mean(axis=1)[:, None] * W)[0]


def objective(W, x):
    r = abs(W @ x)
    return np.mean(np.logaddexp(r, -r) - np.log(2), axis=1).sum() - np.linalg.slogdet(W)[1]


def whitened(x):
    values, vectors = np.linalg.eigh(x @ x.conj().T / x.shape[1])
    return (vectors / np.sqrt(values)).conj().T @ x

"""The geometry and coding library on one thread, through its public API, beside its peers."""

import time
import warnings
from functools import partial

import numpy as np
from pymanopt.manifolds import Grassmann
from pyriemann.classification import KNearestNeighbor
from pyriemann.estimation import Covariances, Kernels
from pyriemann.geometry.base import invsqrtm, logm
from pyriemann.geometry.distance import distance
from pyriemann.geometry.mean import gmean
from pyriemann.geometry.tangentspace import tangent_space, upper
from sklearn.covariance import graphical_lasso
from sklearn.metrics import pairwise_distances
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks.harness import best_time, header, row
from streamer.coding import RCC, RLLC, RSC, RVLAD
from streamer.geometry import distances, mean
from streamer.learn import SICERP, CovRP, KernelSVM, KerRPRBF, NearestNeighbours, stein_kernel

PEER = {"airm": "riemann", "stein": "logdet", "jeffrey": "kullback_sym", "logeuclid": "logeuclid"}
ATOMS = 32


def matrices(n, d=13, seed=0):
    """Covariances of samples from many different sources, like those of image regions."""
    rng = np.random.default_rng(seed)
    sources = np.random.default_rng(d).normal(
        size=(min(50, max(2, 2000 // d)), d, d)
    ) / d**0.5 / 2 + np.eye(d)
    samples = sources[rng.integers(len(sources), size=n)] @ rng.normal(size=(n, d, 3 * d))
    return samples @ samples.mT / (3 * d) + 0.01 * np.eye(d)


def peer_distances(X, Y, metric):
    return np.hstack([distance(X, atom, PEER[metric]) for atom in Y])


def peer_vlad(X, atoms, metric):
    nearest = peer_distances(X, atoms, metric).argmin(axis=1)
    sums = np.array(
        [tangent_space(X[nearest == i], atoms[i]).sum(axis=0) for i in np.unique(nearest)]
    )
    return np.sign(sums) * np.sqrt(np.abs(sums))


def peer_kmeans(X, metric):
    """Lloyd's algorithm with our stopping rule."""
    atoms = X[np.random.default_rng(0).choice(len(X), ATOMS, replace=False)]
    cost = np.inf
    for _ in range(30):
        table = peer_distances(X, atoms, metric) ** (1 if metric == "jeffrey" else 2)
        previous = cost
        cost = table.min(axis=1).sum()
        nearest = table.argmin(axis=1)
        if cost >= 0.999 * previous:
            break
        atoms = np.array([gmean(X[nearest == i], metric=PEER[metric]) for i in np.unique(nearest)])
    return atoms


def numpy_weights(X, atoms, metric, kind):
    """R-SC, R-LLC and R-CC, batched over all points."""
    whiteners, eye = invsqrtm(X)[:, None], np.eye(13)
    chosen = np.broadcast_to(atoms, (len(X), *atoms.shape))
    if kind is RLLC:
        chosen = atoms[peer_distances(X, atoms, metric).argsort(axis=1)[:, :5]]
    whitened = whiteners @ chosen @ whiteners
    if metric == "airm":
        values, vectors = np.linalg.eigh(whitened)
        psi = (vectors * np.log(values)[..., None, :]) @ vectors.mT
    else:
        psi = eye / 2 - np.linalg.inv(eye + whitened)
        squared = np.linalg.slogdet((eye + whitened) / 2)[1] - np.linalg.slogdet(whitened)[1] / 2
        psi *= (np.sqrt(squared) / np.linalg.norm(psi, axis=(2, 3)))[..., None, None]
    psi = psi.reshape(*psi.shape[:2], -1)
    gram, eye = psi @ psi.mT, np.eye(psi.shape[1])
    gram /= np.linalg.diagonal(gram).mean(axis=1)[:, None, None]
    if kind is not RSC:
        z = np.linalg.solve(gram + (0.01 if kind is RCC else 1e-4) * eye, np.ones(len(eye)))
        return z / z.sum(axis=1, keepdims=True)
    system = 0.1 * np.linalg.inv(2 * gram + 0.1 * eye)
    q = system.sum(axis=2)
    z, u = np.full(q.shape, 1 / len(eye)), np.zeros(q.shape)
    for _ in range(5000):
        w = (system @ (z - u)[..., None])[..., 0]
        y = w + q * (1 - w.sum(axis=1, keepdims=True)) / q.sum(axis=1, keepdims=True)
        previous = z
        z = np.sign(y + u) * np.maximum(np.abs(y + u) - 0.1, 0)
        u += y - z
        if max(np.abs(y - z).max(), np.abs(z - previous).max()) < 1e-6:
            break
    return z / z.sum(axis=1, keepdims=True)


def once(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def compare(title, peer_seconds, our_seconds, count, unit=1e6):
    row(
        title,
        f"{peer_seconds / count * unit:.3g}",
        f"{our_seconds / count * unit:.3g}",
        f"{peer_seconds / our_seconds:.1f}×",
    )


def ratio(peer, ours):
    return f"{best_time(peer, 0.05) / best_time(ours, 0.05):.1f}"


def kernels():
    """Microseconds at 13×13 with 32 atoms: per pair for distances, else per point."""
    X, new = matrices(2000), matrices(2000, seed=1)
    header("Work", "Peer", "streamer", "Faster by")
    for metric in PEER:
        ours = best_time(lambda m=metric: distances(new, X[:ATOMS], m))
        compare(
            f"`{metric}` distances (pyRiemann)",
            once(lambda m=metric: peer_distances(new, X[:ATOMS], m)),
            ours,
            2000 * ATOMS,
        )
    for metric in "airm", "stein", "jeffrey":
        coder = RVLAD(metric, ATOMS, random_state=0).fit([X])
        ours = best_time(lambda c=coder: c.transform([new]))
        compare(
            f"`{metric}` R-VLAD (pyRiemann)",
            once(lambda c=coder: peer_vlad(new, c.atoms_, c.metric)),
            ours,
            2000,
        )
        ours = best_time(lambda c=coder: c.fit([X]))
        compare(
            f"`{metric}` codebook (pyRiemann)", once(lambda m=metric: peer_kmeans(X, m)), ours, 2000
        )
    for kind in RSC, RLLC, RCC:
        for metric in "airm", "stein":
            coder = kind(metric, ATOMS, random_state=0).fit([X])
            some = new[:500]
            ours = coder.weights(some[:20])
            theirs = numpy_weights(some[:20], coder.atoms_, metric, kind)
            assert np.allclose(ours.max(axis=1), theirs.max(axis=1), atol=1e-4)
            peer = once(lambda c=coder, x=some: numpy_weights(x, c.atoms_, c.metric, type(c)))
            compare(
                f"`{metric}` {kind.__name__} (batched NumPy)",
                peer,
                best_time(lambda c=coder, x=some: c.transform([x])),
                500,
            )


def subspaces():
    """Microseconds per 177×6 subspace, with 32 atoms."""
    bases = np.linalg.qr(np.random.default_rng(0).normal(size=(2000, 177, 6))).Q
    coder = RVLAD("projection", ATOMS, random_state=0).fit([bases[:200]])
    left, right = (each.mT.reshape(-1, 177) for each in (bases, coder.atoms_))
    product, ours = best_time(lambda: left @ right.T), best_time(lambda: coder.transform([bases]))
    header("Its one matrix product", "Projection R-VLAD", "Ratio")
    row(f"{product * 500:.1f}", f"{ours * 500:.1f}", f"{ours / product:.2f}×")


def sice():
    """Milliseconds at 100×100 from 60 samples, and the worst breach of the optimality conditions."""
    rng = np.random.default_rng(0)
    sample = (np.eye(100) + rng.normal(size=(100, 100)) / 7) @ rng.normal(size=(100, 60))
    covariance = np.cov(sample) / np.cov(sample).diagonal().mean()

    def peer():
        with warnings.catch_warnings(action="ignore"):
            return graphical_lasso(covariance + 0.1 * np.eye(100), 0.1)[1]

    header("", "Time", "Breach")
    for name, solve in (
        ("scikit-learn", peer),
        ("`SICERP`", lambda: SICERP(0.1).fit_transform([sample])[0]),
    ):
        excess = np.abs(np.linalg.inv(solve()) - covariance) - 0.1
        row(
            name,
            f"{1000 * best_time(solve):.1f}",
            f"{max(excess.max(), np.abs(excess.diagonal()).max()):.0e}",
        )


def sizes():
    """How many times faster than pyRiemann: distances to 4 atoms, and in brackets the mean."""
    header("d", "Points", *(f"`{metric}`" for metric in PEER))
    for d, counts in {
        3: (1, 20000),
        13: (1, 2, 5, 300),
        32: (1, 300),
        65: (40,),
        101: (30,),
        256: (1, 8),
    }.items():
        for n in counts:
            X, Y, cells = matrices(n, d), matrices(4, d, seed=1), []
            for metric, name in PEER.items():
                cell = ratio(
                    partial(peer_distances, X, Y, metric), partial(distances, X, Y, metric)
                )
                if n > 1:
                    cell += f" ({ratio(partial(gmean, X, metric=name), partial(mean, X, metric))})"
                cells.append(cell)
            row(d, n, *cells)
    X = np.tile(matrices(10000), (148, 1, 1))
    Y = matrices(1, seed=1)
    ratios = (
        once(lambda m=m: peer_distances(X[:50000], Y, m))
        * 29.6
        / once(lambda m=m: distances(X, Y, m))
        for m in PEER
    )
    row(13, "2 GB, one atom (peer timed on a part)", *(f"{ratio:.1f}" for ratio in ratios))


def _others(n):
    """The rest of the public API on `n` inputs: a title, the peer's way and ours."""
    rng, manifold = np.random.default_rng(0), Grassmann(177, 6)
    X, labels = matrices(n), np.arange(n) % 10
    bases = np.linalg.qr(rng.normal(size=(n, 177, 6))).Q
    flat, vectors = bases.mT.reshape(-1, 177), rng.normal(size=(n, 100))
    samples, long = rng.normal(size=(n, 13, 100)), rng.normal(10, size=(n, 1000))
    reversed_long = long[::-1].copy()

    def peer_projection():
        overlaps = (flat @ flat[:48].T).reshape(n, 6, 8, 6)
        return np.sqrt(np.abs(12 - 2 * np.square(overlaps).sum(axis=(1, 3))))

    def peer_svm():
        logs = upper(logm(X))
        return OneVsRestClassifier(SVC(C=100)).fit(logs, labels).predict(upper(logm(X)))

    yield (
        "`grassmann` distances (pymanopt)",
        lambda: [manifold.dist(a, b) for a in bases for b in bases[:8]],
        lambda: distances(bases, bases[:8], "grassmann"),
    )
    yield (
        "`projection` distances (its one product in NumPy, with no checks)",
        peer_projection,
        lambda: distances(bases, bases[:8], "projection"),
    )
    yield (
        "`euclid` distances (scikit-learn)",
        lambda: pairwise_distances(vectors, vectors[:8]),
        lambda: distances(vectors, vectors[:8], "euclid"),
    )
    yield (
        "…between all of them, 1,000 long",
        lambda: pairwise_distances(long, reversed_long),
        lambda: distances(long, reversed_long, "euclid"),
    )
    yield (
        "`stein_kernel` (pyRiemann)",
        lambda: np.exp(-(peer_distances(X, X[:8], "stein") ** 2)),
        lambda: stein_kernel(X, X[:8]),
    )
    yield (
        "`CovRP` (pyRiemann)",
        lambda: Covariances().fit_transform(samples),
        lambda: CovRP().fit_transform(samples),
    )
    yield (
        "`KerRPRBF` (pyRiemann)",
        lambda: Kernels("rbf").fit_transform(samples),
        lambda: KerRPRBF().fit_transform(samples),
    )
    yield (
        "`NearestNeighbours` (pyRiemann)",
        lambda: KNearestNeighbor(1).fit(X[:20], labels[:20]).predict(X),
        lambda: NearestNeighbours("airm").fit(X[:20], labels[:20]).predict(X),
    )
    yield (
        "`KernelSVM` (pyRiemann, scikit-learn)",
        peer_svm,
        lambda: KernelSVM().fit(X, labels).predict(X),
    )


def others():
    """How many times faster than the peer, on few inputs and on many."""
    header("Work", "20", "200", "2,000")
    for cases in zip(*map(_others, (20, 200, 2000)), strict=True):
        row(cases[0][0], *(ratio(peer, ours) for _, peer, ours in cases))


PARTS = [kernels, subspaces, sice, sizes, others]

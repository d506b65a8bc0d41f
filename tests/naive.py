"""Slow, literal versions of the maths, sharing no code with the package."""

import numpy as np
import scipy.linalg as la
from scipy import ndimage

SPD_METRICS = ["airm", "stein", "jeffrey", "logeuclid"]
SUBSPACE_METRICS = ["grassmann", "projection", "grassmann-log"]
METRICS = [*SPD_METRICS, *SUBSPACE_METRICS, "euclid"]


def random_points(metric, n, d=5, p=2, seed=0):
    rng = np.random.default_rng(seed)
    if metric in SPD_METRICS:
        factors = rng.normal(size=(n, d, 2 * d + 2))
        return factors @ factors.mT / (2 * d)
    if metric in SUBSPACE_METRICS:
        return np.linalg.qr(np.eye(d, p) + 0.3 * rng.normal(size=(n, d, p))).Q
    return rng.normal(size=(n, d))


def matrix_function(function, matrix):
    values, vectors = la.eigh(matrix)
    return vectors @ np.diag(function(values)) @ vectors.T


def svec(matrix):
    d = len(matrix)
    return np.array(
        [matrix[i, j] * (1 if i == j else 2**0.5) for i in range(d) for j in range(i, d)]
    )


def grassmann_log(base, point):
    lifted = (point - base @ base.T @ point) @ la.inv(base.T @ point)
    left, tangents, right = la.svd(lifted, full_matrices=False)
    return left @ np.diag(np.arctan(tangents)) @ right


def direction(atom, point, metric):
    if metric == "euclid":
        return point - atom
    if metric == "logeuclid":
        return svec(matrix_function(np.log, point) - matrix_function(np.log, atom))
    if metric == "grassmann":
        return grassmann_log(atom, point).ravel()
    if metric == "grassmann-log":
        origin = np.eye(*atom.shape)
        return (grassmann_log(origin, point) - grassmann_log(origin, atom)).ravel()
    if metric == "projection":
        return ((np.eye(len(atom)) - atom @ atom.T) @ point @ point.T @ atom).ravel()
    whitener = matrix_function(lambda v: v**-0.5, atom)
    identity = np.eye(len(atom))
    whitened = whitener @ point @ whitener
    if metric == "airm":
        return svec(matrix_function(np.log, whitened))
    if metric == "stein":
        return svec(identity / 2 - la.inv(identity + whitened))
    return svec(whitened - la.inv(whitened))


def distance(atom, point, metric):
    if metric == "stein":
        logdets = [np.linalg.slogdet(each)[1] for each in ((atom + point) / 2, atom, point)]
        return np.sqrt(max(logdets[0] - logdets[1] / 2 - logdets[2] / 2, 0))
    if metric == "jeffrey":
        traces = np.trace(la.solve(atom, point)) + np.trace(la.solve(point, atom))
        return np.sqrt(max(traces / 2 - len(atom), 0))
    if metric == "projection":
        return la.norm(atom @ atom.T - point @ point.T)
    return la.norm(direction(atom, point, metric))


def difference(atom, point, metric):
    heading = direction(atom, point, metric)
    length = distance(atom, point, metric)
    return heading * (length / la.norm(heading) if length**2 >= 1e-12 else 0)


def unit(vector):
    return vector / (la.norm(vector) or 1)


def power_normalised(values):
    return unit(np.sign(values.ravel()) * np.sqrt(np.abs(values.ravel())))


def moments(points, atoms, metric):
    """Per atom: the count, the summed differences, their mean square and their skew."""
    nearest = [np.argmin([distance(atom, point, metric) for atom in atoms]) for point in points]
    rows = []
    for number, atom in enumerate(atoms):
        members = [
            difference(atom, p, metric) for p, i in zip(points, nearest, strict=True) if i == number
        ]
        psi = np.array(members or [0 * direction(atom, points[0], metric)])
        spread = np.mean(psi**2, axis=0)
        skew = np.where(
            spread < 1e-12, 0, np.mean(psi**3, axis=0) / np.maximum(spread, 1e-12) ** 1.5
        )
        rows.append((len(members), psi.sum(axis=0), spread, skew))
    return [np.array(column) for column in zip(*rows, strict=True)]


def vlad(points, atoms, metric, training=None):
    counts, first, *higher = moments(points, atoms, metric)
    parts = [first]
    if training is not None:
        references = moments(training, atoms, metric)[2:]
        parts += [(a - b) * (counts > 0)[:, None] for a, b in zip(higher, references, strict=True)]
    return unit(np.concatenate([power_normalised(part) for part in parts]))


def _filtered(plane, taps, axis):
    return ndimage.correlate1d(plane, taps, axis, mode="mirror")


def _gradient(plane):
    return _filtered(plane, [-0.5, 0, 0.5], 1), _filtered(plane, [-0.5, 0, 0.5], 0)


def _root(values, noise=1.0):
    return values / np.sqrt(np.abs(values) + noise)


def appearance_features(frame):
    y, u, v = frame.astype(float)
    dx, dy = _gradient(y)
    edges = dx, dy, dx + dy, dx - dy, _filtered(y, [1, -2, 1], 1), _filtered(y, [1, -2, 1], 0)
    return np.array(
        [y / 32, u / 8 - 16, v / 8 - 16, _root(dx), _root(dy), *(abs(_root(e)) for e in edges)]
    )


def motion_features(earlier, later, seconds):
    def even(frame):
        detail = frame - ndimage.gaussian_filter(frame, 4, mode="mirror")
        return 24 * detail / (np.sqrt(ndimage.gaussian_filter(detail**2, 4, mode="mirror")) + 4)

    def smooth(plane):
        taps = np.array([1, 4, 6, 4, 1]) / 16
        return _filtered(_filtered(plane, taps, 0), taps, 1)

    earlier, later = even(earlier[0].astype(float)), even(later[0].astype(float))
    gradient = _gradient((earlier + later) / 2)
    change = (later - earlier) * 0.1 / seconds
    tensor = np.array([[smooth(a * b) for a in gradient] for b in gradient]).transpose(2, 3, 0, 1)
    pull = np.stack([-smooth(a * change) for a in gradient], axis=-1)[..., None]
    flow = np.linalg.solve(tensor + 2 * np.eye(2), pull)[..., 0].transpose(2, 0, 1)
    bends = np.array([*_gradient(flow[0]), *_gradient(flow[1])])
    moving = [*flow, *abs(flow), *bends, la.norm(bends, axis=0)]
    edges = [abs(_root(each)) / 3 for each in (change, *gradient)]
    return np.array([edges[0], *(_root(each, 0.02) for each in moving), *edges[1:]])


def gaussian_embedding(samples, ridge):
    mean = samples.mean(axis=1, keepdims=True)
    covariance = np.cov(samples, bias=True)
    embedded = np.block([[covariance + mean @ mean.T, mean], [mean.T, np.ones((1, 1))]])
    return embedded + ridge * np.eye(len(embedded))


def lbp_top_bins(volume, t, radius, tolerance):
    """The bin of every pixel of frame t in the planes XY, XT and YT, shape (3, height, width)."""
    uniform = [
        c for c in range(256) if sum((c >> i & 1) != (c >> (i + 1) % 8 & 1) for i in range(8)) <= 2
    ]
    bins = np.array([uniform.index(code) if code in uniform else 58 for code in range(256)])
    y, x = np.indices(volume.shape[1:])
    codes = np.zeros((3, *y.shape), int)
    for bit in range(8):
        c, s = np.cos(bit * np.pi / 4), np.sin(bit * np.pi / 4)
        for plane, (dt, dy, dx) in enumerate(
            [(0, -s, c), (-s * radius, 0, c), (-s * radius, c, 0)]
        ):
            where = [np.full(y.shape, t + dt), y + dy, x + dx]
            neighbour = ndimage.map_coordinates(volume.astype(float), where, order=1, mode="mirror")
            codes[plane] += (neighbour >= volume[t] - tolerance) << bit
    return bins[codes]


def region_features(m, courses):
    tiny = 0.003
    speed = m.speed + tiny
    net_u, net_v, _ = courses.mean(axis=2).T
    as_speeds = np.column_stack([
        m.abs_u, m.abs_v, m.u_change, m.v_change, m.speed_change, m.change_at_lag_3,
        m.u_across, m.u_down, m.v_across, m.v_down, m.divergence, m.curl, m.speed_by_edge / 10,
        m.net_speed, np.sqrt(m.uu + m.vv), np.sqrt(m.squared_mean_speed),
        np.abs(np.diff(courses)).mean(axis=2), courses.std(axis=2), courses[:, 2].max(axis=1),
    ])  # fmt: skip
    as_shares = np.column_stack([
        np.hypot(courses[:, 0], courses[:, 1]).mean(axis=1), np.hypot(net_u, net_v),
        np.abs(net_u), np.abs(net_v), net_v, m.speed_by_upright_edges,
    ])  # fmt: skip
    uu, vv = m.uu + tiny**2, m.vv + tiny**2
    persistence = [
        m.uu_at_lag_1 / uu, m.uu_at_lag_2 / uu, m.uu_at_lag_4 / uu,
        m.vv_at_lag_1 / vv, m.vv_at_lag_2 / vv, m.vv_at_lag_4 / vv,
        m.speeds_at_lag_1 / (uu + vv), m.speeds_at_lag_4 / (uu + vv),
    ]  # fmt: skip
    change, edge, energy = m.grey_change + 0.1, m.edge + 0.5, m.xx + m.yy + 0.3
    contrast = np.sqrt(np.maximum(m.squared_grey - m.grey**2, 0)) + 2
    look = [
        change, change / edge, (m.unexplained + 0.1) / change, edge, contrast / edge,
        (m.xx + 0.3) / (m.yy + 0.3), energy / edge**2,
    ]  # fmt: skip
    columns = [
        np.log(speed),
        np.log((as_speeds + tiny / 2) / speed[:, None]),
        as_shares / speed[:, None],
        *persistence,
        np.log(look).T,
        m.moving,
        m.xy / energy,
        (m.speed_by_grey - m.speed * m.grey) / (speed * contrast),
    ]
    return np.column_stack(columns)

"""Whole jobs as users would write them, each against NumPy or SciPy."""

import numpy as np
import pytest
from checks import assert_same_bits
from lazy_checks import on_cpu_and_gpu
from numpy.testing import assert_allclose
from scipy import cluster, optimize, special, stats
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import gpured as gr
from gpured import oracle

rng = np.random.default_rng


def covariances(random, count):
    roots = random.normal(size=(count, 3, 3))
    return roots @ roots.mT + np.eye(3)


def test_ragged_rows_of_log_exp(device):
    random = np.random.RandomState(1112)
    table, lengths = random.uniform(-100, 100, (1000, 200)), random.randint(1, 200, 1000)
    powers = np.exp(gr.lazy(table))
    row_totals = gr.sum(powers, axis=1, lengths=lengths, keepdims=True, lazy=True)
    unpadded = np.arange(200) < gr.lazy(lengths)[:, None]
    total = gr.sum(np.log(powers) * row_totals / row_totals, where=unpadded)
    assert total == pytest.approx(300.53724387520566, rel=0, abs=5e-11)


@on_cpu_and_gpu
def test_filling_a_block_for_each_thread(device):
    owners = gr.lazy(np.arange(128 * 32)).astype(float)[:, None]
    one, other = (gr.to_device(np.broadcast_to(owners, (128 * 32, 26))) for _ in range(2))
    gap = one - other
    assert_same_bits(gr.evaluate(gap.min(), gap.max()), (0.0, 0.0))
    assert_same_bits(gr.evaluate(one).ravel(), np.arange(128 * 32.0).repeat(26))


def test_registration_cost_by_components(device):
    random = rng(0)
    source, target = random.normal(size=(2, 3, 300))
    match = np.where(random.random(300) < 0.25, -1, random.integers(0, 300, 300)).astype(np.int32)
    weights = covariances(random, 300).reshape(300, 9).T.copy()
    motion = np.c_[Rotation.from_rotvec([0.3, -0.1, 0.2]).as_matrix(), [0.2, 0.1, 0]]

    def cost(library, p, q, j, w):
        matched = (j >= 0) & (j < 300)
        j = np.where(matched, j, 0)
        r = [a * p[0] + b * p[1] + c * p[2] + d - q[k, j] for k, (a, b, c, d) in enumerate(motion)]
        wr = [w[k] * r[0] + w[k + 1] * r[1] + w[k + 2] * r[2] for k in (0, 3, 6)]
        terms = r[0] * wr[0] + r[1] * wr[1] + r[2] * wr[2]
        return library.sum(terms / int(library.sum(matched)), where=matched)

    arrays = source, target, match, weights
    actual = cost(gr, *map(gr.lazy, arrays))
    assert_same_bits(actual, cost(oracle, *arrays))
    residuals = source.T @ motion[:, :3].T + motion[:, 3] - target.T[match]
    each = np.einsum("ni,nij,nj->n", residuals, weights.T.reshape(-1, 3, 3), residuals)
    assert_allclose(actual, each[match >= 0].mean(), rtol=1e-13)


def test_ten_quaternion_sums_for_each_frame(device):
    random = rng(1)
    turns = Rotation.from_rotvec(random.normal(0, 0.02, (4, 3))).as_matrix()
    frames = random.normal(0, 10, (1500, 3)) @ turns.mT + random.normal(0, 0.1, (4, 1500, 3))
    frames = frames.astype(np.float32)

    def upper_triangle(frames):
        (x, y, z), (u, v, w) = (np.moveaxis(part, -1, 0) for part in (frames[1:], frames[0]))
        squares = x * x + y * y + z * z + u * u + v * v + w * w
        xu, yv, zw = 2 * x * u, 2 * y * v, 2 * z * w
        rows = [
            [squares - xu - yv - zw, 2 * (y * w - z * v), 2 * (z * u - x * w), 2 * (x * v - y * u)],
            [squares - xu + yv + zw, -2 * (x * v + y * u), -2 * (x * w + z * u)],
            [squares + xu - yv + zw, -2 * (y * w + z * v)],
            [squares + xu + yv - zw],
        ]
        return np.stack([entry for row in rows for entry in row], axis=-1)

    actual = gr.sum(upper_triangle(gr.lazy(frames)), axis=1)
    assert_same_bits(actual, oracle.sum(upper_triangle(frames), axis=1))


@on_cpu_and_gpu
def test_argmax_and_the_number_of_ties(device):
    scores = rng(2).random((64, 1000), np.float32)
    scores[3, [17, 900, 901]] = 2
    x = gr.lazy(scores)
    best = x.max(axis=1, keepdims=True)
    actual = gr.evaluate(x.argmax(axis=1), best[:, 0], (x == best).sum(axis=1))
    ties = (scores == scores.max(1, keepdims=True)).sum(1)
    assert_same_bits(actual, (scores.argmax(1), scores.max(1), ties))
    assert (actual[0][3], actual[2][3]) == (17, 3)


def rotation_matrix(pose):
    return Rotation.from_rotvec(pose[:3]).as_matrix()


def left_jacobian(pose):
    """The mean of the rotations by every fraction of the rotation vector, by quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(6)
    partial = Rotation.from_rotvec(np.outer((nodes + 1) / 2, pose[:3])).as_matrix()
    return np.tensordot(weights / 2, partial, 1)


def alignment_cost(pose, source, target, precisions, match):
    """The mean squared Mahalanobis distance of matched points, and its gradient."""
    turned = source @ rotation_matrix(pose).T
    residuals = turned + pose[3:] - target[match]  # -1 reads the last point, which `where` hides.
    pulls = np.vecdot(precisions, residuals[:, None, :])
    matched = match >= 0
    cost, torque, force = gr.evaluate(
        np.vecdot(residuals, pulls).mean(where=matched),
        np.cross(turned, pulls).mean(axis=0, where=matched[:, None]),
        pulls.mean(axis=0, where=matched[:, None]),
    )
    return cost, 2 * np.concatenate([torque @ left_jacobian(pose), force])


@on_cpu_and_gpu
def test_generalised_icp(device):
    random = rng(3)
    true_pose = np.array([-0.03, 0.05, 0.04, 0.02, 0.04, -0.03])
    cloud = random.uniform(-1, 1, (200, 3))
    scan = (cloud - true_pose[3:]) @ rotation_matrix(true_pose) + random.normal(0, 1e-4, (200, 3))
    scan[:10] += 5
    scan_spread, cloud_spread = covariances(random, 200), covariances(random, 200)

    source, target, pose = gr.to_device(scan), gr.to_device(cloud), np.zeros(6)
    for _ in range(6):
        turn = rotation_matrix(pose)
        moved = gr.to_device(source @ turn.T + pose[3:])
        squared = ((moved[:, None] - target[None]) ** 2).sum(-1)
        match = gr.to_device(np.where(squared.min(1) < 0.3**2, squared.argmin(1), -1))
        spread = cloud_spread[gr.evaluate(match)] + turn @ scan_spread @ turn.T
        data = source, target, gr.to_device(np.linalg.inv(spread)), match
        pose = optimize.minimize(alignment_cost, pose, data, "BFGS", jac=True, tol=1e-10).x

    assert_allclose(pose, true_pose, atol=1e-4)
    distances, neighbours = KDTree(cloud).query(np.asarray(moved))
    assert_same_bits(gr.evaluate(match), np.where(distances < 0.3, neighbours, -1))
    assert (distances[:10] > 0.3).all()
    slopes = optimize.approx_fprime(pose + 0.1, lambda at: alignment_cost(at, *data)[0])
    assert_allclose(alignment_cost(pose + 0.1, *data)[1], slopes, atol=1e-5)


@on_cpu_and_gpu
def test_multinomial_logit_over_padded_choices(device):
    random = rng(4)
    features, offered = random.normal(size=(200, 12, 3)), random.integers(1, 13, 200)
    features[np.arange(12) >= offered[:, None]] = np.nan
    chosen, taste = random.integers(offered), np.array([0.8, -0.4, 0.3])

    x = gr.lazy(features)
    utility = x @ taste
    normaliser = gr.logsumexp(utility, axis=1, lengths=offered, lazy=True)
    log_shares = np.take_along_axis(utility, chosen[:, None], axis=1)[:, 0] - normaliser
    shares = gr.softmax(utility, axis=1, lengths=offered, lazy=True)
    typical = gr.sum(shares[..., None] * x, axis=1, lengths=offered[:, None], lazy=True)
    actual = gr.evaluate(log_shares.sum(), (x[np.arange(200), chosen] - typical).sum(0))

    likelihood, gradient = 0.0, np.zeros(3)
    for rows, count, choice in zip(features, offered, chosen, strict=True):
        likelihood += special.log_softmax(rows[:count] @ taste)[choice]
        gradient += rows[choice] - special.softmax(rows[:count] @ taste) @ rows[:count]
    assert_allclose(actual[0], likelihood, rtol=1e-12)
    assert_allclose(actual[1], gradient, rtol=1e-11)


def three_blobs():
    random, centres = rng(5), np.array([[0.0, 0.0], [7.0, 1.0], [1.0, 6.0]])
    return random.choice(centres, 400) + random.normal(size=(400, 2)), centres + 1


@on_cpu_and_gpu
def test_gaussian_mixture_by_expectation_maximisation(device):
    points, means = three_blobs()
    x, shares, spreads = gr.to_device(points), np.full(3, 1 / 3), np.array([np.eye(2)] * 3)
    likelihoods = []
    for _ in range(8):
        whiten = np.linalg.inv(np.linalg.cholesky(spreads))
        offsets = np.log(shares * np.linalg.det(whiten) / (2 * np.pi))
        whitened = np.einsum("kij,nkj->nki", whiten, x[:, None] - means)
        joint = offsets - 0.5 * np.square(whitened).sum(-1)
        marginal = gr.to_device(gr.logsumexp(joint, axis=1, keepdims=True, lazy=True))
        belonging = np.exp(joint - marginal)
        likelihood, sizes, moments = gr.evaluate(marginal.sum(), belonging.sum(0), belonging.T @ x)

        parts = zip(shares, means, spreads, strict=True)
        density = sum(share * stats.multivariate_normal(*at).pdf(points) for share, *at in parts)
        assert_allclose(likelihood, np.log(density).sum(), rtol=1e-12)
        likelihoods.append(likelihood)

        shares, means = sizes / len(x), moments / sizes[:, None]
        gaps = x[:, None] - means
        scatter = gr.sum(belonging[..., None, None] * gaps[..., None] * gaps[..., None, :], axis=0)
        spreads = scatter / sizes[:, None, None]
    assert (np.diff(likelihoods) > -1e-9).all()
    assert_allclose(means, three_blobs()[1] - 1, atol=0.3)
    assert_allclose(spreads, [np.eye(2)] * 3, atol=0.4)


@on_cpu_and_gpu
def test_k_means_with_a_centre_that_attracts_nothing(device):
    points, start = (array.astype(np.float32) for array in three_blobs())
    x, centres = gr.to_device(points), np.vstack([start, np.float32([80, 80])])
    for _ in range(10):
        labels = gr.to_device(((x[:, None] - centres) ** 2).sum(-1).argmin(1))
        squared = ((x - gr.lazy(centres)[labels]) ** 2).sum(-1)
        groups = {"by": labels, "num_groups": 4, "lazy": True}
        with np.errstate(invalid="ignore"), pytest.warns(RuntimeWarning, match="Mean of empty"):
            means, sizes, outermost, inertia = gr.evaluate(
                gr.mean(x, axis=0, **groups),
                gr.count(squared, **groups),
                gr.argmax(squared, fill_value=-1, **groups),
                squared.sum(),
            )
        centres = np.where(sizes[:, None] > 0, means, centres)

    expected_centres, expected_labels = cluster.vq.kmeans2(points, start, minit="matrix")
    assert_allclose(centres, [*expected_centres, [80, 80]], atol=1e-5)
    assert_same_bits(gr.evaluate(labels), expected_labels.astype(np.intp))
    distances = ((points - centres[expected_labels]) ** 2).sum(-1)
    farthest = [np.where(expected_labels == k, distances, -1).argmax() for k in range(3)]
    assert outermost.tolist() == [*farthest, -1]
    assert_same_bits(inertia, oracle.sum(distances))


@on_cpu_and_gpu
@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_monthly_climatology_and_anomalies(device):
    random = rng(6)
    kelvin = random.normal(288, 10, (730, 4, 5)).astype(np.float32)
    kelvin[random.random(kelvin.shape) < 0.1] = kelvin[:, 2, 3] = np.nan
    month = np.arange("2021-01-01", "2023-01-01", dtype="M8[D]").astype("M8[M]").astype(int) % 12
    month[:3] = -1
    areas = np.broadcast_to(np.cos(np.radians([-60, -20, 20, 60]))[:, None], (727, 4, 5))

    t, monthly = gr.lazy(kelvin), {"axis": 0, "by": month, "num_groups": 12, "lazy": True}
    normals, readings = gr.evaluate(
        gr.nanmean(t, **monthly), gr.count(t, where=~np.isnan(t), **monthly)
    )
    anomaly = (t - gr.lazy(normals)[month])[3:]
    series = gr.average(anomaly, axis=(1, 2), weights=areas, where=np.isfinite(anomaly))

    months = [kelvin[month == m] for m in range(12)]
    assert_same_bits(normals, np.stack([oracle.nanmean(days, 0) for days in months]))
    assert_same_bits(readings, np.stack([np.isfinite(days).sum(0) for days in months]))
    plain = (kelvin - normals[month])[3:]
    assert_same_bits(series, oracle.average(plain, (1, 2), areas, where=np.isfinite(plain)))

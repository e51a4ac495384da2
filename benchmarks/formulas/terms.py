"""Arithmetic that every library shares. It works on scalars, arrays and lazy values."""

from typing import Any


def registration_term(pose: Any, p: Any, q: Any, metric: Any) -> Any:
    """r' M r, where r runs from q to p as moved by a flat 3 x 4 pose."""
    x = pose[0] * p[0] + pose[1] * p[1] + pose[2] * p[2] + pose[3] - q[0]
    y = pose[4] * p[0] + pose[5] * p[1] + pose[6] * p[2] + pose[7] - q[1]
    z = pose[8] * p[0] + pose[9] * p[1] + pose[10] * p[2] + pose[11] - q[2]
    return (
        x * (metric[0] * x + metric[1] * y + metric[2] * z)
        + y * (metric[3] * x + metric[4] * y + metric[5] * z)
        + z * (metric[6] * x + metric[7] * y + metric[8] * z)
    )


def quaternion_terms(atom: Any, reference: Any, two: Any) -> tuple[Any, ...]:
    """An atom's share of the upper triangle of the 4 x 4 matrix that gives the best rotation.

    Numba would widen float32 times a literal 2, so the caller supplies it.
    """
    (x, y, z), (u, v, w) = atom, reference
    squares = x * x + y * y + z * z + u * u + v * v + w * w
    xu, yv, zw = two * x * u, two * y * v, two * z * w
    return (
        squares - xu - yv - zw,
        two * (y * w - z * v),
        two * (z * u - x * w),
        two * (x * v - y * u),
        squares - xu + yv + zw,
        -two * (x * v + y * u),
        -two * (x * w + z * u),
        squares + xu - yv + zw,
        -two * (y * w + z * v),
        squares + xu + yv - zw,
    )


def trajectory_terms(frames: Any) -> tuple[Any, ...]:
    """The quaternion terms of every later frame against the first."""
    later, first = ([part[..., k] for k in range(3)] for part in (frames[1:], frames[0]))
    return quaternion_terms(later, first, 2)

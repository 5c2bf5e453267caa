"""Print the polynomial coefficients of include/attend/simd/math.hpp, lowest degree first. Needs NumPy."""

import math

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def minimax(basis: Array, target: Array, weight: Array) -> Array:
    """Minimize the largest weighted error by Lawson's reweighted least squares."""
    emphasis = np.ones_like(target)
    for _ in range(2000):
        scale = weight * np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * scale[:, None], target * scale, rcond=None)[0]
        emphasis *= np.abs(basis @ coefficients - target) * weight + 1e-30
        emphasis /= emphasis.sum()
    return np.asarray(coefficients, dtype=np.float64)


def fit(name: str, x: Array, target: Array, weight: Array, degree: int) -> None:
    """Fit with the constant term pinned, so that the value at zero is exact."""
    basis = np.stack([x**power for power in range(1, degree + 1)], axis=1)
    coefficients = minimax(basis, target - target[0], weight)
    error = np.max(np.abs(target[0] + basis @ coefficients - target) * weight)
    print(f"{name}, error {error:.1e}:", ", ".join(f"{c:.9e}F" for c in [target[0], *coefficients]))


def main() -> None:
    f = np.linspace(0, 1, 2001, dtype=np.float64)
    for degree in (3, 5):
        fit("2^f", f, 2**f, 2**-f, degree)

    # The weight turns an error of the root into the error of t * Phi(-t).
    t = np.linspace(0, 6, 2001, dtype=np.float64)
    root = np.array([math.erfc(value / math.sqrt(2)) for value in t]) ** (1 / 8)
    weight = 4 * np.maximum(t, 0.5) * root**7
    fit("erfc(t / sqrt 2)^(1/8)", t, root, weight, 8)
    fit("Phi(-t)^(1/8)", t[t <= 4.5], root[t <= 4.5] / 2 ** (1 / 8), weight[t <= 4.5], 4)


if __name__ == "__main__":
    main()

"""Robust linear regression, for samples of which some are mislabeled."""

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray

_ITERATION_COUNT = 4
_LINE_ITERATION_COUNT = 5
_SCALE_PER_MEDIAN = 3
_MIN_SCALE = 1e-3
_MIN_LINE_SCALE = 4e-3
_MIN_WEIGHT = 1e-6


def fit_robust_regression(values: FloatArray, *terms: FloatArray, ridge: float = 3e-5) -> FloatArray:
    """Fit (n,) `values` as an intercept plus a combination of (n,) `terms`.

    Returns:
        The intercept, then the coefficient of each term. `ridge` regularizes all but the intercept.
    """
    design = np.column_stack([np.ones_like(values), *terms])
    return fit_reweighted_least_squares(design, values, ridge * np.r_[0, np.ones(len(terms))])


def compute_robust_estimator(design: FloatArray, values: FloatArray, ridges: FloatArray) -> FloatArray:
    """Minimize Σᵢ wᵢ rᵢ² / Σᵢ wᵢ + Σⱼ λⱼ xⱼ² with r = Ax - b, reweighting by the Cauchy weights 1 / (1 + (rᵢ / s)²).

    The scale s follows the median absolute residual.

    Args:
        design: (n, k) matrix A.
        values: (n,) vector b.
        ridges: (k,) regularization weights λ.

    Returns:
        The (k, n) matrix that maps b to x, with the last weights.
    """
    design = design.astype(float)
    weights = np.ones(len(values))
    for _ in range(_ITERATION_COUNT):
        weighted_design = design.T * weights / weights.sum()
        estimator = np.linalg.inv(weighted_design @ design + np.diag(ridges)) @ weighted_design
        residuals = np.abs(design @ (estimator @ values) - values)
        scale = _SCALE_PER_MEDIAN * _compute_median(residuals) + _MIN_SCALE
        weights = 1 / (1 + (residuals / scale) ** 2)
    return estimator


def fit_reweighted_least_squares(design: FloatArray, values: FloatArray, ridges: FloatArray) -> FloatArray:
    """Return the (k,) coefficients x of `compute_robust_estimator`."""
    return compute_robust_estimator(design, values, ridges) @ values


def fit_lines(parameters: FloatArray, values: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fit t lines by weighted least squares, each to n values with c components.

    Args:
        parameters: (t, n) the independent variable.
        values: (t, n, c).
        weights: (t, n), with a positive sum for each line.

    Returns:
        The (t, c) intercepts and the (t, c) slopes.
    """
    weights = weights / weights.sum(axis=1, keepdims=True)
    means = (weights * parameters).sum(axis=1, keepdims=True)
    offsets = parameters - means
    variances = (weights * offsets**2).sum(axis=1, keepdims=True)
    slopes = np.einsum("tn,tnc->tc", weights * offsets, values) / (variances + 1e-30)
    return np.einsum("tn,tnc->tc", weights, values) - slopes * means, slopes


def compute_line_weights(parameters: FloatArray, values: FloatArray, is_valid: BoolArray) -> FloatArray:
    """Compute the (t, n) weights with which `fit_lines` ignores outliers, and the values outside `is_valid`."""
    weights = is_valid.astype(float)
    for _ in range(_LINE_ITERATION_COUNT):
        intercepts, slopes = fit_lines(parameters, values, weights)
        residuals = np.linalg.norm(intercepts[:, None] + parameters[..., None] * slopes[:, None] - values, axis=2)
        medians = np.array([[_compute_median(row[mask])] for row, mask in zip(residuals, is_valid, strict=True)])
        weights = is_valid / (1 + (residuals / (_SCALE_PER_MEDIAN * medians + _MIN_LINE_SCALE)) ** 2) ** 2
    return weights


def compute_window_weights(rest_positions: FloatArray, positions: FloatArray) -> FloatArray:
    """Compute the (n,) quadrature weights of the window 1 - u² for points that moved from u = `rest_positions`.

    The ascending `rest_positions` lie on a uniform grid, which may have gaps. A weight grows with the local stretch, so
    that a weighted mean approximates the same integral as new points on that grid would.
    """
    stretches = np.gradient(positions) / np.gradient(rest_positions) if len(positions) > 1 else 1
    return np.maximum(stretches * (1 - positions**2), _MIN_WEIGHT)


def compute_interquartile_mean(values: FloatArray, weights: FloatArray) -> float:
    """Compute the mean of the middle half of (n,) `values` by weight. Unlike a median, it is continuous in both."""
    order = np.argsort(values)
    quantiles = np.append(0, np.cumsum(weights[order])) / weights.sum()
    return 2 * np.diff(quantiles.clip(0.25, 0.75)) @ values[order]


def _compute_median(values: FloatArray) -> float:
    """Equivalent to `np.median`, whose overhead dominates for a few hundred values."""
    return np.sort(values)[(len(values) - 1) // 2 : len(values) // 2 + 1].mean()

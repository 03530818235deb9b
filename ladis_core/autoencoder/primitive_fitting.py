"""Fits each slot's primitive to its samples: initialization from quantiles, then damped Gauss-Newton.

All slots are fitted in one batch. Samples are (sample_count, slot_count, 3), in each slot's u, v and w axes.
"""

import torch
from torch import Tensor

from ladis_core.autoencoder.cages.layout import CageLayout
from ladis_core.autoencoder.planar_vectors import stack_coordinates, transform_vectors
from ladis_core.autoencoder.primitives import FIELDS, PrimitiveSet
from ladis_core.autoencoder.slot_table import SlotTable, get_slot_table
from ladis_core.categories.schema import Category

_SAMPLES_PER_SLOT = 192
_MIN_HALF_SIZE = 0.0015
_UNBOUNDED = 9.0  # exceeds every length and normalized residual
_MAX_COPY_COUNT = 24
_MIN_ONE_SIDED_SIGN = 0.7  # the mean sign of x over the samples of a mirrored slot that has only one member
_RANSAC_LINE_COUNT = 24
_GAUSS_NEWTON_ITERATION_COUNT = 7
_FINITE_DIFFERENCE_STEP = 0.01  # in prior standard deviations
_PRIOR_WEIGHT = 0.05
_DAMPING = 0.1
# The prior standard deviation, lower bound and upper bound of taper, cup, dome, section and outline.
_FORM_PRIORS = [[1, 0.3, 0.2, 2, 1], [-0.6, -0.5, 0, 0, 0], [0.6, 0.5, 0.3, 1, 1]]

# Columns of `PrimitiveSet.values`. The first four start a run over u, v and, for the first two, w.
_CENTER, _HALF_SIZE, _SLANT, _BOW = map(FIELDS.index, ("u", "half_u", "slant_u", "bow_u"))
_W, _HALF_W, _OUTLINE, _COPIES, _ROW, _PRESENCE = map(
    FIELDS.index, ("w", "half_w", "outline", "copies", "row", "presence")
)
_SIDE = FIELDS.index("side")
_CONTINUOUS_FIELD_COUNT = _COPIES


def fit_primitives(
    category: Category, points: Tensor, medial_points: Tensor, slot_indices: Tensor, layout: CageLayout
) -> PrimitiveSet:
    """Fit one primitive for each slot of `category`. A slot without samples is absent.

    Args:
        category: Defines the slots.
        points: (n, 3) surface samples in the canonical frame.
        medial_points: (n, 3) midpoints of the material under `points`.
        slot_indices: (n,) slot of each sample.
        layout: The cages, whose posture is removed before fitting.
    """
    full_table = get_slot_table(category, points.device)
    sample_table = full_table.select_rows(slot_indices)
    unposed_points = layout.invert_posture(torch.stack([points, medial_points]), sample_table.cage_type)
    local_points = transform_vectors(layout.compute_fold_matrices(unposed_points[0], sample_table), unposed_points)

    # Each slot's samples are repeated or truncated to a common count.
    counts = torch.bincount(slot_indices, minlength=len(category.slots))
    present_indices = counts.nonzero()[:, 0]
    ranks = torch.arange(_SAMPLES_PER_SLOT, device=points.device)[:, None] % counts[present_indices]
    starts = (counts.cumsum(0) - counts)[present_indices]
    samples, medial_samples = local_points[:, slot_indices.argsort(stable=True)[starts + ranks]]

    slot_table = full_table.select_rows(present_indices)
    max_half_sizes = _estimate_max_half_sizes(samples - medial_samples, slot_table)
    samples = _select_dominant_member(samples, medial_samples, max_half_sizes)
    values = full_table.defaults.clone()
    values[:, _HALF_SIZE:_SLANT] = 1
    values[present_indices] = _refine_fields(
        _initialize_fields(samples, max_half_sizes, slot_table), samples, slot_table
    )
    mean_signs = points.new_zeros(len(counts)).index_add(0, slot_indices, points[:, 0].sign()) / counts.clamp_min(1)
    values[:, _SIDE] = mean_signs.sign() * (mean_signs.abs() > _MIN_ONE_SIDED_SIGN) * full_table.is_free[:, _SIDE]
    return PrimitiveSet(values, full_table.is_plate)


def _estimate_max_half_sizes(medial_offsets: Tensor, slot_table: SlotTable) -> Tensor:
    """Bound the (slot_count, 2) half-sizes in u and v of slender slots by the material thickness under the samples."""
    lengths = medial_offsets.norm(dim=-1, keepdim=True)
    components = medial_offsets[..., :2].abs()
    is_facing_axis = components > 0.6 * lengths
    half_thicknesses = torch.where(is_facing_axis, lengths.square() / components, torch.nan).nanquantile(0.75, dim=0)
    is_slender = ~slot_table.is_stretched[:, :2].any(-1, keepdim=True) & ~slot_table.is_free[:, _COPIES, None]
    return torch.where(is_slender & (is_facing_axis.sum(0) > 4), 1.2 * half_thicknesses + _MIN_HALF_SIZE, _UNBOUNDED)


def _select_dominant_member(samples: Tensor, medial_samples: Tensor, max_half_sizes: Tensor) -> Tensor:
    """Replace each slot's samples by the inliers of a RANSAC centerline, since a slot may hold several members."""
    starts = medial_samples[:_RANSAC_LINE_COUNT, None]
    directions = medial_samples[_RANSAC_LINE_COUNT : 2 * _RANSAC_LINE_COUNT, None] - starts
    w_offsets = medial_samples[..., 2:] - starts[..., 2:]
    line_points = starts[..., :2] + directions[..., :2] * w_offsets / (directions[..., 2:] + 1e-6)
    tolerances = 1.3 * max_half_sizes + 0.2 * samples[..., 2:].std(0)
    residuals = ((medial_samples[..., :2] - line_points).abs() / tolerances).amax(-1).nan_to_num(_UNBOUNDED)
    best_line_indices = (1 - residuals.square()).relu().sum(1).argmax(0)
    is_inlier = residuals.gather(0, best_line_indices.expand(1, *residuals.shape[1:]))[0] < 1
    ranks = torch.arange(len(samples), device=samples.device)[:, None] % is_inlier.sum(0).clamp_min(1)
    inlier_indices = (~is_inlier).argsort(dim=0, stable=True).gather(0, ranks)
    return samples.gather(0, inlier_indices[..., None].expand_as(samples))


def _initialize_fields(samples: Tensor, max_half_sizes: Tensor, slot_table: SlotTable) -> Tensor:
    """Estimate the (slot_count, field_count) fields from quantiles and a quadratic centerline."""
    values = slot_table.defaults.clone()
    values[:, _PRESENCE] = 1
    values[:, _W], values[:, _HALF_W] = _estimate_interval(samples[..., 2], slot_table.is_free[:, _W], 0.01)

    t = ((samples[..., 2] - values[:, _W]) / values[:, _HALF_W]).clamp(-1, 1)
    for axis in (0, 1):
        is_free = slot_table.is_free[:, [_CENTER + axis, _SLANT + axis, _BOW + axis]]
        basis_values = torch.stack([torch.ones_like(t), t, 1 - t * t], dim=-1) * is_free
        coefficients = _fit_centerline(basis_values, samples[..., axis])
        coefficients[:, 1:] *= ~slot_table.is_stretched[:, axis, None]  # A wide primitive's sides would fit as a slope.
        values[:, [_SLANT + axis, _BOW + axis]] = coefficients[:, 1:] / values[:, _HALF_W, None]
        offsets = samples[..., axis] - (basis_values[..., 1:] * coefficients[:, 1:]).sum(-1)
        values[:, _CENTER + axis], half_sizes = _estimate_interval(offsets, is_free[:, 0], 0.02)
        values[:, _HALF_SIZE + axis] = half_sizes.minimum(max_half_sizes[:, axis])

    # Rounding reduces a corner's L1 norm by (2 - sqrt(2)) times the radius. Sparse sampling reduces it slightly more.
    half_sizes = values[:, [_HALF_SIZE, _HALF_W]]
    corner_norms = (samples - values[:, :_HALF_SIZE])[..., [0, 2]].abs().sum(-1).quantile(0.99, dim=0)
    outline = ((half_sizes.sum(-1) - corner_norms) / half_sizes.amin(-1) - 0.08) / 0.48
    values[:, _OUTLINE] = outline.clamp(0, 1) * slot_table.is_plate

    for index in slot_table.is_free[:, _COPIES].nonzero()[:, 0]:
        row_fields = _fit_row(samples[:, index, 0] - values[index, _CENTER], values[index, _HALF_SIZE])
        values[index, _COPIES], values[index, _ROW], values[index, _HALF_SIZE] = row_fields
    return values


def _estimate_interval(values: Tensor, is_center_free: Tensor, outlier_fraction: float) -> tuple[Tensor, Tensor]:
    """Return the center and half-size of each column of `values`, ignoring `outlier_fraction` at each end."""
    lower, upper = values.quantile(values.new_tensor([outlier_fraction, 1 - outlier_fraction]), dim=0)
    centered_half_sizes = values.abs().quantile(1 - 2 * outlier_fraction, dim=0)
    half_sizes = torch.where(is_center_free, (upper - lower) / 2, centered_half_sizes)
    return (lower + upper) / 2 * is_center_free, half_sizes.clamp_min(_MIN_HALF_SIZE)


def _fit_centerline(basis_values: Tensor, values: Tensor) -> Tensor:
    """Fit (slot_count, 3) coefficients by iteratively reweighted least squares with Cauchy weights."""
    weights = torch.ones_like(values)
    ridge_matrix = 1e-3 * torch.eye(3, device=values.device)
    for _ in range(3):
        weighted_basis = basis_values * weights[..., None]
        normal_matrices = torch.einsum("nsi,nsj->sij", weighted_basis, basis_values) + ridge_matrix
        coefficients = torch.linalg.solve(normal_matrices, (weighted_basis * values[..., None]).sum(0))
        residuals = ((basis_values * coefficients).sum(-1) - values).abs()
        weights = 1 / (1 + (residuals / (3 * residuals.median(0).values + 1e-3)).square())
    return coefficients


def _fit_row(offsets: Tensor, row_half_size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Find by grid search the evenly spaced row that covers the (n,) `offsets` with the least material.

    Returns:
        The copy count, the distance from the row's center to its last copy, and the half-size of one copy.
    """
    counts = torch.arange(1, _MAX_COPY_COUNT + 1, device=offsets.device)[:, None, None]
    fill_ratios = torch.linspace(0.08, 0.9, 12, device=offsets.device)[:, None]
    pitches = 2 * row_half_size / (counts - 1 + fill_ratios)
    copy_indices = (offsets / pitches + (counts - 1) / 2).round().clamp_min(0).minimum(counts - 1)
    half_sizes = (offsets - (copy_indices - (counts - 1) / 2) * pitches).abs().quantile(0.85, dim=-1, keepdim=True)
    penalties = torch.where(counts > 1, 1.2 + 0.005 * counts, 1)  # favors a single wide member
    best_index = (half_sizes * counts * penalties).argmin()
    grids = torch.broadcast_tensors(counts, pitches, half_sizes)
    count, pitch, half_size = (grid.flatten()[best_index] for grid in grids)
    return count, (count - 1) * pitch / 2, half_size.clamp_min(_MIN_HALF_SIZE)


def _refine_fields(initial_values: Tensor, samples: Tensor, slot_table: SlotTable) -> Tensor:
    """Minimize meanᵢ log(1 + (dᵢ(x) / s)²) + λ ‖(x - x₀) / σ‖² over the continuous fields x, within their bounds.

    dᵢ is the signed distance of sample i, s follows the median of |dᵢ|, x₀ is `initial_values`, σ is the prior's
    standard deviation and λ is `_PRIOR_WEIGHT`.
    """  # noqa: RUF002
    initial_fields = initial_values[:, :_CONTINUOUS_FIELD_COUNT]
    discrete_fields = initial_values[:, _CONTINUOUS_FIELD_COUNT:]
    deviations, lower_bounds, upper_bounds = _compute_priors(initial_values)
    is_free = slot_table.is_free[:, :_CONTINUOUS_FIELD_COUNT]
    deviations = deviations * is_free
    identity = torch.eye(_CONTINUOUS_FIELD_COUNT, device=samples.device)
    # The batch has one row for each slot, and then one for each of its free fields, in which that field is perturbed.
    slot_count, (slot_indices, field_indices) = len(is_free), is_free.nonzero().T
    row_slots = torch.cat([torch.arange(slot_count, device=samples.device), slot_indices])
    perturbations = torch.cat([0 * deviations, identity[field_indices] * deviations[slot_indices]])
    row_samples = stack_coordinates(*samples.transpose(0, 1)[row_slots].unbind(-1))
    row_discrete_fields, is_plate = discrete_fields[row_slots], slot_table.is_plate[row_slots, None]

    fields, jacobian = initial_fields, samples.new_zeros(*is_free.shape, len(samples))
    for _ in range(_GAUSS_NEWTON_ITERATION_COUNT):
        row_values = torch.cat([fields[row_slots] + _FINITE_DIFFERENCE_STEP * perturbations, row_discrete_fields], -1)
        distances = PrimitiveSet(row_values[:, None], is_plate).compute_signed_distance(row_samples)
        scales = 2 * distances[:slot_count].abs().median(-1, keepdim=True).values + 0.002
        residuals, perturbed_residuals = (distances / scales[row_slots]).tensor_split([slot_count])
        differences = perturbed_residuals - residuals.index_select(0, slot_indices)
        jacobian[slot_indices, field_indices] = differences / _FINITE_DIFFERENCE_STEP
        weighted_jacobian = jacobian / (1 + residuals.square())[:, None] / _SAMPLES_PER_SLOT
        prior_residuals = (fields - initial_fields) / deviations.clamp_min(1e-9)
        gradient = (weighted_jacobian * residuals[:, None]).sum(-1) + _PRIOR_WEIGHT * prior_residuals
        step = torch.linalg.solve(weighted_jacobian @ jacobian.mT + _DAMPING * identity, gradient)
        fields = (fields - step * deviations).clamp(lower_bounds, upper_bounds)
    return torch.cat([fields, discrete_fields], dim=-1)


def _compute_priors(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the standard deviations, lower bounds and upper bounds of the continuous fields around `values`."""
    center = values[:, _CENTER:_HALF_SIZE]
    half_size = values[:, _HALF_SIZE:_SLANT]
    bends = values[:, _SLANT : _BOW + 2]
    length_deviations = half_size.amin(-1, keepdim=True) + 0.1 * half_size
    bend_deviations = ((half_size[:, :2] + 0.02) / half_size[:, 2:]).clamp_max(1).repeat(1, 2)
    form_deviations, form_lower, form_upper = values.new_tensor(_FORM_PRIORS)[:, None].expand(-1, len(values), -1)
    return (
        torch.cat([length_deviations, length_deviations, bend_deviations, form_deviations], dim=-1),
        torch.cat([center - 1, 0 * half_size + _MIN_HALF_SIZE, bends - bend_deviations, form_lower], dim=-1),
        torch.cat([center + 1, 1.3 * half_size, bends + bend_deviations, form_upper], dim=-1),
    )

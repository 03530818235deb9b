"""Importance-sampled volume integration. A uniform grid that resolves a thin member would be mostly empty space."""

from typing import NamedTuple

import torch
from torch import Tensor

from ladis_core.autoencoder.occupancy import compute_signed_distance
from ladis_core.categories.chair import CHAIR
from ladis_core.evaluation.paper.point_clouds import sample_surface_points

# Lengths are relative to the shape's longest side. The domain is a cube that contains every shape, edited or not.
DOMAIN_MIN_CORNER = (-0.8, -0.8, -0.15)
DOMAIN_SIZE = 1.6
PART_MASK_DILATION = 0.06
# The sampling density has equal weights on a Gaussian around the surface for each of these, and on the uniform one.
_STANDARD_DEVIATIONS = (0.02, 0.02, 0.07)
_MIXTURE_SIZE = len(_STANDARD_DEVIATIONS) + 1
_SURFACE_POINT_COUNT = 1024
_FEATURE_RESOLUTION = 8
_FEATURE_SIZE = 32


class Quadrature(NamedTuple):
    """A quadrature rule with n points for each shape."""

    points: Tensor  # (shape_count, n, 3)
    volumes: Tensor  # (shape_count, n) the weights
    part_mask: Tensor  # (shape_count, n) True within the dilated part that the request mentions

    def subsample_points(self, point_count: int) -> "Quadrature":
        """Return the rule of the first `point_count` points, with rescaled weights."""
        volumes = self.volumes[:, :point_count] * self.volumes.shape[1] / point_count
        return Quadrature(self.points[:, :point_count], volumes, self.part_mask[:, :point_count])


def sample_near_surface(surface_points: Tensor, point_count: int) -> Tensor:
    """Draw (..., point_count, 3) points around (..., n, 3) `surface_points`, with a fixed seed.

    The mixture's components alternate, so every prefix of the result has the same density.
    """
    generator = torch.Generator().manual_seed(0)
    center_indices = torch.randint(surface_points.shape[-2], (point_count,), generator=generator)
    noise = torch.randn(point_count, 3, generator=generator)
    uniform_points = torch.tensor(DOMAIN_MIN_CORNER) + DOMAIN_SIZE * torch.rand(point_count, 3, generator=generator)
    deviations = torch.tensor((*_STANDARD_DEVIATIONS, 0.0))[torch.arange(point_count) % _MIXTURE_SIZE, None]
    gaussian_points = surface_points[..., center_indices, :] + (deviations * noise).to(surface_points)
    return torch.where(deviations.to(surface_points) > 0, gaussian_points, uniform_points.to(surface_points))


def build_quadrature(shapes: Tensor, mentioned_parts: Tensor, point_count: int) -> Quadrature:
    """Build the rule for (shape_count, latent_size) primitive latents, and the part index of each one's request."""
    rows = []
    surfaces = sample_surface_points(shapes, _SURFACE_POINT_COUNT)
    for shape, surface_points, part_indices, mentioned_part in zip(shapes, *surfaces, mentioned_parts, strict=True):
        points = sample_near_surface(surface_points, point_count)
        distances = torch.cdist(points, surface_points, compute_mode="donot_use_mm_for_euclid_dist")
        gaussian_density = sum(
            (-((distances / sigma) ** 2) / 2).clamp_min(-50).exp().mean(1) / (2 * torch.pi * sigma * sigma) ** 1.5
            for sigma in _STANDARD_DEVIATIONS
        )
        volumes = _MIXTURE_SIZE / (gaussian_density + DOMAIN_SIZE**-3) / point_count
        is_mentioned = part_indices == mentioned_part
        is_inside_part = (compute_signed_distance(CHAIR, shape, points) < 0) & is_mentioned[distances.argmin(1)]
        is_near_part = ((distances < PART_MASK_DILATION) & is_mentioned).any(1)
        rows.append((points, volumes, is_near_part | is_inside_part))
    return Quadrature(*map(torch.stack, zip(*rows, strict=True)))


def compute_coarse_features(occupancy: Tensor, quadrature: Quadrature) -> Tensor:
    """Compute (shape_count, 32) Fréchet features: a random projection of the root of the volume in each of 8³ cells."""
    resolution = _FEATURE_RESOLUTION
    coordinates = (quadrature.points - quadrature.points.new_tensor(DOMAIN_MIN_CORNER)) * resolution / DOMAIN_SIZE
    x, y, z = coordinates.long().clamp(0, resolution - 1).unbind(-1)
    cell_indices = (x * resolution + y) * resolution + z
    cell_volumes = occupancy.new_zeros(len(cell_indices), resolution**3)
    cell_volumes = cell_volumes.scatter_add(1, cell_indices, occupancy * quadrature.volumes)
    projection = torch.randn(resolution**3, _FEATURE_SIZE, generator=torch.Generator().manual_seed(0))
    return 100 * cell_volumes.sqrt().cpu() @ projection / _FEATURE_SIZE**0.5

"""A Tensor Field Network (Thomas et al. 2018), implemented with e3nn."""

import torch
from e3nn import o3
from e3nn.nn import FullyConnectedNet, Gate
from torch import Tensor, nn

from ladis_core.perception.orientation_networks import (
    INPUT_CHANNEL_COUNT,
    compute_input_vectors,
    find_nearest_neighbors,
)

_SCALAR_COUNT = 16
_INPUT_IRREPS = o3.Irreps(f"{INPUT_CHANNEL_COUNT}x1o")
_HIDDEN_IRREPS = o3.Irreps(f"{_SCALAR_COUNT}x0e + 8x1o + 2x2e")
_HARMONIC_IRREPS = o3.Irreps.spherical_harmonics(2)
_OUTPUT_SCALE = 10

# The Gaussian basis of edge lengths.
_RADIAL_BASIS_SIZE = 8
_MAX_RADIAL_CENTER = 0.7
_RADIAL_WIDTH = 0.1


class TensorFieldConvolution(nn.Module):
    """Averages the neighbors' tensor products with spherical harmonics, weighted by a learned radial function."""

    def __init__(self, input_irreps: o3.Irreps) -> None:
        super().__init__()
        paths = [
            (input_index, harmonic_index, (multiplicity, output_irrep))
            for input_index, (multiplicity, input_irrep) in enumerate(input_irreps)
            for harmonic_index, (_, harmonic_irrep) in enumerate(_HARMONIC_IRREPS)
            for output_irrep in input_irrep * harmonic_irrep
            if output_irrep in _HIDDEN_IRREPS
        ]
        message_irreps = o3.Irreps([output for *_, output in paths])
        instructions = [
            (input_index, harmonic_index, output_index, "uvu", True)
            for output_index, (input_index, harmonic_index, _) in enumerate(paths)
        ]
        self.product = o3.TensorProduct(
            input_irreps, _HARMONIC_IRREPS, message_irreps, instructions, shared_weights=False
        )
        self.radial = FullyConnectedNet([_RADIAL_BASIS_SIZE, 16, self.product.weight_numel], torch.nn.functional.silu)
        self.mix = _create_gated_layer(message_irreps + input_irreps)

    def forward(self, features: Tensor, neighbor_indices: Tensor, harmonics: Tensor, radial_basis: Tensor) -> Tensor:
        """Convolve (n, d) `features` over (n, k) `neighbor_indices`. The last two arguments are (n, k, ...) by edge."""
        messages = self.product(features[neighbor_indices], harmonics, self.radial(radial_basis)).mean(1)
        return self.mix(torch.cat([messages, features], dim=-1))


class TensorFieldNetwork(nn.Module):
    """Two convolutions, followed by a tensor product of each point's features with the global features."""

    def __init__(self, label_count: int = 0) -> None:
        super().__init__()
        self.label_count = label_count
        self.convolutions = nn.ModuleList(
            [TensorFieldConvolution(_INPUT_IRREPS), TensorFieldConvolution(_HIDDEN_IRREPS)]
        )
        self.whole = _create_gated_layer(_HIDDEN_IRREPS)
        self.meet = o3.ElementwiseTensorProduct(_HIDDEN_IRREPS, _HIDDEN_IRREPS, [irrep for _, irrep in _HIDDEN_IRREPS])
        self.point = _create_gated_layer(self.meet.irreps_out + _HIDDEN_IRREPS)
        self.pose = nn.Sequential(_create_gated_layer(_HIDDEN_IRREPS), o3.Linear(_HIDDEN_IRREPS, "2x1o"))
        self.label = nn.Sequential(nn.Linear(_SCALAR_COUNT, 64), nn.ReLU(), nn.Linear(64, max(label_count, 1)))

    def forward(self, clouds: Tensor) -> Tensor:
        """Map (batch, n, 6) `clouds` to (batch, n, label_count) logits, or else to (batch, 2, 3) up and front."""
        batch_size, point_count, _ = clouds.shape
        vectors = compute_input_vectors(clouds)
        batch_offsets = point_count * torch.arange(batch_size)[:, None, None]
        neighbor_indices = (find_nearest_neighbors(clouds[..., :3]) + batch_offsets).flatten(0, 1)
        points = vectors[..., 0].flatten(0, 1)
        edges = points[neighbor_indices] - points[:, None]
        harmonics = o3.spherical_harmonics(_HARMONIC_IRREPS, edges, normalize=True, normalization="component")
        radial_offsets = edges.norm(dim=-1, keepdim=True) - torch.linspace(0, _MAX_RADIAL_CENTER, _RADIAL_BASIS_SIZE)
        radial_basis = 2 * (-((radial_offsets / _RADIAL_WIDTH) ** 2)).exp()
        features = vectors.mT.reshape(batch_size * point_count, -1)
        for convolution in self.convolutions:
            features = convolution(features, neighbor_indices, harmonics, radial_basis)

        features = features.unflatten(0, (batch_size, point_count))
        global_features = self.whole(_normalize_rms(features.mean(1, keepdim=True))).expand_as(features)
        features = self.point(torch.cat([self.meet(features, _normalize_rms(global_features)), features], dim=-1))
        if self.label_count:
            return self.label(features[..., :_SCALAR_COUNT])
        return _OUTPUT_SCALE * self.pose(_normalize_rms(features.mean(1))).unflatten(-1, (2, 3))


def _create_gated_layer(input_irreps: o3.Irreps) -> nn.Module:
    scalars, non_scalars = _HIDDEN_IRREPS[:1], _HIDDEN_IRREPS[1:]
    gate = Gate(scalars, [torch.nn.functional.silu], f"{non_scalars.num_irreps}x0e", [torch.sigmoid], non_scalars)
    return nn.Sequential(o3.Linear(input_irreps, gate.irreps_in), gate)


def _normalize_rms(features: Tensor) -> Tensor:
    """Rescale `features`, whose mean over a cloud is small. One factor for all channels preserves equivariance."""
    return features * (features.square().mean(-1, keepdim=True) + 1e-6).rsqrt()

"""Accelerated multiplicative updates on working sets of atoms, for a batch of recordings in PyTorch.

The recordings are concatenated along time and divided into blocks of `BLOCK_SIZE` positions. Each block has its
own working set. Every operation covers the whole batch, and no loop reads a value back to the host.

An activation is a weight multiplied by its atom's cost, which is the atom's band-weighted sum plus its penalty.
A relative step is the negative gradient divided by that cost: a multiplicative update multiplies by one plus it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import lazy_loader

torch = lazy_loader.load("torch")  # Optional, and tools that import every module must work without it.
Tensor = Any

# These values were set by hand, to come within 1% of the CPU solvers on the problems of `benchmarks/gpu.py`.
BLOCK_SIZE = 64  # positions that share a working set
DENSE_UPDATE_COUNT = 8  # updates on all atoms, which choose the first working sets
DENSE_UPDATE_EXPONENT = 1.9  # over-relaxation of those updates; they diverge above 2
UPDATES_PER_ROUND = 20
MOMENTUM = 0.95
RETAINED_FRACTION = 0.6  # of a working set, which stays from one round to the next
MAX_RELATIVE_STEP = 1.0
MIN_RELATIVE_STEP = -0.7
# The next four are relative to the data's mean sum per frame under an atom at the same position.
SEED_ACTIVATION_GAIN = 0.2  # times the relative step, for a pair whose gradient is negative when a round begins
MAX_SEED_ACTIVATION = 0.04
MIN_ACTIVATION = 1e-6  # a multiplicative update cannot leave zero
MIN_REPORTED_ACTIVATION = 1e-5


class Batch(NamedTuple):
    """Recordings whose frames are padded to whole blocks. `n_bands` and the atom counts are multiples of 8."""

    data: Tensor  # (n_blocks, BLOCK_SIZE, n_bands): frames of mean 1, times the band weights
    is_position: Tensor  # (n_blocks, BLOCK_SIZE, 1): 1 where a whole atom fits in the recording, else 0
    recording_indices: Tensor  # (n_blocks,)
    band_weights: Tensor  # (n_recordings, n_bands)
    extra_atoms: Tensor  # (n_recordings, n_extra_atoms, patch_frames, n_bands)
    penalties: Tensor  # (n_recordings, n_atoms + n_extra_atoms)


def normalize_atoms(atoms: Tensor, dtype: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Return `atoms` as flat rows of `dtype` that sum to 1, those rows' sums by band, and the original sums."""
    band_sums = atoms.sum(-2)
    sums = band_sums.sum(-1, keepdim=True)
    sums = torch.where(sums > 0, sums, 1.0)
    return (atoms.flatten(-2) / sums).to(dtype), band_sums / sums, sums[..., 0]


class BatchSolver:
    """The buffers and steps for one `batch`, given the result of `normalize_atoms` for the shared atoms."""

    def __init__(self, batch: Batch, atoms: Tensor, band_sums: Tensor, sums: Tensor) -> None:
        self.batch = batch
        self.atoms = atoms
        n_blocks, _, n_bands = batch.data.shape
        n_rows, patch_size = n_blocks * BLOCK_SIZE, atoms.shape[1]
        patch_frames = patch_size // n_bands
        extra_atoms, extra_band_sums, extra_sums = normalize_atoms(batch.extra_atoms, atoms.dtype)
        self.all_atoms = torch.cat([atoms, extra_atoms.flatten(0, 1)])
        self.extra_atoms = extra_atoms[batch.recording_indices]

        def expand_to_blocks(values: Tensor) -> Tensor:
            return values[batch.recording_indices, None]

        sums = torch.cat([sums.expand(len(extra_sums), -1), extra_sums], 1)
        extra_masses = (extra_band_sums * batch.band_weights[:, None]).sum(2)
        masses = torch.cat([batch.band_weights @ band_sums.T, extra_masses], 1)
        # An atom that explains nothing gets a cost of 1, so that its activation decays.
        penalties = torch.where(masses > 0, batch.penalties / sums, 1.0)
        self.sums = expand_to_blocks(sums)
        self.inverse_costs = expand_to_blocks(1 / (masses + penalties).clamp(min=1e-12))
        self.step_offsets = -expand_to_blocks(penalties) * self.inverse_costs
        self.negative_band_weights = -expand_to_blocks(batch.band_weights)
        self.data = batch.data * expand_to_blocks(band_sums.any(0) | extra_band_sums.any(1))
        frame_sums = torch.nn.functional.pad(self.data.sum(2).flatten(), (0, patch_frames - 1))
        self.levels = frame_sums.unfold(0, patch_frames, 1).mean(1).view(n_blocks, BLOCK_SIZE, 1) * batch.is_position

        # Each recording ends in patch_frames - 1 rows of zero activations, so that no patch reaches the next one.
        # Overlap-add is then one sum over a skewed view, and the patches of the residual are one overlapping view.
        patch_buffer = atoms.new_zeros(n_rows + patch_frames - 1, patch_size)
        self.model_patches = patch_buffer[patch_frames - 1 :].view(n_blocks, BLOCK_SIZE, patch_size)
        skew = patch_size - n_bands
        self.model_terms = patch_buffer.as_strided((n_rows, patch_frames, n_bands), (patch_size, skew, 1), skew)
        residual_buffer = atoms.new_zeros(n_rows + patch_frames - 1, n_bands)
        self.residual = residual_buffer[:n_rows].view(self.data.shape)
        words = residual_buffer.view(torch.int64)  # Strided copies are faster in wide elements.
        row_words = words.shape[1]
        self.residual_windows = words.as_strided((n_rows, patch_frames * row_words), (row_words, 1))

    def compute_residual_patches(self) -> Tensor:
        """Return the patches of ``band_weights * (X / model - 1)``, for the model that `model_patches` add up to.

        Subtracting 1 before the product with the atoms makes its rounding error relative to the small gradient.
        """
        model = self.model_terms.sum(1, dtype=torch.float32).view(self.data.shape).add_(1e-20)
        self.residual.copy_(torch.addcdiv(self.negative_band_weights, self.data, model).clamp_(max=1e6))
        return self.residual_windows.contiguous().view(self.atoms.dtype).view(self.model_patches.shape)

    def compute_correlations(self) -> Tensor:
        """Return the product of each residual patch with each atom, of shape (n_blocks, BLOCK_SIZE, n_atoms)."""
        patches = self.compute_residual_patches() * self.batch.is_position.to(self.atoms.dtype)
        return torch.cat([patches @ self.atoms.T, patches @ self.extra_atoms.mT], 2)

    def run_dense_updates(self, set_size: int) -> tuple[Tensor, Tensor]:
        """Return the indices and activations of each block's `set_size` strongest atoms after the dense updates."""
        n_shared, dtype = len(self.atoms), self.atoms.dtype
        inverse_costs, factor_offsets = self.inverse_costs.to(dtype), (1 + self.step_offsets).to(dtype)
        weights = (self.levels / n_shared).to(dtype) * inverse_costs
        for iteration in range(DENSE_UPDATE_COUNT):
            torch.bmm(weights[..., n_shared:], self.extra_atoms, out=self.model_patches)
            self.model_patches.flatten(0, 1).addmm_(weights.flatten(0, 1)[:, :n_shared], self.atoms)
            factors = torch.addcmul(factor_offsets, self.compute_correlations(), inverse_costs).clamp_(min=0.03)
            weights *= factors.clamp_(max=30).pow_(DENSE_UPDATE_EXPONENT) if iteration else factors
        strengths = weights.sum(1, keepdim=True, dtype=torch.float32) / self.inverse_costs
        indices = strengths.topk(set_size).indices
        activations = gather_columns(weights, indices) / self.inverse_costs.gather(2, indices)
        return indices, activations * (self.levels / (activations.sum(2, keepdim=True) + 1e-30))

    def replace_atoms(self, indices: Tensor, activations: Tensor, velocities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Replace each working set's weakest atoms by those with the largest relative step at any position."""
        set_size = indices.shape[2]
        correlations = self.compute_correlations()
        priorities = torch.addcmul(self.step_offsets, correlations.amax(1, keepdim=True).float(), self.inverse_costs)
        retained = activations.sum(1, keepdim=True).topk(int(RETAINED_FRACTION * set_size)).indices
        new_indices = priorities.scatter_(2, indices.gather(2, retained), torch.inf).topk(set_size).indices
        # An atom that stays brings its column along. A new one reads the column of zeros at index set_size.
        columns = torch.full_like(priorities, set_size, dtype=torch.int64)
        columns.scatter_(2, indices, torch.arange(set_size, device=indices.device).expand_as(indices))
        activations, velocities = (
            gather_columns(torch.nn.functional.pad(values, (0, 1)), columns.gather(2, new_indices))
            for values in (activations, velocities)
        )
        steps = gather_columns(correlations, new_indices) * self.inverse_costs.gather(2, new_indices)
        seeds = (SEED_ACTIVATION_GAIN * (steps + self.step_offsets.gather(2, new_indices))).clamp_(
            max=MAX_SEED_ACTIVATION
        )
        return new_indices, torch.maximum(activations, seeds * self.levels), velocities

    def run_round(self, indices: Tensor, activations: Tensor, velocities: Tensor) -> None:
        """Update `activations` and `velocities` in place with Nesterov's momentum, and `model_patches` to match."""
        dtype = self.atoms.dtype
        extra_offsets = self.batch.recording_indices[:, None, None] * self.extra_atoms.shape[1]
        atoms = self.all_atoms[torch.where(indices < len(self.atoms), indices, indices + extra_offsets)[:, 0]]
        atoms *= self.inverse_costs.gather(2, indices).mT
        step_offsets = self.step_offsets.gather(2, indices).to(dtype)
        floors = MIN_ACTIVATION * self.levels
        torch.bmm(activations.clamp_(min=floors).to(dtype), atoms, out=self.model_patches)
        for _ in range(UPDATES_PER_ROUND):
            steps = torch.baddbmm(step_offsets, self.compute_residual_patches(), atoms.mT).clamp_(max=MAX_RELATIVE_STEP)
            torch.add(steps, velocities, alpha=MOMENTUM, out=velocities)
            steps.add_(velocities, alpha=MOMENTUM).clamp_(MIN_RELATIVE_STEP, MAX_RELATIVE_STEP)
            activations.addcmul_(activations, steps).clamp_(min=floors)
            torch.bmm(activations.to(dtype), atoms, out=self.model_patches)

    def solve_batch(self, set_size: int, n_rounds: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the nonzero weights, their atom indices, and their count in each row, in CSR order."""
        indices, activations = self.run_dense_updates(min(set_size, self.sums.shape[2]))
        velocities = torch.zeros_like(activations, dtype=self.atoms.dtype)
        self.run_round(indices, activations, velocities)
        for _ in range(n_rounds - 1):
            indices, activations, velocities = self.replace_atoms(indices, activations, velocities)
            self.run_round(indices, activations, velocities)
        indices, order = indices.sort()
        activations = gather_columns(activations, order)
        is_reported = activations > MIN_REPORTED_ACTIVATION * self.levels
        weights = activations * (self.inverse_costs / self.sums).gather(2, indices)
        return weights[is_reported], indices.int().expand_as(weights)[is_reported], is_reported.sum(2).flatten()


def gather_columns(values: Tensor, indices: Tensor) -> Tensor:
    """Select the columns `indices`, of shape (n_blocks, 1, n), in every row of each block of `values`."""
    return values.gather(2, indices.expand(-1, BLOCK_SIZE, -1))

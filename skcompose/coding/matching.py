"""Exemplar matching: how well each speaker's exemplars, plus a segment's own noise, explain its speech."""

from __future__ import annotations

import numpy as np

from ..features.filterbank import Filterbank, find_usable_bands, get_channel_basis
from ..features.noisy_segment import NoisySegment, get_step_size
from ..features.ragged import RaggedArray, subsample_frames
from ..features.series import POWER_FLOOR, power_to_db
from ..solvers.matching import Matches
from .likelihood import STEP_DB, NoisyLikelihood, QuantizedFrames, quantize_power, reconstruct_power

# Set by hand, except where a limit is given.
PATCH_STEPS = 3
_SPEECH_OFFSETS_DB = (-8, 0, 8)  # Gains that are searched around the estimated speech gain.
_CHANNEL_OFFSETS_DB = (-4, 0, 4)  # The same after a channel, which includes a gain.
_NOISE_OFFSETS_DB = (-4, 0, 4)  # The same around the noise level.
_SPEECH_GAIN_BIAS_DB = -5  # From the mean speech power, which a few loud cells raise.
_NOISE_FACTOR_COUNT = 6
_BANK_TO_PAUSE_RATIO = 4  # Of noise frames. The bank weighs more, because pauses contain weak speech.
_NOISE_RUN_FRAMES = 10  # Consecutive frames that are kept when pauses are subsampled.
_NOISE_FOLD_SECONDS = 0.6  # Runs of background alternate between two folds.
_VOTE_MARGIN_NATS = 0.025  # Per cell: a speaker whose cost exceeds the best by more gets no vote.
_FULL_WEIGHT_MARGIN_NATS = 0.15  # Per cell: a step that beats noise alone by this much has full weight.
_MIN_STEP_WEIGHT = 1e-3
_SPEECH_STEP_LIMITS = (240, 20)  # The maximum count of matched steps, and the length of their runs.
_BACKGROUND_STEP_LIMITS = (62, 8)  # The same for the background. A limit: one block of the solver.
_SHORTLIST_SIZE = 5  # Speakers who are matched under all three assumptions.
_CHANNEL_BASIS_SIZE = 4  # Rows of `get_channel_basis`, in addition to a gain.
_CHANNEL_RIDGE = 0.15  # The L2 penalty toward a flat channel.
_MAX_CELL_ERROR_DB = 12  # In the estimate of a channel.
_CHANNEL_ATTENUATION = 1 / 1.7  # Exemplars are selected without the channel, so their residual shows this part of it.
_MAX_CHANNEL_STEPS = 8  # A limit: the levels that the solver has left, in each direction.
_UNMATCHED_COST_NATS = 10  # Per cell: above the cost of any match.


def _compute_votes(costs: np.ndarray) -> np.ndarray:
    """Return 1 for the speaker with the lowest cost at a step, falling linearly to 0 at `_VOTE_MARGIN_NATS` above.

    The bound lets a few clean steps outweigh many that a noise event or another voice has corrupted.
    """
    return np.maximum(1 - (costs - costs.min(axis=0)) / _VOTE_MARGIN_NATS, 0)


def _average_votes(costs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean vote of each speaker, or zeros if there are no steps."""
    return _compute_votes(costs) @ weights / max(weights.sum(), 1e-9)


def find_shared_bands(speaker_power: RaggedArray, filterbank: Filterbank) -> np.ndarray:
    """Return the bands that are usable for every speaker. The others would identify the channel, not the speaker."""
    return np.logical_and.reduce([find_usable_bands(power, filterbank) for power in speaker_power.iter_parts()])


def _make_tracking_likelihood(segment: NoisySegment) -> NoisyLikelihood:
    pauses, bank = np.split(segment.noise_power, [segment.is_background.sum()])
    pauses = subsample_frames(pauses, len(bank) // _BANK_TO_PAUSE_RATIO or len(pauses), _NOISE_RUN_FRAMES)
    return NoisyLikelihood(np.concatenate([pauses, bank]), segment.usable_bands, PATCH_STEPS, _NOISE_FACTOR_COUNT)


def _compute_noise_costs(
    segment: NoisySegment, indices: np.ndarray, likelihood: NoisyLikelihood, frames: QuantizedFrames
) -> np.ndarray:
    """Return the cost of `frames`, which lie at `indices` of the segment, under the best exemplars of noise alone.

    A background frame would match itself, so each is matched against the other of two folds.
    """
    filterbank = segment.frames.filterbank
    step = get_step_size(filterbank)
    background = np.flatnonzero(segment.is_background)
    level_db = float(power_to_db(segment.noise_power.mean())) // STEP_DB * STEP_DB
    run_length = min(filterbank.seconds_to_frames(_NOISE_FOLD_SECONDS), max(len(background) // 2, 1))
    folds = (np.cumsum(segment.is_background) - 1) // run_length % 2
    pauses, bank = np.split(quantize_power(segment.noise_power / 10 ** (level_db / 10)), [len(background)])
    silence = np.zeros((PATCH_STEPS * step, len(filterbank)), np.uint8)
    exemplars = RaggedArray.from_parts([pauses[folds[background] == 0], pauses[folds[background] == 1], bank, silence])
    matches = likelihood.match_exemplars(frames, exemplars.values, exemplars.bounds, level_db, _NOISE_OFFSETS_DB, step)
    matches.costs[folds[indices], np.arange(len(indices))] = np.inf
    return matches.costs.min(axis=0)


def _estimate_speech_gain(segment: NoisySegment) -> float:
    """Return the gain in dB, a multiple of `STEP_DB`, from the exemplars to the masked speech."""
    is_speech = segment.is_candidate & (segment.speech_probability >= 0.5)
    indices = is_speech if is_speech.any() else slice(None)
    spectrum = np.mean(segment.frames.mask[indices] * segment.frames.power[indices], axis=0)
    power = spectrum @ segment.usable_bands / len(spectrum)
    return STEP_DB * round((float(power_to_db(power)) + _SPEECH_GAIN_BIAS_DB) / STEP_DB)


class ExemplarMatcher:
    """Matches noisy speech against each speaker's `exemplars`, which are results of `quantize_power`."""

    def __init__(self, exemplars: RaggedArray, filterbank: Filterbank) -> None:
        self._step = get_step_size(filterbank)
        min_count = 2 * ((PATCH_STEPS - 1) * self._step + 1)  # One patch per half. Fewer frames are repeated.
        parts = [np.repeat(part, -(-min_count // len(part)), axis=0) for part in exemplars.iter_parts()]
        self._exemplars = RaggedArray.from_parts(parts)
        starts, stops = self._exemplars.bounds.T
        middles = (starts + stops) // 2
        self._half_bounds = np.column_stack([starts, middles, middles, stops]).reshape(-1, 2)
        gain = np.ones(len(filterbank), np.float32)
        self._channel_basis = np.vstack([gain, get_channel_basis(filterbank)[:_CHANNEL_BASIS_SIZE]])

    def score_segment(self, segment: NoisySegment, n_impostors: int = 0) -> tuple[np.ndarray, float]:
        """Return features of shape (n_speakers, 4), and the effective duration of the speech in seconds.

        The features are each speaker's votes in tracked noise, in stationary noise and through its best channel, and
        minus its votes in the background. The second and third are computed only for the shortlist, which includes
        the last `n_impostors` speakers.
        """
        step = self._step
        speech_indices = subsample_frames(segment.step_indices, *_SPEECH_STEP_LIMITS)
        speech_steps = slice(len(speech_indices))
        gain_db = _estimate_speech_gain(segment)

        # All speakers, on the speech and on part of the background.
        pause_indices = np.flatnonzero(segment.is_background & (segment.speech_probability < 0.5))[::step]
        pause_indices = subsample_frames(pause_indices, *_BACKGROUND_STEP_LIMITS)
        indices = np.concatenate([speech_indices, pause_indices])
        power = segment.frames.power[indices]
        tracking = _make_tracking_likelihood(segment)
        frames = tracking.quantize_frames(power, segment.frames.mask[indices] * power + POWER_FLOOR)
        matches = tracking.match_exemplars(
            frames, self._exemplars.values, self._half_bounds, gain_db, _SPEECH_OFFSETS_DB, step
        )
        half_costs = matches.costs.reshape(-1, 2, len(indices))
        penalties = self._compute_size_penalties(half_costs[:, :, speech_steps])
        costs, pause_costs = np.split(half_costs.min(axis=1) + penalties, [len(speech_indices)], axis=1)
        frames = frames.select_frames(speech_steps)
        margins = _compute_noise_costs(segment, speech_indices, tracking, frames) - costs.min(axis=0)
        weights = np.clip(margins / _FULL_WEIGHT_MARGIN_NATS, _MIN_STEP_WEIGHT, 1)
        weights = weights * segment.speech_probability[speech_indices]

        # The shortlist again, in stationary noise and through a channel.
        shortlist = _select_shortlist(costs, weights, n_impostors)
        power = power[speech_steps]
        exemplars = RaggedArray.from_parts([self._exemplars.get_part(speaker) for speaker in shortlist])
        stationary = NoisyLikelihood(segment.noise_power, segment.usable_bands, PATCH_STEPS)
        stationary_matches = stationary.match_exemplars(
            stationary.quantize_frames(power), exemplars.values, exemplars.bounds, gain_db, _SPEECH_OFFSETS_DB, step
        )
        speech = self._reconstruct_speech(matches, shortlist, len(speech_indices), gain_db)
        channels = self._estimate_channels(power, speech, frames.noise_power, segment.usable_bands)
        channel_gain_db = gain_db - STEP_DB * _MAX_CHANNEL_STEPS
        channel_matches = tracking.match_exemplars(
            frames, _apply_channels(exemplars, channels), exemplars.bounds, channel_gain_db, _CHANNEL_OFFSETS_DB, step
        )

        features = [_average_votes(costs, weights)]
        for rematched in (stationary_matches, channel_matches):
            rescored = costs + _UNMATCHED_COST_NATS
            rescored[shortlist] = rematched.costs + penalties[shortlist]
            features.append(_average_votes(rescored, weights))
        seconds = float(weights.mean()) * len(segment.step_indices) * step * segment.frames.filterbank.hop_seconds
        return np.column_stack([*features, -_average_votes(pause_costs, np.ones(len(pause_indices)))]), seconds

    def _compute_size_penalties(self, half_costs: np.ndarray) -> np.ndarray:
        """Offset the lower cost that more exemplars give any speech, as measured between half of them and all."""
        sizes = self._exemplars.counts[:, None]
        cost_per_doubling = np.median((half_costs.mean(axis=1) - half_costs.min(axis=1)).mean(axis=1))
        return min(cost_per_doubling, _VOTE_MARGIN_NATS) * np.log2(sizes / np.median(sizes))

    def _reconstruct_speech(self, matches: Matches, speakers: np.ndarray, n_steps: int, gain_db: float) -> np.ndarray:
        """Return the power (n_speakers, n_steps, n_bands) of each speaker's best exemplars at the first `n_steps`."""
        steps = np.arange(n_steps)
        first_halves = 2 * speakers[:, None]
        best = first_halves + (matches.costs[first_halves + 1, steps] < matches.costs[first_halves, steps]), steps
        gains_db = gain_db + matches.shifts[best]
        return reconstruct_power(self._exemplars.values, matches.starts[best], gains_db, PATCH_STEPS, self._step)

    def _estimate_channels(
        self, power: np.ndarray, speech: np.ndarray, noise: np.ndarray, usable_bands: np.ndarray
    ) -> np.ndarray:
        """Return for each speaker the smooth filter, in dB per band, that best fits its `speech` to `power`."""
        total = speech + noise
        mask = speech / total
        error = np.clip(power_to_db(power / total), -_MAX_CELL_ERROR_DB, _MAX_CELL_ERROR_DB)
        basis = self._channel_basis * usable_bands / len(power)
        hessian = basis * np.einsum("vtb,vtb->vb", mask, mask)[:, None] @ self._channel_basis.T
        gradient = basis @ np.einsum("vtb,vtb->vb", mask, error)[..., None]
        coefficients = np.linalg.solve(hessian + _CHANNEL_RIDGE * np.eye(len(basis)), gradient)[..., 0]
        return coefficients @ self._channel_basis / _CHANNEL_ATTENUATION


def _apply_channels(exemplars: RaggedArray, channels_db: np.ndarray) -> np.ndarray:
    """Filter each speaker's exemplars, and add `_MAX_CHANNEL_STEPS` so that no level is negative."""
    steps = np.clip(np.rint(channels_db / STEP_DB), -_MAX_CHANNEL_STEPS, _MAX_CHANNEL_STEPS) + _MAX_CHANNEL_STEPS
    return exemplars.values + np.repeat(steps.astype(np.uint8), exemplars.counts, axis=0)


def _select_shortlist(costs: np.ndarray, weights: np.ndarray, n_impostors: int) -> np.ndarray:
    speakers, impostors = np.split(np.arange(len(costs)), [len(costs) - n_impostors])
    ranked = np.lexsort((costs[speakers] @ weights, -_compute_votes(costs[speakers]) @ weights))
    return np.append(ranked[:_SHORTLIST_SIZE], impostors)

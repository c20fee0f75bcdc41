import numpy as np
import pytest

from skcompose.augmentation import apply_telephone_channel, perturb_speed
from skcompose.augmentation.spectra import mix_power
from skcompose.features.filterbank import get_audio_filterbank


def make_tone(frequency):
    return np.sin(2 * np.pi * frequency * np.arange(16000) / 16000)


def test_speed_perturbation_scales_frequency_and_duration():
    faster = perturb_speed(make_tone(400), 16000, 1.25)
    assert len(faster) == 12800 and np.abs(np.fft.rfft(faster, 16000)).argmax() == 500


def test_telephone_channel_passes_only_its_band():
    low, middle, high = (apply_telephone_channel(make_tone(f), 16000)[2000:-2000].var() for f in (80, 1000, 5000))
    assert middle == pytest.approx(0.5, rel=0.02) and max(low, high) < 1e-4


@pytest.mark.parametrize("snr", [-10, 15])
def test_band_power_is_mixed_at_the_given_snr(snr):
    rng, filterbank = np.random.default_rng(0), get_audio_filterbank(16000)
    speech = rng.gamma(2, size=(200, len(filterbank))).astype(np.float32)
    mixture = mix_power(speech, np.ones((500, len(filterbank)), np.float32), snr, filterbank, rng)
    noise_energy = np.mean(mixture.power[~mixture.in_spans] @ filterbank.widths) * mixture.scale**2
    assert 10 * np.log10(np.mean(speech @ filterbank.widths) / noise_energy) == pytest.approx(snr, abs=0.01)

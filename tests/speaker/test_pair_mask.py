import numpy as np

import skcompose as sk
from skcompose.features.band_power import read_band_power
from skcompose.features.filterbank import get_audio_filterbank
from skcompose.speaker.separation import compute_ratio_mask


def test_trained_mask_is_closer_to_the_ideal_one_than_the_coded_mask():
    filterbank = get_audio_filterbank(16000)
    speech = [sk.datasets.Voice.numbered(index).speak(16, pauses=False) for index in (0, 2)]
    powers = [read_band_power(sk.Recording(x), filterbank).power for x in speech]
    sources, (first, second) = [power[:800] for power in powers], [power[800:1000] for power in powers]
    mixture = first + second
    trained = compute_ratio_mask(mixture, sources, filterbank)
    coded = np.vstack([compute_ratio_mask(half, sources, filterbank) for half in np.split(mixture, 2)])
    errors = [np.sum(mixture * (mask - first / mixture) ** 2) for mask in (trained, coded, 0.5)]
    assert errors[0] < errors[1] < 0.7 * errors[2]
    np.testing.assert_allclose(compute_ratio_mask(mixture, sources[::-1], filterbank), 1 - trained, atol=1e-6)

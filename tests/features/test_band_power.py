import numpy as np

import skcompose as sk
from skcompose.features.band_power import read_band_power
from skcompose.features.filterbank import find_usable_bands, get_audio_filterbank
from skcompose.features.ragged import RaggedArray


def read_frames(samples, rate=None):
    return read_band_power(sk.Recording(samples, rate), get_audio_filterbank(16000))


def test_band_energies_add_up_to_the_spectrums():
    (stft,) = sk.StftMagnitude().transform([sk.datasets.make_noise("rumble", 1)])
    pooled = read_band_power(stft, get_audio_filterbank(16000))
    np.testing.assert_allclose(
        pooled.power @ pooled.filterbank.widths * pooled.scale**2, np.sum(stft.values**2, axis=1), rtol=1e-3
    )


def test_only_band_limited_audio_loses_bands():
    speech = sk.datasets.make_conversation([(0, 0, 3)], 3, noise="rumble", snr=-5)
    wide = read_frames(speech)
    narrow = read_frames(sk.audio.load(speech, 16000)[::2].copy(), 8000)
    hertz = wide.filterbank.frequencies
    assert find_usable_bands(wide.power, wide.filterbank)[1:].all()
    assert 3300 < hertz[find_usable_bands(narrow.power, narrow.filterbank)].max() < 4000


def test_rows_are_held_out_of_one_source_and_leave_it_a_frame():
    sources = RaggedArray.from_parts([np.arange(3), np.arange(3, 8)])
    assert [part.tolist() for part in sources.drop_rows(slice(4, 6)).iter_parts()] == [[0, 1, 2], [3, 6, 7]]
    assert [part.tolist() for part in sources.drop_rows(slice(3, 8)).iter_parts()] == [[0, 1, 2], [0]]

"""No speech at all: learn the calls of two birds and a hum, then find and hear each in a mixture."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import chirp

import skcompose as sk

times = np.arange(3200) / 16000
calls = {"rising": chirp(times, 2000, 0.2, 4000), "falling": chirp(times, 4000, 0.2, 2000)}


def make_song(call: str, starts: list[float]) -> np.ndarray:
    onsets = np.zeros(4 * 16000)
    onsets[(np.array(starts) * 16000).astype(int)] = 0.1
    return np.convolve(onsets, calls[call] * np.hanning(len(times)))[: len(onsets)]


# Both calls have the same spectrum. Only an atom that lasts, a patch, can tell them apart.
mel = sk.MelPatcher(patch_frames=12)
(hum,), _ = sk.datasets.make_noises(["hum"], 8)
examples = {name: make_song(name, [0.5, 1.51, 2.52]) for name in calls} | {"hum": hum[:64000]}
dictionary = sk.SourceDictionary(n_atoms=40, atoms="learnt").fit(mel.transform(list(examples.values())), list(examples))

parts = {
    "rising": make_song("rising", [0.3, 2.0, 3.1]),
    "falling": make_song("falling", [1.2, 2.05]),
    "hum": hum[64000:],
}
mixture = sum(parts.values())
(separated,) = dictionary.separate([mixture])
for name, part in parts.items():
    print(
        f"{name}: SI-SDR {sk.metrics.si_sdr(part, mixture):.0f} dB, then {sk.metrics.si_sdr(part, separated[name]):.0f}"
    )

((_, sources),) = dictionary.decompose(mel.transform([mixture]))
for name, source in sources.items():
    plt.plot(source.times, np.linalg.norm(source.values, axis=1), label=name)
plt.gca().set(xlabel="Seconds", ylabel="Magnitude")
plt.legend()
plt.show()

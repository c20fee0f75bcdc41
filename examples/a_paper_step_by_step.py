"""The method of Girish et al., from dictionaries to the speaker and the SNR."""

import matplotlib.pyplot as plt
import numpy as np

import skcompose as sk

# Section 2.2: a dictionary of single frames for each speaker and for the noise.
stft = sk.StftMagnitude()
voices, speakers = sk.datasets.make_speakers(3)
noises, names = sk.datasets.make_noises(["machine"])
dictionary = sk.SourceDictionary(n_atoms=150).fit(stft.transform([*voices, *noises]), [*speakers, *names])

# Equations 1, 5 and 6: a noisy recording as a sparse sum of those atoms.
(noisy,) = stft.transform([sk.datasets.make_conversation([(1, 1, 3)], 4, noise="machine", snr=0)])
((weights, sources),) = dictionary.decompose([noisy])

# Equations 7 and 8: the speaker whose atoms have the greatest total sum of weights.
totals = dict(zip(sources, np.bincount(dictionary.atom_sources_, weights.sum(axis=0)), strict=True))
speaker = max(set(speakers), key=totals.get)

# Equations 9, 10 and 12: the speech and the noise apart, and their ratio where the speech lies.
noise = sources["machine"].values
speech = sum(source.values for source in sources.values()) - noise
inside = (noisy.times > 1) & (noisy.times < 3)
print(f"{speaker} at {10 * np.log10(np.sum(speech[inside] ** 2) / np.sum(noise[inside] ** 2)):.1f} dB")

figure, axes = plt.subplot_mosaic("AB;CD;EF", figsize=(9, 7), layout="constrained")
peak = noisy.values.max()
pictures = {"A": ("The recording", noisy.values), "E": ("Its speech", speech), "F": ("Its noise", noise)}
for key, (title, values) in pictures.items():
    axes[key].imshow(20 * np.log10(values.T / peak + 1e-3), origin="lower", aspect="auto", extent=(0, 4, 0, 8), vmax=0)
    axes[key].set(title=title, xlabel="Seconds", ylabel="kHz")
axes["B"].imshow(np.log(dictionary.atoms_[:, 0].T + 1e-3), origin="lower", aspect="auto", extent=(0, 600, 0, 8))
axes["B"].set(title="The atoms, by source", xlabel="Atom", ylabel="kHz")
used = weights.tocoo()
axes["C"].scatter(noisy.times[used.row], used.col, 30 * used.data / used.data.max(), linewidths=0)
axes["C"].set(title="The weights", xlabel="Seconds", yticks=range(75, 600, 150), yticklabels=list(sources))
axes["D"].bar(list(totals), list(totals.values()))
axes["D"].set(title="Total sums of weights")
plt.show()

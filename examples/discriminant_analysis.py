"""The second paper's baseline: sparse discriminant analysis of activations averaged over time."""

import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose.plot import AccuracyDisplay, AtomsDisplay

# The discriminant learns from codes that leave out each recording's own atoms, as those of new recordings do.
coder = sk.ConvolutiveSCSpeakerClassifier(n_atoms=100)
baseline = make_pipeline(sk.MelPatcher(), coder, sk.SparseDiscriminantAnalysis(n_nonzero=100))
baseline.fit(*sk.datasets.make_speakers(3, 6, seconds=2))

X, y = sk.datasets.make_speakers(3, 2, random_state=2)
noise = sk.SourceBank(*sk.datasets.make_noises(["pink", "babble"]))
snrs = [-15, -5, 5]
models = {"discriminant analysis": baseline, "label array": baseline[:2]}
curves = {name: [100 * sk.NoisyScorer(noise, [snr])(model, X, y) for snr in snrs] for name, model in models.items()}
print(curves)

AccuracyDisplay(snrs, curves).plot()
AtomsDisplay.from_estimator(baseline[:2], "voice-1")
plt.show()

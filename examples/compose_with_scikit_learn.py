"""Recordings of any length in cross-validation and in an ensemble."""

from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import skcompose as sk

X, y = sk.datasets.make_speakers(3, 4, seconds=2)
tsw = make_pipeline(sk.StftMagnitude(), sk.TSWSpeakerClassifier(n_atoms=100))
convolutive = make_pipeline(sk.MelPatcher(), sk.ConvolutiveSCSpeakerClassifier(n_atoms=100))
both = VotingClassifier([("tsw", tsw), ("convolutive", convolutive)], voting="soft")

print("Accuracy in each fold:", cross_val_score(both, X, y, cv=2))

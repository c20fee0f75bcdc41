"""Clean speech cannot tell good settings from bad ones. Noisy speech can."""

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import skcompose as sk

X, y = sk.datasets.make_speakers(4, 2, seconds=2.5)
noise = sk.SourceBank(*sk.datasets.make_noises(["pink", "machine"]))
model = Pipeline([("features", sk.StftMagnitude()), ("tsw", sk.TSWSpeakerClassifier())])
grid = {"tsw__n_atoms": [20, 100], "tsw__sparsity": [0.0, 0.25]}

for name, scoring in {"clean": "accuracy", "at -12 dB": sk.NoisyScorer(noise, snrs=[-12])}.items():
    search = GridSearchCV(model, grid, scoring=scoring, cv=2).fit(X, y)
    print(f"{name}: scores {search.cv_results_['mean_test_score'].round(2)}, best {search.best_params_}")

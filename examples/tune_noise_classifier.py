"""A grid search over the dictionary size and the sparsity of `BlockSparseNoiseClassifier`, on four kinds of siren."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import skcompose as sk

rng = np.random.default_rng(0)
times = np.arange(2 * 16000) / 16000


def make_siren(sweeps_per_second: float) -> np.ndarray:
    """Each recording has another pitch and another level of wind, so only the sweep identifies the class."""
    frequency = rng.uniform(700, 1500) * (1 + 0.5 * (sweeps_per_second * times % 1))
    siren = np.sin(2 * np.pi * np.cumsum(frequency) / 16000)
    return sk.audio.mix(siren, sk.datasets.make_noise("pink", 3), rng.uniform(-5, 15), random_state=rng)


# With your own audio: X, y = sk.datasets.load_folder("sounds")
y = np.repeat([-8, -4, 4, 8], 12)
X = [make_siren(rate) for rate in y]
model = Pipeline([("features", sk.StftMagnitude()), ("model", sk.BlockSparseNoiseClassifier())])
sizes, sparsities = [3, 20, 150], [0, 0.15, 2]
grid = {"model__n_atoms": sizes, "model__sparsity": sparsities}
search = GridSearchCV(model, grid, cv=2, refit=False).fit(X, y)
print(search.best_params_)

scores = 100 * search.cv_results_["mean_test_score"].reshape(len(sizes), len(sparsities))
figure, ax = plt.subplots(figsize=(5, 3.6), layout="constrained")
figure.colorbar(ax.imshow(scores, origin="lower"), label="Accuracy (%)")
ax.set_xticks(range(len(sparsities)), map(str, sparsities))
ax.set_yticks(range(len(sizes)), map(str, sizes))
ax.set(xlabel="sparsity", ylabel="n_atoms", title="BlockSparseNoiseClassifier")
plt.show()

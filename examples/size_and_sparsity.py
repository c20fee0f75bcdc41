"""A grid search over the size of the dictionaries and their sparsity, scored in noise."""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import skcompose as sk

model = make_pipeline(sk.MelPatcher(patch_frames=1), sk.SourceDictionary(), Normalizer(), LogisticRegression(C=100))
sizes = [2, 8, 32]
sparsities = [0.01, 0.3, 3]
grid = {"sourcedictionary__n_atoms": sizes, "sourcedictionary__sparsity": sparsities}
scorer = sk.NoisyScorer(sk.SourceBank(*sk.datasets.make_noises(["pink"])), [15])
search = GridSearchCV(model, grid, scoring=scorer, cv=2).fit(*sk.datasets.make_speakers(6, 6, seconds=1))
print(search.best_params_)

scores = 100 * search.cv_results_["mean_test_score"].reshape(len(sizes), len(sparsities))
figure, ax = plt.subplots(figsize=(5, 3.6), layout="constrained")
figure.colorbar(ax.imshow(scores, origin="lower"), label="Accuracy at 15 dB (%)")
ax.set_xticks(range(len(sparsities)), map(str, sparsities))
ax.set_yticks(range(len(sizes)), map(str, sizes))
ax.set(xlabel="Sparsity", ylabel="Atoms per speaker")
plt.show()

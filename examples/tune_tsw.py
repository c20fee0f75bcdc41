"""A grid search over the dictionary size and the sparsity of `TSWSpeakerClassifier`, scored in noise."""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import skcompose as sk

X, y = sk.datasets.make_speakers(6, 2, seconds=3)
model = Pipeline([("features", sk.StftMagnitude()), ("model", sk.TSWSpeakerClassifier())])
sizes, sparsities = [2, 10, 100], [0, 0.25, 1]
grid = {"model__n_atoms": sizes, "model__sparsity": sparsities}
scorer = sk.NoisyScorer(sk.SourceBank(*sk.datasets.make_noises(["pink", "machine"])), [-5], duration=1)
search = GridSearchCV(model, grid, scoring=scorer, cv=2, refit=False).fit(X, y)
print(search.best_params_)

scores = 100 * search.cv_results_["mean_test_score"].reshape(len(sizes), len(sparsities))
figure, ax = plt.subplots(figsize=(5, 3.6), layout="constrained")
figure.colorbar(ax.imshow(scores, origin="lower"), label="Accuracy at -5 dB (%)")
ax.set_xticks(range(len(sparsities)), map(str, sparsities))
ax.set_yticks(range(len(sizes)), map(str, sizes))
ax.set(xlabel="sparsity", ylabel="n_atoms", title="TSWSpeakerClassifier")
plt.show()

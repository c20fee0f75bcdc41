"""A grid search over the dictionary size and the sparsity of `SegmentalSNREstimator`, with a radio as the noise."""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import skcompose as sk

X, _ = sk.datasets.make_speakers(1, 4, seconds=4)
radio, other_broadcast = (sk.datasets.make_speakers(1, 1, 10, first=7, random_state=seed) for seed in (0, 1))
model = Pipeline([("features", sk.StftMagnitude()), ("model", sk.SegmentalSNREstimator(noise=sk.SourceBank(*radio)))])
sizes, sparsities = [2, 6, 40], [0, 1, 10]
grid = {"model__n_atoms": sizes, "model__sparsity": sparsities}
scorer = sk.NoisyScorer(sk.SourceBank(*other_broadcast), snrs=[0, 10], give_spans=True)
search = GridSearchCV(model, grid, scoring=scorer, cv=2, refit=False).fit(X)
print(search.best_params_)

scores = -search.cv_results_["mean_test_score"].reshape(len(sizes), len(sparsities))
figure, ax = plt.subplots(figsize=(5, 3.6), layout="constrained")
figure.colorbar(ax.imshow(scores, origin="lower", cmap="viridis_r"), label="SNR error (dB)")
ax.set_xticks(range(len(sparsities)), map(str, sparsities))
ax.set_yticks(range(len(sizes)), map(str, sizes))
ax.set(xlabel="sparsity", ylabel="n_atoms", title="SegmentalSNREstimator")
plt.show()

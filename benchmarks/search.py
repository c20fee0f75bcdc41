"""Time a 3 x 3 grid search with 3 folds on the enrollment of `steady`, and print the parameters that it selects.

    python benchmarks/search.py tsw|convolutive [--every N] [--data DIR]

One search scores clean speech and the other mixtures. Each selected model is then scored on the suite's trials.
"""

from __future__ import annotations

import argparse
import time
import warnings
from pathlib import Path

import metrics
import numpy as np
import trials
from score import CLASSIFIERS
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import skcompose as sk

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("system", choices=["tsw", "convolutive"])
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    parser.add_argument("--every", type=int, default=1, help="use every Nth trial; 5 or 7 covers all SNRs")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    suite = trials.build_steady(args.data)
    transformer_class, classifier_class = CLASSIFIERS[args.system]
    suite.trials = suite.trials[:: args.every]
    training_noise, validation_noise = (
        sk.SourceBank(half, suite.noise_names)
        for half in zip(*(np.array_split(x, 2) for x in suite.noises), strict=True)
    )
    model = Pipeline([("features", transformer_class()), ("model", classifier_class(noise=training_noise))])
    grid = {"model__n_atoms": [100, 250, 500], "model__sparsity": [0.0, 0.25, 1.0]}
    for name, scoring in (("clean", "accuracy"), ("noisy", sk.NoisyScorer(validation_noise, snrs=[-5]))):
        start = time.perf_counter()
        search = GridSearchCV(model, grid, scoring=scoring, cv=3, n_jobs=2).fit(suite.enrollment, suite.speakers)
        print(f"{name}: {time.perf_counter() - start:.0f} s, selects {search.best_params_}", flush=True)
        best_model = search.best_estimator_.set_params(model__n_jobs=2)
        print(
            "  accuracy:",
            metrics.score_speakers(suite.trials, best_model.predict([trial.audio for trial in suite.trials])),
        )

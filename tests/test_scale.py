import copy
import os

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

import skcompose as sk
from skcompose._parallel import map_parallel


def test_work_inside_a_parallel_search_starts_no_more_threads():
    def threads_used():
        import threading

        return set(map_parallel(lambda _: threading.get_ident(), range(50), -1)) == {threading.get_ident()}

    assert not threads_used() or os.cpu_count() == 1
    assert all(joblib.Parallel(2, prefer="threads")(joblib.delayed(threads_used)() for _ in range(2)))


def test_blas_has_one_thread_while_we_work_and_its_own_afterwards():
    def blas_threads(_=None):
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2):
        assert map_parallel(blas_threads, range(4), 2) == [1] * 4
        assert blas_threads() == 2


def test_a_search_and_a_batch_run_on_a_dask_cluster(analyzer, noisy, bank):
    distributed = pytest.importorskip("distributed")
    X, y = sk.datasets.make_speakers(2, 4, 1.0)
    search = GridSearchCV(
        make_pipeline(sk.StftMagnitude(), sk.TSWSpeakerClassifier()),
        {"tswspeakerclassifier__n_atoms": [10, 20, 40]},
        scoring=sk.NoisyScorer(bank, [-10], "neg_log_loss"),
        cv=2,
    )
    expected = clone(search).fit(X, y).cv_results_["mean_test_score"], analyzer.analyze(noisy * 3)

    options = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):

        def tasks_run():
            return np.array(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))

        with joblib.parallel_config(backend="dask"):
            scores = search.set_params(n_jobs=-1).fit(X, y).cv_results_["mean_test_score"]
            after_search = tasks_run()
            reports = copy.copy(analyzer).set_params(n_jobs=-1).analyze(noisy * 3)
            after_batch = tasks_run()
    assert after_search.sum() >= 2 and (after_batch - after_search).sum() >= 2 and after_batch.min() > 0
    np.testing.assert_array_equal(scores, expected[0])
    assert len(set(scores)) == 3
    assert reports == expected[1]


@pytest.mark.parametrize(
    "config", [{"backend": "multiprocessing"}, {"prefer": "processes"}, {"backend": "loky"}], ids=str
)
def test_every_joblib_backend_gives_the_same_result(config, voices, noisy):
    model = make_pipeline(sk.StftMagnitude(n_jobs=2), sk.TSWSpeakerClassifier(n_atoms=20, n_jobs=2))
    expected = clone(model).fit(*voices).decision_function(noisy)
    with joblib.parallel_config(**config):
        np.testing.assert_array_equal(model.fit(*voices).decision_function(noisy), expected)

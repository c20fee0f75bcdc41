"""A batch on two cores, and the same call on a Dask cluster."""

import joblib
from dask.distributed import Client, LocalCluster
from sklearn.pipeline import make_pipeline

import skcompose as sk

if __name__ == "__main__":
    model = make_pipeline(sk.StftMagnitude(), sk.NoiseMatchedSpeakerClassifier(n_jobs=-1)).fit(
        *sk.datasets.make_speakers()
    )
    calls = [sk.datasets.make_conversation([(i % 3, 1, 3)], 4, random_state=i) for i in range(6)]
    print("Threads:", model.predict(calls))

    # For a cluster that is already running: Client("tcp://scheduler:8786")
    loopback = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        print("Dask:   ", model.predict(calls))

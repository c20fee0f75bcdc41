"""Save a Pipeline with joblib, and an Analyzer in a file that is safe to pass around."""

import joblib
from sklearn.pipeline import make_pipeline

import skcompose as sk

X, y = sk.datasets.make_speakers(2)
call = sk.datasets.make_conversation([(1, 1, 3)], 4)

joblib.dump(make_pipeline(sk.StftMagnitude(), sk.TSWSpeakerClassifier()).fit(X, y), "tsw.joblib")
print(joblib.load("tsw.joblib", mmap_mode="r").predict([call]))

sk.Analyzer().fit(X, y).save("voices.skc")
print(sk.Analyzer.load("voices.skc").analyze([call])[0])

"""Writes the saved models of a new format version: ``python tests/saved/make.py``.

Those of earlier versions are never rewritten, since every later skcompose must open them.
"""

from pathlib import Path

import joblib
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose._formats import FORMAT_VERSION

if __name__ == "__main__":
    output_directory = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    output_directory.mkdir()
    voices = sk.datasets.make_speakers(2, 2, 1.5)
    noises = sk.datasets.make_noises(["hum", "pink"], 0.6)
    bank = sk.SourceBank(*noises)
    stft = sk.StftMagnitude()
    models = {
        "tsw": make_pipeline(stft, sk.TSWSpeakerClassifier(n_atoms=30, noise=bank)).fit(*voices),
        "convolutive": make_pipeline(
            sk.MelPatcher(n_mels=50, patch_frames=3), sk.ConvolutiveSCSpeakerClassifier(n_atoms=40)
        ).fit(*voices),
        "matched": make_pipeline(stft, sk.NoiseMatchedSpeakerClassifier()).fit(*voices),
        "noise": make_pipeline(stft, sk.BlockSparseNoiseClassifier()).fit(*noises),
        "snr": make_pipeline(stft, sk.SegmentalSNREstimator(n_atoms=100)).fit(voices[0]),
        "dictionary": make_pipeline(stft, sk.SourceDictionary(20), sk.SparseDiscriminantAnalysis()).fit(
            *sk.datasets.make_speakers(2, 10, 1.5)
        ),
        "analyzer": sk.Analyzer(noise=bank).fit(*voices),
    }
    joblib.dump(models, output_directory / "models.joblib", compress=9)
    models["analyzer"].save(output_directory / "analyzer.skc")

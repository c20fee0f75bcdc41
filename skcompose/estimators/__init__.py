"""The scikit-learn estimators of spectrograms."""

from .convolutive import ConvolutiveSCSpeakerClassifier
from .decomposition import Decomposition
from .dictionary import SourceDictionary
from .discriminant import SparseDiscriminantAnalysis
from .matched import NoiseMatchedSpeakerClassifier
from .noise import BlockSparseNoiseClassifier
from .pooling import SpectrogramPooler
from .snr import SegmentalSNREstimator
from .tsw import TSWSpeakerClassifier

__all__ = [
    "BlockSparseNoiseClassifier",
    "ConvolutiveSCSpeakerClassifier",
    "Decomposition",
    "NoiseMatchedSpeakerClassifier",
    "SegmentalSNREstimator",
    "SourceDictionary",
    "SparseDiscriminantAnalysis",
    "SpectrogramPooler",
    "TSWSpeakerClassifier",
]

from . import audio as audio
from . import datasets as datasets
from . import exports as exports
from . import metrics as metrics
from . import plot as plot
from . import recipes as recipes
from . import solvers as solvers
from . import tuning as tuning
from .analysis import Analyzer as Analyzer
from .analysis import Report as Report
from .analysis import SpeechFinder as SpeechFinder
from .analysis import Turn as Turn
from .audio import AudioError as AudioError
from .audio import AudioWarning as AudioWarning
from .audio import Recording as Recording
from .audio import SourceBank as SourceBank
from .estimators import BlockSparseNoiseClassifier as BlockSparseNoiseClassifier
from .estimators import ConvolutiveSCSpeakerClassifier as ConvolutiveSCSpeakerClassifier
from .estimators import NoiseMatchedSpeakerClassifier as NoiseMatchedSpeakerClassifier
from .estimators import SegmentalSNREstimator as SegmentalSNREstimator
from .estimators import TSWSpeakerClassifier as TSWSpeakerClassifier
from .features import FrontEnd as FrontEnd
from .features import MelPatcher as MelPatcher
from .features import Spectrogram as Spectrogram
from .features import StftMagnitude as StftMagnitude
from .tuning import NoisyScorer as NoisyScorer

__version__: str

"""Who spoke when in a field recording, and the speech without its noise."""

from pathlib import Path

import matplotlib.pyplot as plt

import skcompose as sk
from skcompose.plot import ReportDisplay, SpeakerActivityDisplay

# With your own audio: X, y = sk.datasets.load_folder("speakers")
X, y = sk.datasets.make_speakers(5)
analyzer = sk.Analyzer(noise=sk.SourceBank(*sk.datasets.make_noises())).fit(X, y)

turns = [(0, 1, 4), (1, 4.4, 7.5), (0, 8, 10), (20, 10.5, 14)]  # voice 20 was not enrolled
recording = sk.Recording(
    sk.datasets.make_conversation(turns, 15, noise="machine", snr=5), name="synthetic conversation"
)

(report,) = analyzer.analyze([recording])
for turn in report.turns:
    print(f"{turn.start:5.1f} to {turn.end:4.1f} s  {turn.speaker or 'a stranger':10}  {turn.snr:4.1f} dB")
Path("conversation.rttm").write_text(sk.exports.to_rttm([report]), encoding="utf-8")

((speech, rest),) = analyzer.separate([recording], speaker="voice-1")
print(f"voice-1 has {speech.var() / (speech + rest).var():.0%} of the energy")

ReportDisplay.from_estimator(analyzer, recording)
SpeakerActivityDisplay.from_estimator(analyzer, recording)
plt.show()

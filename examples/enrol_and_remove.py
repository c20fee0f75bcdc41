"""Change who is enrolled, without anyone else's audio."""

import skcompose as sk

analyzer = sk.Analyzer().fit(*sk.datasets.make_speakers(2))
call = sk.datasets.make_conversation([(2, 1, 5)], 6, snr=15)
print("Before enrolment:", analyzer.analyze([call])[0].speaker)

analyzer.enroll(*sk.datasets.make_speakers(1, first=2))
print("After enrolment: ", analyzer.analyze([call])[0].speaker)

analyzer.remove("voice-2")
print("After removal:   ", analyzer.analyze([call])[0].speaker)

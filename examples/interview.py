"""Find who spoke when with nobody enrolled, then name the host and check that a second recording is of them."""

import skcompose as sk

interview = sk.datasets.make_conversation([(0, 1, 5), (1, 5.5, 10), (0, 10.5, 14), (2, 14.5, 19)], 20, snr=15)
print("Talkers:", sk.Diarizer().analyze([interview])[0].talkers)

recordings, _ = sk.datasets.make_speakers(1)
analyzer = sk.Analyzer().fit(recordings, ["host"] * len(recordings))
for turn in analyzer.analyze([interview])[0].turns:
    print(f"{turn.start:5.1f} to {turn.end:5.1f} s: {turn.talker}, {turn.confidence:.0%} likely to be the host")

call = sk.datasets.make_conversation([(0, 1, 5)], 6, noise="hum", snr=10)
(log_ratio,) = sk.SpeakerVerifier().compare(recordings[:1], [call])
print(f"The natural log of the likelihood ratio for the host being the caller: {log_ratio:.1f}")

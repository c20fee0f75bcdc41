"""Keep the clips of a corpus that hold clean enough speech. Nobody needs to be enrolled."""

import skcompose as sk

# With your own audio: clips = sk.datasets.audio_files("corpus")
clips = [
    sk.Recording(sk.datasets.make_conversation([(i, 0.5, 3)], 4, snr=snr), name=f"mixed at {snr} dB")
    for i, snr in enumerate([0, 10, 25])
]
clips.append(sk.Recording(sk.datasets.make_noise("hum", 4), name="no speech"))

reports = sk.SpeechFinder(n_jobs=-1).analyze(clips)
print(sk.exports.to_csv(reports))
print("Keep:", [report.file for report in reports if report.snr >= 15])

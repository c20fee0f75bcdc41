"""The first paper's whole system as one estimator: the noise, then the speaker, then the segments and the SNR."""

from sklearn.pipeline import make_pipeline

import skcompose as sk

X, y = sk.datasets.make_speakers(3)
noise = sk.SourceBank(*sk.datasets.make_noises())
models = {
    "default": make_pipeline(sk.StftMagnitude(), sk.HierarchicalClassifier(noise)),
    "published": sk.recipes.girish_hierarchy(noise),
}
call = sk.datasets.make_conversation([(2, 1, 4)], 5, noise="machine", snr=5)
for name, model in models.items():
    model.set_params(hierarchicalclassifier__speaker_classifier__n_atoms=200).fit(X, y)
    (report,) = model[-1].analyze([call])
    print(f"{name}: {report.speaker} over {report.noise} at {report.snr:.1f} dB, in {report.segments}")

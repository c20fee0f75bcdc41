"""Learn what follows the speaker network: the cohort, the fusion, the thresholds and the clustering.

    python -m training.calibrate ../shared/data/training

It needs what `train_speech` and `train_speaker` leave. All but the cohort is learnt on talkers and noises
that trained neither. It prints what each scorer adds, and how many strangers pass.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import joblib

from skcompose._files import open_atomic
from skcompose.speaker.fusion import Calibration

from . import cohort, loop, trials, voices
from .fit_clustering import conversations, fit_clustering
from .fit_fusion import fit_fusion, fit_thresholds, report, scored_trials

SHIPPED = Path(__file__).parents[1] / "skcompose/speaker"
_GROUPS = 48


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds speech")
    parser.add_argument("--noises", type=Path, default=Path("build/speech/corpus.joblib"))
    parser.add_argument("--work", type=Path, default=Path("build/speaker"), help="that of `train_speaker`")
    parser.add_argument("--output", type=Path, default=SHIPPED, help="a folder")
    parser.add_argument("--galleries", type=int, default=336, help="of enrolled speakers, each with 24 trials")
    parser.add_argument("--conversations", type=int, default=420)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    known, _ = joblib.load(args.work / "voices.joblib")
    others = cohort.learn(cohort.members(known), _GROUPS, args.seed)
    people = loop.cached(
        args.work / "people.joblib", lambda: trials.people(voices.talkers(args.data)[1], args.seed, -1)
    )
    mixer = trials.TrialMixer(joblib.load(args.noises)[1], args.seed)

    scored = scored_trials(mixer, people, others, args.galleries, args.seed)
    screening = fit_fusion(scored, [0])
    fusion = fit_fusion(scored)
    thresholds = fit_thresholds(scored, fusion)
    print(report(scored, fusion, thresholds))
    clustering = fit_clustering(conversations(mixer, people, others, args.conversations, args.seed))
    cohort.save(others, args.output / "cohort.npz")
    with open_atomic(args.output / "calibration.json") as file:
        file.write(Calibration(screening, fusion, thresholds, clustering).to_json().encode())


if __name__ == "__main__":
    main()

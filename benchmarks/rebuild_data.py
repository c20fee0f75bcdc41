"""Build the training and evaluation directories from the public corpora that docs/data.md names.

    python benchmarks/rebuild_data.py SOURCES DATA

SOURCES holds those corpora, unpacked, at any depth. `data_files.csv` lists the files to make and their lengths.
A file whose corpus is missing is counted and skipped.
"""

from __future__ import annotations

import argparse
import csv
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import soundfile as sf

import skcompose as sk
from skcompose.datasets.directories import AUDIO_SUFFIXES

SAMPLE_RATE = 16000
_SOURCE_STEMS = {"dishes": "doing_the_dishes"}
_ESC_CLIP_PATTERN = re.compile(r"\d-\d+-[a-z]")  # a clip's fold, origin and take


class SourceIndex:
    """The corpora's files, indexed by their stem and by their directory's name."""

    def __init__(self, root: Path) -> None:
        self.files: dict[str, Path] = {}
        self.directories: dict[str, list[Path]] = defaultdict(list)
        self.labels = list(root.rglob("*.rttm"))
        for path in sorted(root.rglob("*")):
            if path.suffix.lower() in AUDIO_SUFFIXES | {".g722"}:
                stem = path.stem.lower()
                self.files[match[0] if (match := _ESC_CLIP_PATTERN.match(stem)) else stem] = path
                self.directories[path.parent.name.lower()].append(path)

    def find_sources(self, path: Path) -> tuple[list[Path], int]:
        """Return the files from whose concatenation `path` is cut, and its start in seconds."""
        stem = path.stem.lower()
        start = "0"
        if "commands" in path.parts:  # AN4's utterances, numbered in the order of their names
            return self.directories[path.parent.name][int(stem) :][:1], 0
        if path.parent.name.startswith("ocean"):
            return self.directories[f"speaker{stem}"], 0
        if path.parts[:2] == ("noise", "music"):
            stem, _, start = stem.rpartition("-")
        elif match := _ESC_CLIP_PATTERN.search(stem):
            stem = match[0]
        source_path = self.files.get(_SOURCE_STEMS.get(stem, stem))
        return [source_path] if source_path else [], int(start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", type=Path)
    parser.add_argument("data", type=Path, help="a new directory")
    args = parser.parse_args()
    args.data.mkdir(parents=True)
    sources = SourceIndex(args.sources)
    missing_counts: Counter[str] = Counter()

    def write_audio(path: Path, samples: np.ndarray, rate: int) -> None:
        (args.data / path).parent.mkdir(parents=True, exist_ok=True)
        opus = {"format": "OGG", "subtype": "OPUS", "compression_level": 0.9}  # about 32 kbit/s
        sf.write(args.data / path, samples.clip(-1, 1), rate, **opus if path.suffix == ".opus" else {})

    with Path(__file__).with_name("data_files.csv").open() as listing:
        for row in csv.DictReader(listing):
            path = Path(row["path"])
            files, start = sources.find_sources(path)
            if not files:
                missing_counts["/".join(path.parent.parts[:2])] += 1
                continue
            samples = np.concatenate([sk.audio.load(file, SAMPLE_RATE) for file in files])
            write_audio(path, samples[start * SAMPLE_RATE :][: round(float(row["seconds"]) * SAMPLE_RATE)], SAMPLE_RATE)
    for stem, file in sources.files.items():
        if match := re.fullmatch(r"\d_([a-z]+)_\d+", stem):
            write_audio(Path("speech/digits", match[1], f"{stem}.flac"), sk.audio.load(file, 8000), 8000)
    lines = sorted({line for labels in sources.labels for line in labels.read_text().splitlines(keepends=True)})
    for meeting in args.data.glob("meetings/*.flac"):
        meeting.with_suffix(".rttm").write_text("".join(line for line in lines if f" {meeting.stem} " in line))
    for directory, count in missing_counts.items():
        print(f"{directory}: the sources of {count} files were not found")


if __name__ == "__main__":
    main()

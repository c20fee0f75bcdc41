"""The systems that a user would assemble instead, for field_score.py. See peers.py for installation and licenses.

Silero detects speech, CAM++ embeds it, and DeepFilterNet3 enhances it. None is given the true spans.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from field_trials import Case, Turn
from peers import denoise_speech, embed_campplus, estimate_snr
from scipy.cluster.hierarchy import fcluster, linkage
from silero_vad import get_speech_timestamps, load_silero_vad
from trials import SAMPLE_RATE, Suite

from skcompose.audio.mixing import concatenate_segments
from skcompose.features.series import find_runs

# These are round values, set by hand and not tuned.
MIN_RECORDING_COSINE = 0.5
MIN_WINDOW_COSINE = 0.4
MIN_CLUSTER_COSINE = 0.3
WINDOW_SECONDS = 1.5
HOP_SECONDS = 0.75


def cluster_embeddings(embeddings: np.ndarray, min_cosine: float) -> np.ndarray:
    """Return cluster labels from 1, by average linkage down to `min_cosine`."""
    if len(embeddings) < 2:
        return np.ones(len(embeddings), int)
    return fcluster(linkage(embeddings, "average", "cosine"), 1 - min_cosine, "distance")


class Peers:
    """The methods of `field_score.Skcompose`, on Silero, CAM++ and DeepFilterNet3."""

    def __init__(self) -> None:
        self._silero = load_silero_vad(onnx=True)

    def detect_speech(self, X: list[np.ndarray]) -> list[list[tuple[float, float]]]:
        results = [get_speech_timestamps(torch.from_numpy(x), self._silero) for x in X]
        return [[(span["start"] / SAMPLE_RATE, span["end"] / SAMPLE_RATE) for span in spans] for spans in results]

    def _detect_spans(self, waveform: np.ndarray) -> list[tuple[float, float]]:
        """Return the speech segments of `waveform`, or its whole duration if it has none."""
        return self.detect_speech([waveform])[0] or [(0, len(waveform) / SAMPLE_RATE)]

    def separate_speech(self, X: list[np.ndarray]) -> list[tuple[float, np.ndarray]]:
        return [(estimate_snr(x, speech, self._detect_spans(x)), speech) for x in X for speech in [denoise_speech(x)]]

    def compute_centroid(self, waveforms: list[np.ndarray]) -> np.ndarray:
        """Return the normalized mean embedding of the speech in `waveforms`, in clips of about 5 s."""
        waveform = np.concatenate(waveforms)
        speech = concatenate_segments(waveform, self._detect_spans(waveform), SAMPLE_RATE)
        clips = np.array_split(speech, max(len(speech) // (5 * SAMPLE_RATE), 1))
        centroid = np.sum([embed_campplus(clip) for clip in clips], axis=0)
        return centroid / np.linalg.norm(centroid)

    def identify_speakers(self, suite: Suite) -> list[tuple[str, float, str | None]]:
        enrollment = suite.group_enrollment()
        speakers = list(enrollment)
        centroids = np.array([self.compute_centroid(waveforms) for waveforms in enrollment.values()])
        all_cosines = (centroids @ self.compute_centroid([trial.audio]) for trial in suite.trials)
        matches = [(speakers[cosines.argmax()], cosines.max()) for cosines in all_cosines]
        return [(speaker, cosine, speaker if cosine >= MIN_RECORDING_COSINE else None) for speaker, cosine in matches]

    def embed_windows(self, waveform: np.ndarray) -> tuple[list[tuple[float, float]], np.ndarray]:
        """Return the speech as spans of about `HOP_SECONDS`, and the embedding of a window around each."""
        spans = []
        embeddings = []
        for start, end in self.detect_speech([waveform])[0]:
            for span in pairwise(np.linspace(start, end, max(round((end - start) / HOP_SECONDS), 1) + 1)):
                window_start = max((sum(span) - WINDOW_SECONDS) / 2, start)
                window_end = min((sum(span) + WINDOW_SECONDS) / 2, end)
                spans.append(span)
                embeddings.append(
                    embed_campplus(waveform[int(window_start * SAMPLE_RATE) : int(window_end * SAMPLE_RATE)])
                )
        return spans, np.array(embeddings).reshape(len(spans), 192)

    def find_speakers(self, case: Case) -> list[list[Turn]]:
        speakers = list(case.enrollment)
        centroids = np.array([self.compute_centroid([waveform]) for waveform in case.enrollment.values()])
        return [
            [
                (*span, speakers[cosines.argmax()] if cosines.max() >= MIN_WINDOW_COSINE else None)
                for span, cosines in zip(spans, embeddings @ centroids.T, strict=True)
            ]
            for spans, embeddings in (self.embed_windows(recording.audio) for recording in case.recordings)
        ]

    def diarize_recordings(self, X: list[np.ndarray]) -> list[list[Turn]]:
        return [self._diarize_recording(x) for x in X]

    def _diarize_recording(self, waveform: np.ndarray) -> list[Turn]:
        spans, embeddings = self.embed_windows(waveform)
        labels = cluster_embeddings(embeddings, MIN_CLUSTER_COSINE)
        return [(*span, str(label)) for span, label in zip(spans, labels, strict=True)]

    def compare(self, first: list[np.ndarray], second: list[np.ndarray]) -> np.ndarray:
        distinct = {id(waveform): waveform for waveform in (*first, *second)}
        centroids = {key: self.compute_centroid([waveform]) for key, waveform in distinct.items()}
        return np.array([centroids[id(a)] @ centroids[id(b)] for a, b in zip(first, second, strict=True)])


class PyannotePeers(Peers):
    """pyannote's segmentation-3.0, with CAM++ and clustering as in its pipeline. It needs huggingface_hub."""

    MIN_CLUSTER_COSINE = 0.5  # the best of 0.3 to 0.6 on the calls
    CHUNK_SAMPLES = 10 * SAMPLE_RATE  # the model's input length
    CHUNK_HOP_SAMPLES = CHUNK_SAMPLES // 4
    FRAME_HOP_SAMPLES = 270  # of the model's output
    POWERSET = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], bool)

    def __init__(self) -> None:
        import onnxruntime
        from huggingface_hub import hf_hub_download

        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        path = hf_hub_download("onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(path, options)

    def _run_segmentation(self, waveform: np.ndarray) -> tuple[list[tuple[int, np.ndarray]], np.ndarray]:
        """Return each chunk's first frame and local speaker activity (n_frames, 3), and the speaker count per frame."""
        chunks = []
        sums = np.zeros((2, (len(waveform) + self.CHUNK_SAMPLES) // self.FRAME_HOP_SAMPLES + 2))
        for start in range(
            0, max(len(waveform) - self.CHUNK_SAMPLES, 0) + self.CHUNK_HOP_SAMPLES, self.CHUNK_HOP_SAMPLES
        ):
            chunk = np.pad(waveform[start:], (0, self.CHUNK_SAMPLES))[: self.CHUNK_SAMPLES]
            logits = self._session.run(None, {self._session.get_inputs()[0].name: chunk[None, None]})[0][0]
            first_frame, activity = round((start + 360) / self.FRAME_HOP_SAMPLES), self.POWERSET[logits.argmax(axis=1)]
            chunks.append((first_frame, activity))
            sums[:, first_frame : first_frame + len(activity)] += [activity.sum(axis=1), np.ones(len(activity))]
        return chunks, np.rint(sums[0] / np.maximum(sums[1], 1)).astype(int)

    def _mask_to_spans(self, mask: np.ndarray) -> list[tuple[float, float]]:
        return [tuple(np.multiply(run, self.FRAME_HOP_SAMPLES / SAMPLE_RATE)) for run in find_runs(mask)]

    def detect_speech(self, X: list[np.ndarray]) -> list[list[tuple[float, float]]]:
        return [self._mask_to_spans(self._run_segmentation(x)[1] > 0) for x in X]

    def _diarize_recording(self, waveform: np.ndarray) -> list[Turn]:
        chunks, speaker_counts = self._run_segmentation(waveform)
        n_frames = len(speaker_counts)
        frames = np.pad(waveform, (0, n_frames * self.FRAME_HOP_SAMPLES - len(waveform))).reshape(n_frames, -1)
        local_speakers, embeddings, durations = [], [], []
        for first_frame, activity in chunks:
            for is_active in activity.T:
                is_single = is_active & (activity.sum(axis=1) == 1)
                frame_indices = np.flatnonzero(is_single if is_single.sum() >= 30 else is_active)
                if len(frame_indices) >= 12:
                    local_speakers.append((first_frame, is_active))
                    embeddings.append(embed_campplus(frames[first_frame + frame_indices].ravel()))
                    durations.append(is_single.sum() * self.FRAME_HOP_SAMPLES / SAMPLE_RATE)
        if not embeddings:
            return []
        reliable = np.array(embeddings)[np.array(durations) >= min(1.5, max(durations))]
        labels = cluster_embeddings(reliable, self.MIN_CLUSTER_COSINE)
        sizes = np.bincount(labels)
        kept_labels = np.flatnonzero(sizes >= min(2, sizes.max()))
        centroids = np.array([reliable[labels == label].mean(axis=0) for label in kept_labels])
        assignments = (embeddings @ centroids.T / np.linalg.norm(centroids, axis=1)).argmax(axis=1)
        votes = np.zeros((n_frames, len(centroids)))
        for (first_frame, is_active), label in zip(local_speakers, assignments, strict=True):
            votes[first_frame : first_frame + len(is_active), label] += is_active
        is_selected = (np.argsort(np.argsort(-votes, axis=1), axis=1) < speaker_counts[:, None]) & (votes > 0)
        return [(*span, str(label)) for label, mask in enumerate(is_selected.T) for span in self._mask_to_spans(mask)]

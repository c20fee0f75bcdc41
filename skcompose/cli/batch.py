"""Running one task per recording in parallel, with each recording's errors isolated."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import typer
from joblib import effective_n_jobs, parallel_config

from .._parallel import iter_parallel
from .._progress import track_progress
from ..analysis.base import resolve_talker
from ..analysis.result import is_stranger_label
from ..audio import AudioError, Recording
from ..audio.recording import has_stream
from .inputs import resolve_label
from .settings import AnalysisSettings
from .terminal import format_error, print_stderr, set_warning_format

MIN_FILES_PER_PROCESS = 80  # Short files that repay the start of a worker process; see docs/scaling.md.

Task = tuple[Callable[[Any, Recording], Any], Recording]  # A function of (analyzer, recording), and its recording.


class BatchRunner:
    """Runs tasks with one analyzer. Calling it runs one task, and returns that recording's error instead of raising."""

    def __init__(self, settings: AnalysisSettings, n_jobs: int) -> None:
        # A worker process may have another working directory.
        model, embedding = (path and path.resolve() for path in settings.input_paths)
        self._settings = settings._replace(model=model, embedding=str(embedding) if embedding else settings.embedding)
        self._n_jobs = n_jobs
        self.analyzer = settings.build_analyzer(n_jobs)
        self.enrolled_labels = self.analyzer.classes_.tolist() if model else []
        self.separates_channels = self.analyzer._build_config().channels == "separate"

    def resolve_speaker(self, text: str | None) -> Any:
        """Return the label that ``--speaker`` names. Raise an error if no analysis could return it."""
        if text is None:
            return None
        if not self.enrolled_labels and not (self._settings.diarize and is_stranger_label(text)):
            raise typer.BadParameter(f"--speaker {text} needs the --model in which that speaker is enrolled.")
        label = resolve_label(self.enrolled_labels, text) if self.enrolled_labels else text
        resolve_talker(label, self.analyzer._build_config())
        return label

    def __call__(self, task: Task) -> Any:
        function, recording = task
        try:
            return function(self.analyzer, recording)
        except AudioError as error:
            return error
        except MemoryError:
            return recording.error("there is not enough memory to analyze it")
        except OSError:  # An output error, such as a full disk, would recur for every recording.
            raise
        except Exception as error:  # No other error may discard the results of the remaining recordings.
            return recording.error(f"it could not be analyzed ({type(error).__name__}: {error})")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the settings alone, so that each worker process loads the model once."""
        return _get_worker_runner, (self._settings,)

    def run_tasks(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        """Yield the index and result of each successful task, in order, and print the errors of the others."""
        for index, result in enumerate(track_progress(self._iter_results(tasks), "Files", len(tasks))):
            if isinstance(result, AudioError):
                print_stderr(format_error(result))
            else:
                yield index, result

    def _iter_results(self, tasks: Sequence[Task]) -> Iterator[Any]:
        """Use threads, or processes for a large batch: short files spend much of their time holding the GIL."""
        worker_count = effective_n_jobs(self._n_jobs)
        is_small = len(tasks) < MIN_FILES_PER_PROCESS * worker_count
        if worker_count == 1 or is_small or has_stream(recording for _, recording in tasks):
            yield from iter_parallel(self, tasks, self._n_jobs, local=True)
            return
        yield self(tasks[0])  # In this process, so that kernels are compiled once and with a notice.
        with parallel_config(backend="loky"):
            yield from iter_parallel(self, tasks[1:], self._n_jobs)


@lru_cache(maxsize=1)
def _get_worker_runner(settings: AnalysisSettings) -> BatchRunner:
    set_warning_format()
    return BatchRunner(settings, 1)


def check_failure_count(success_count: int, file_count: int) -> None:
    """Exit with status 1 if any recording failed."""
    if success_count < file_count:
        print_stderr(f"{file_count - success_count} of {file_count} recordings failed.")
        raise typer.Exit(1)

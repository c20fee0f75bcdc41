"""Terminal output: results on standard output; progress, warnings and errors on standard error."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from numba.core import event
from rich.console import Console
from rich.progress import Progress

from .._progress import progress_callback
from ..audio import AudioWarning
from ..exports import escape_unprintable


def print_stderr(message: Any) -> None:
    """Print one line to standard error, with control characters escaped."""
    print(escape_unprintable(message), file=sys.stderr, flush=True)


def print_stdout(text: str, *, terminal_encoding: bool = False) -> None:
    """Write `text` in UTF-8, or with `terminal_encoding` in the terminal's, escaping what that cannot encode."""
    encoding = sys.stdout.encoding if terminal_encoding else "utf-8"
    try:
        sys.stdout.buffer.write(text.encode(encoding, "backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        raise OSError(error.errno, error.strerror, "standard output") from error


def print_json(value: Any) -> None:
    print_stdout(json.dumps(value, indent=1) + "\n")


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or plural of `noun`."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"Error: {error.filename}: {error.strerror}."
    return f"Error: {error}"


def set_warning_format() -> None:
    """Print each subsequent warning as one line, without its source location."""
    warnings.simplefilter("default", AudioWarning)
    warnings.showwarning = lambda message, *_: print_stderr(f"Warning: {message}")


def _drop_unwritten_output() -> None:
    """Discard buffered output that cannot be written, or Python would retry on exit and print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Raise the KeyboardInterrupt of a SIGINT or SIGTERM only after the block, which so keeps its state consistent."""
    received = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt


class _CompilationListener(event.Listener):
    """Prints a notice when Numba first compiles a kernel."""

    has_printed = False

    def on_start(self, _event: Any) -> None:
        if not self.has_printed:
            self.has_printed = True
            print_stderr("Compiling kernels for this machine. It takes some seconds, the first time only.")

    def on_end(self, _event: Any) -> None:
        pass


@contextmanager
def report_progress_and_errors() -> Iterator[None]:
    """Show progress bars on a terminal, and turn an input or I/O error into one line and exit status 1.

    A command prints its results in a second such block, so that no progress bar is drawn over them.
    """
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    task_ids = {}

    def update_progress(description: str, completed_count: int, total: int | None) -> None:
        if description not in task_ids:
            task_ids[description] = progress.add_task(description)
        progress.update(task_ids[description], completed=completed_count, total=total, visible=completed_count != total)

    if threading.current_thread() is threading.main_thread():  # SIGTERM then removes temporary files, as SIGINT does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    token = progress_callback.set(update_progress)
    try:
        with progress, event.install_listener("numba:compile", _CompilationListener()), warnings.catch_warnings():
            set_warning_format()
            yield
    except (ValueError, OSError, ImportError) as error:
        _drop_unwritten_output()
        print_stderr(format_error(error))
        raise typer.Exit(1) from error
    except MemoryError as error:
        print_stderr("Error: there is not enough memory.")
        raise typer.Exit(1) from error
    finally:
        progress_callback.reset(token)

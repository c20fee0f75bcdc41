"""The compile options and the disk cache of every Numba kernel in the package.

Numba's own ``cache=True`` is extended for three reasons. It runs a stale kernel after a callee in another file has
changed, it raises on import if neither the installation nor the home directory is writable, and it raises on a
corrupt cache file.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# fastmath lets reductions vectorize, and requires that no kernel encounters an infinity or a NaN.
_COMPILE_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _hash_sources(kernel_directory: Path) -> str:
    """Hash the compile options, the package's version and every module in `kernel_directory`."""
    digest = hashlib.sha256()
    for path in [Path(__file__), Path(__file__).with_name("__init__.py"), *sorted(kernel_directory.glob("*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _TemporaryLocator(caching.UserWideCacheLocator):
    """A cache in the temporary directory, for a read-only installation without a writable home directory."""

    def get_cache_path(self) -> str:
        return os.path.join(self._get_root(), self.get_suitable_cache_subpath(self._py_file))

    def _get_root(self) -> Path:
        return Path(tempfile.gettempdir(), f"skcompose-{os.getuid() if os.name == 'posix' else 'kernels'}")

    def ensure_cache_path(self) -> None:
        root = self._get_root()
        root.mkdir(mode=0o700, exist_ok=True)
        status = root.lstat()
        if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o077):
            raise PermissionError(f"The cache {root} holds executable code, so it must be private to this user.")
        super().ensure_cache_path()


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = [*caching.CompileResultCacheImpl._locator_classes, _TemporaryLocator]


class _KernelCache(caching.FunctionCache):
    """A cache that is keyed by `_hash_sources`, and treats any failure as a cache miss."""

    _impl_class = _CacheImpl

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        source_hash = _hash_sources(Path(function.__code__.co_filename).parent)
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, self._impl.filename_base, source_hash)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A corrupt pickle can raise any exception.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


def compile_kernel(function: Function) -> Function:
    """Compile `function` on first use, and cache it on disk if any cache directory is writable."""
    dispatcher = numba.njit(**_COMPILE_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # No directory is writable, or the source is not readable.
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def register_helper(function: Function) -> Function:
    """Make `function` callable from kernels. Outside a kernel it runs as plain Python."""
    return cast(Function, register_jitable(function))

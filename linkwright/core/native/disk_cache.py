"""Compiled code on disk, so that another process need not compile it again.

A file appears whole or not at all, and begins with a checksum of its key and its code. A file that fails the check is
treated as missing. The cache only saves time, so a folder that cannot be read or written is no error.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from linkwright.core import limits
from linkwright.core.errors import InputError
from linkwright.core.files import write_atomically

_SUFFIX = ".linkwright-code"


def cache_folder() -> Path:
    """Return the folder that LINKWRIGHT_CACHE names, or else Linkwright's in the user's cache."""
    return Path(os.environ.get("LINKWRIGHT_CACHE") or user_cache_path("linkwright", appauthor=False))


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read_code(key: str) -> bytes | None:
    """Return the code that was stored under a key, or None if it is missing or damaged."""
    path = cache_folder() / f"{key}{_SUFFIX}"
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, code = content[:32], content[32:]
    if checksum != _checksum(key, code):
        return None
    with suppress(OSError):
        os.utime(path)  # so that what is in use is removed last
    return code


def write_code(key: str, code: bytes) -> None:
    """Store code under a key. If the cache is then past its size, remove what was used longest ago."""
    folder = cache_folder()
    with suppress(OSError, InputError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_atomically(folder / f"{key}{_SUFFIX}") as stream:
            stream.write(_checksum(key, code) + code)
        files = [(path.stat(), path) for path in folder.glob(f"*{_SUFFIX}")]
        total = 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            total += status.st_size
            if total > limits.CACHED_CODE_BYTES:
                path.unlink(missing_ok=True)

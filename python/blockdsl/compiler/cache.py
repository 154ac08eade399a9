"""The disk cache: one JSON file for each key, behind a checksum.

An entry appears by a rename, so processes need no locks. One that is damaged counts as absent, and
a directory that cannot be written only costs a compilation in the next process.
"""

import contextlib
import functools
import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any


@functools.cache
def _compiler_build() -> str:
    """Changes whenever the compiler's Python source or its library does."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for source in (*sorted(package.glob("compiler/*.py")), package / "artifact.py"):
        digest.update(source.read_bytes())
    library = (package / "_mlir" / "_mlir_libs" / "libBlockDSL.so").stat()
    digest.update(f"{library.st_size} {library.st_mtime_ns}".encode())
    return digest.hexdigest()


def make_key(*parts: object) -> str:
    """The key of whatever depends only on this compiler and on the `repr` of `parts`."""
    return hashlib.sha256(ascii((_compiler_build(), *parts)).encode()).hexdigest()


def directory() -> Path:
    if chosen := os.environ.get("BLOCKDSL_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "blockdsl")


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).hexdigest().encode()


def load(key: str) -> Any:
    """What was stored under `key`, or None."""
    try:
        checksum, _, payload = (directory() / key).read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(payload) if checksum == _checksum(key, payload) else None


def store(key: str, value: object) -> None:
    payload = json.dumps(value).encode()
    draft = directory() / f"{key}.{uuid.uuid4().hex}.tmp"
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_checksum(key, payload) + b"\n" + payload)
        draft.replace(draft.with_name(key))
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()

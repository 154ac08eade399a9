"""The disk cache: one JSON file for each key, behind a checksum.

An entry appears by a rename, so processes need no locks. One that is damaged counts as absent, and
a directory that cannot be written only costs a compilation in the next process.

An entry's time of modification is that of its last use. To measure the folder takes a while, so a
store does that only by chance, and then drops the oldest entries until there is room to spare.
"""

import contextlib
import functools
import hashlib
import json
import os
import re
import uuid
from pathlib import Path
from typing import Any, NamedTuple

_DEFAULT_LIMIT_MIB = 2048
# While the spare room fills, the folder is measured about this often. So it passes its limit less
# than once in 100,000 times.
_SPARE_SHARE, _CHECKS_WHILE_SPARE_FILLS = 0.1, 12
# Others' files may lie in the same folder. A draft outlives a process that is killed.
_OWN_NAME = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{32}\.tmp)?")


class Entry(NamedTuple):
    last_used: int
    size: int
    path: str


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


def limit() -> int:
    """In bytes."""
    text = os.environ.get("BLOCKDSL_CACHE_MIB") or str(_DEFAULT_LIMIT_MIB)
    if not text.isdecimal():
        raise ValueError(f"BLOCKDSL_CACHE_MIB is {text!r}; it must be a whole number, or unset")
    return int(text) * 2**20


def entries() -> list[Entry]:
    """From the one that was used longest ago."""
    found = []
    with contextlib.suppress(OSError), os.scandir(directory()) as files:
        for file in files:
            with contextlib.suppress(OSError):  # Another process has just dropped it.
                if _OWN_NAME.fullmatch(file.name):
                    found.append(Entry(file.stat().st_mtime_ns, file.stat().st_size, file.path))
    return sorted(found)


def _trim(most_bytes: float) -> None:
    kept = 0
    for entry in reversed(entries()):
        kept += entry.size
        if kept > most_bytes:
            with contextlib.suppress(OSError):
                os.unlink(entry.path)


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).hexdigest().encode()


def load(key: str) -> Any:
    """What was stored under `key`, or None."""
    try:
        checksum, _, payload = (directory() / key).read_bytes().partition(b"\n")
    except OSError:
        return None
    if checksum != _checksum(key, payload):
        return None
    with contextlib.suppress(OSError):
        os.utime(directory() / key)
    return json.loads(payload)


def store(key: str, value: object) -> None:
    payload, most_bytes = json.dumps(value).encode(), limit()
    checksum = _checksum(key, payload)
    content = checksum + b"\n" + payload
    draft = directory() / f"{key}.{uuid.uuid4().hex}.tmp"
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(draft.with_name(key))
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
    spare, chance = most_bytes * _SPARE_SHARE, int(checksum, 16) / 2**256
    if chance * spare <= len(content) * _CHECKS_WHILE_SPARE_FILLS:
        _trim(most_bytes - spare)

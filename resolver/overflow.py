"""An unnamed temporary file, for bytes that do not fit in memory and have no other place on disk."""

import threading
import weakref


class Overflow:
    """Safe to share between threads. The system frees the file when this object goes, or the process does."""

    def __init__(self) -> None:
        import tempfile

        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._turn = threading.Lock()
        self._size = 0
        weakref.finalize(self, self._file.close)

    def append(self, data: bytes) -> int:
        """Return the offset at which `read` finds the bytes."""
        with self._turn:
            offset = self._file.seek(self._size)
            self._file.write(data)
            self._file.flush()
            self._size += len(data)
        return offset

    def read(self, offset: int, size: int) -> bytes:
        with self._turn:
            self._file.seek(offset)
            return self._file.read(size)


_IN_USE: weakref.WeakSet[Overflow] = weakref.WeakSet()
_OPENING = threading.Lock()


def shared_overflow() -> Overflow:
    """One file serves all that need it at a time, since a process may open only so many."""
    with _OPENING:
        _IN_USE.add(overflow := next(iter(_IN_USE), None) or Overflow())
        return overflow

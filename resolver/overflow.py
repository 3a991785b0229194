"""An unnamed temporary file, for bytes that do not fit in memory and have no other place on disk."""

import threading
import weakref


class Overflow:
    """A temporary file that threads can share. The system frees it when this object or the process ends."""

    def __init__(self) -> None:
        import tempfile

        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._turn = threading.Lock()
        self._size = 0
        weakref.finalize(self, self._file.close)

    def append(self, data: bytes) -> int:
        """Append the bytes, and return the offset at which `read` finds them."""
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
    """Return the one overflow file that all its users share, since a process may open only so many."""
    with _OPENING:
        _IN_USE.add(overflow := next(iter(_IN_USE), None) or Overflow())
        return overflow

"""A stream of bytes, cut into files of a limited size."""

import hashlib
import io
from pathlib import Path
from typing import Any, BinaryIO


class Parts(io.RawIOBase):
    """It cannot seek, so that an archive's bytes are the same however they are cut."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.digest = hashlib.sha256()
        self._folder, self._limit = folder, limit
        self._drafts: list[Path] = []
        self._file: BinaryIO | None = None
        self._written = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        whole = rest = memoryview(data)
        self.digest.update(whole)
        while rest:
            room = self._limit - self._written % self._limit
            if self._file is None or room == self._limit:
                self._close_part()
                self._drafts.append(self._folder / f".part{len(self._drafts)}")
                self._file = self._drafts[-1].open("xb")
            self._written += self._file.write(rest[:room])
            rest = rest[room:]
        return len(whole)

    def close(self) -> None:
        super().close()
        self._close_part()

    def name_as(self, name: str) -> tuple[str, ...]:
        """A single part takes the name. Several get numbers of one width, so that a shell lists them in order."""
        count = len(self._drafts)
        width = max(3, len(str(count)))
        names = (name,) if count == 1 else tuple(f"{name}.{index + 1:0{width}}" for index in range(count))
        for draft, final in zip(self._drafts, names, strict=True):
            draft.replace(self._folder / final)
        return names

    def _close_part(self) -> None:
        if self._file:
            self._file.close()

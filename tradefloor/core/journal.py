"""Append-only JSON Lines in which each row is chained to the one before by a hash.

The hash covers a row's canonical content and not its bytes, so line endings may be converted.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import orjson

from tradefloor.core.canonical import JsonObject, canonical, check_format
from tradefloor.core.errors import TranscriptError

LEDGER_FORMAT, LEDGER_VERSION = "tradefloor.ledger", 2
MAX_ROW_BYTES = 64_000_000
_BUFFER_BYTES = 65_536
_HASH_BYTES = len(b'{"hash":"",') + 64
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def _link(head: str, content: bytes) -> str:
    return hashlib.sha256(head.encode() + content).hexdigest()


class Journal:
    """A chained file, which is first read to its end and then appended to.

    With no path, rows are hashed and not kept. The file is open only while it is written, so any
    number of episodes may wait at once. If `is_buffered`, rows are written in bulk and by `close`.
    """

    def __init__(
        self, path: Path | None, format_name: str, version: int, *, is_buffered: bool = False
    ) -> None:
        self.path = path
        self.head = ""
        self.rows = 0
        self.line = 0  # the number of the last line read
        self._format, self._version = format_name, version
        self._size = 0  # bytes of whole rows
        self._needs_newline = False
        self._is_trimmed = False  # whether the file is known to end with a whole row
        self._buffer = bytearray() if is_buffered else None

    def read(self) -> Iterator[JsonObject]:
        """Each row not yet read, checked against the chain. A torn last line is left out."""
        if self.path is None:
            return
        if self.path.exists() and not self.path.is_file():  # a pipe or a device would never end
            raise TranscriptError(f"{self.path} is not a file; check the path")
        try:
            with self.path.open("rb") as file:
                file.seek(self._size)
                while line := file.readline(MAX_ROW_BYTES):
                    self.line += 1
                    row = self._checked(line) if line.strip() else {}
                    if row is None:
                        return
                    self._size += len(line)
                    self._needs_newline = not line.endswith(b"\n")
                    if row:
                        yield row
        except OSError as error:
            raise TranscriptError(
                f"cannot read {self.path}: {error.strerror}; check the path"
            ) from None

    def _checked(self, line: bytes) -> JsonObject | None:
        try:
            row = orjson.loads(line.removeprefix(_BYTE_ORDER_MARK))
        except orjson.JSONDecodeError:
            is_torn = not line.endswith(b"\n") and len(line) < MAX_ROW_BYTES
            if is_torn and b'{"hash":"'.startswith(line[:9].rstrip(b"\0")):
                return None
            if self.rows == 0:  # it may be another file altogether, which is not to be cut
                raise TranscriptError(
                    f"{self.path} is not a {self._format} file: line {self.line} is not JSON; "
                    "check the path"
                ) from None
            raise self.damage("is not JSON") from None
        if self.rows == 0:
            check_format(row, self._format, self._version, self.path)
        try:
            stored = row.pop("hash")
            # A line as we wrote it is canonical already.
            is_linked = stored == _link(self.head, b"{" + line[_HASH_BYTES:-1])
            is_linked = is_linked or stored == _link(self.head, canonical(row))
        except (AttributeError, KeyError, TypeError):
            is_linked = False
        if not is_linked:
            raise self.damage("was edited, or a row before it was moved or removed")
        self.head, self.rows = stored, self.rows + 1
        return cast(JsonObject, row)

    def damage(self, problem: str) -> TranscriptError:
        """The error for a problem with the line last read."""
        return TranscriptError(
            f"{self.path}, line {self.line} {problem}; restore the file from a copy, "
            "or delete that line and all after it and record again"
        )

    def start(self, header: JsonObject) -> JsonObject:
        """Write the first row, which names the format and its version."""
        row = {"type": "header", "format": self._format, "version": self._version} | header
        self.append(row)
        return row

    def append(self, *rows: JsonObject) -> None:
        """Hand rows to the operating system in one write, so that they outlive this process."""
        head, lines = self.head, [b"\n" * self._needs_newline]
        for content in map(canonical, rows):
            head = _link(head, content)
            lines.append(b'{"hash":"%s",%s\n' % (head.encode(), content[1:]))
            if len(lines[-1]) >= MAX_ROW_BYTES:
                raise TranscriptError(
                    f"a row of {self.path} would be over {MAX_ROW_BYTES:,} bytes; "
                    "fetch less at once"
                )
        if self._buffer is None:
            self._write(b"".join(lines), head, self.rows + len(rows))
        else:
            self._buffer += b"".join(lines)
            self.head, self.rows, self._needs_newline = head, self.rows + len(rows), False
            if len(self._buffer) > _BUFFER_BYTES:
                self.close()

    def close(self) -> None:
        if self._buffer:
            content, self._buffer = bytes(self._buffer), bytearray()
            self._write(content, self.head, self.rows)
        self._is_trimmed = False

    def _write(self, content: bytes, head: str, rows: int) -> None:
        # After a failure, or Ctrl-C, the next write must first drop what this one left.
        was_trimmed, self._is_trimmed = self._is_trimmed, False
        try:
            if self.path is not None:
                if not was_trimmed:
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("ab", buffering=0) as file:
                    if not was_trimmed:
                        file.truncate(self._size)
                    written = 0
                    while written < len(content):
                        written += os.write(file.fileno(), content[written:])
        except OSError as error:
            raise TranscriptError(
                f"cannot write {self.path}: {error.strerror}. Every earlier row is kept; "
                "mend that and run again to continue"
            ) from None
        end = head, rows, self._size + len(content), False, True
        self.head, self.rows, self._size, self._needs_newline, self._is_trimmed = end


def ledger_journal(path: Path | None, *, is_buffered: bool = False) -> Journal:
    """A ledger's file. It is not in `trading`, so that reading one does not load the engine."""
    return Journal(path, LEDGER_FORMAT, LEDGER_VERSION, is_buffered=is_buffered)

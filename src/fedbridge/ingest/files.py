"""An open input file, with size-checked access to its bytes and text."""

import codecs
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import IO

from fedbridge.ingest import limits
from fedbridge.ingest.options import ImportOptions

GZIP_SIGNATURE = b"\x1f\x8b"
ZIP_SIGNATURE = b"PK\x03\x04"

_HEAD_BYTES = 4096
# UTF-32 precedes UTF-16, because its little-endian mark starts with UTF-16's.
_CODECS_BY_BYTE_ORDER_MARK = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _ignore_extracted_text(character_count: int) -> None:
    """Do nothing, because a reader outside a worker process has no time limit to extend."""


@dataclass(frozen=True)
class InputFile:
    """A file on disk, an archive member or an attachment.

    Attributes:
        name: The name that diagnostics show.
        origin: A key that is unique to this file and stable across imports. Record ids derive from it.
        stream: The seekable content.
        options: The options of the import that the file belongs to.
        packed_size: The number of bytes that the file occupies in its outermost archive, if it is in one.
        on_text_extracted: A reader that works long before it yields calls this with each number of characters that
            it has extracted, which extends its time limit.
    """

    name: str
    origin: str
    stream: IO[bytes]
    options: ImportOptions
    packed_size: int | None = None
    on_text_extracted: Callable[[int], None] = _ignore_extracted_text

    @property
    def path(self) -> PurePosixPath:
        """The name as a path, without a ".gz" suffix."""
        return PurePosixPath(self.name.removesuffix(".gz"))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def size(self) -> int:
        """The size in bytes."""
        return self.stream.seek(0, io.SEEK_END)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, for format detection."""
        return self.rewind_stream().read(_HEAD_BYTES)

    @property
    def declared_encoding(self) -> str | None:
        """The codec that the file's byte order mark declares, if it has one."""
        return next((codec for mark, codec in _CODECS_BY_BYTE_ORDER_MARK.items() if self.head.startswith(mark)), None)

    @property
    def encoding(self) -> str:
        """The codec of the file's text: the declared one, or else the import's."""
        return self.declared_encoding or self.options.encoding

    def rewind_stream(self) -> IO[bytes]:
        """Return the stream at offset 0."""
        self.stream.seek(0)
        return self.stream

    def get_bounded_stream(self) -> IO[bytes]:
        """Return the rewound stream for a parser that loads all of it, or raise `ParseError` if it is too large."""
        limits.check_size(self.size, limits.MAX_IN_MEMORY_BYTES)
        return self.rewind_stream()

    def read_text(self, max_bytes: int = limits.MAX_IN_MEMORY_BYTES) -> str:
        """Return the decoded content, or raise `ParseError` if it is larger than `max_bytes`."""
        limits.check_size(self.size, max_bytes)
        return self.rewind_stream().read().decode(self.encoding)

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Open a decoded view of the stream at offset 0."""
        encoding = self.encoding  # Reading the byte order mark moves the stream, so it precedes the rewind.
        text_stream = io.TextIOWrapper(self.rewind_stream(), encoding)
        try:
            yield text_stream
        finally:
            if not text_stream.closed:
                text_stream.detach()  # Otherwise the wrapper closes `stream`, which may be read again.

    def iter_lines(self) -> Iterator[str]:
        """Yield the decoded lines, and raise `ParseError` at a line that is too long to hold in memory."""
        with self.open_text() as text_stream:
            while line := text_stream.readline(limits.MAX_IN_MEMORY_BYTES + 1):
                limits.check_size(len(line), limits.MAX_IN_MEMORY_BYTES, "a line")
                yield line

    def list_office_parts(self) -> list[str]:
        """Return the member names of a Word file or a workbook, which is a zip archive, after checking its limits."""
        with zipfile.ZipFile(self.get_bounded_stream()) as package:
            unpacked_size = sum(part.file_size for part in package.infolist())
            limits.check_unpacked_size(unpacked_size, self.size, limits.MAX_UNPACKED_IN_MEMORY_BYTES)
            element_count = 0
            for block in _iter_xml_blocks(package):
                element_count += block.count(b"<") - block.count(b"</")
                limits.check_element_count(element_count, self.size)
            return package.namelist()


def _iter_xml_blocks(package: zipfile.ZipFile) -> Iterator[bytes]:
    for part in package.infolist():
        if part.filename.lower().endswith((".xml", ".rels")):
            with package.open(part) as stream:
                yield from iter(partial(stream.read, limits.MB), b"")

"""Iterate over the files under a path, through directories and archives.

An archive member's name is never used as a filesystem path.
"""

import gzip
import hashlib
import lzma
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fedbridge.ingest import limits
from fedbridge.ingest.files import GZIP_SIGNATURE, ZIP_SIGNATURE, InputFile
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseError

_SYSTEM_FILE = re.compile(r"\..*|__MACOSX|~\$.*|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_METADATA_FILE = re.compile(
    r"((DATA_)?LICEN[CS]E|README|COPYING)(\.(txt|md|rst))?|manifest\.json|log\.ndjson", re.IGNORECASE
)
_OFFICE_SUFFIXES = (".docx", ".xlsx", ".xlsm", ".pptx", ".odt", ".ods", ".epub")
_ARCHIVE_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeDecodeError)
_ZIP_ENCRYPTED_FLAG = 1


class FileWalker:
    """Yields the data files under a path, and tracks progress through them.

    Args:
        options: The options to attach to each file.
        on_diagnostic: Called with the name of each file that is skipped or unreadable, and the diagnostic.
    """

    def __init__(self, options: ImportOptions, on_diagnostic: Callable[[str, ParseDiagnostic], None]) -> None:
        self._options = options
        self._on_diagnostic = on_diagnostic
        self.total_bytes = 0
        """The on-disk size of all the files."""
        self._completed_bytes = 0
        self._current_stream: IO[bytes] | None = None
        self._unpacked_bytes = 0  # From the current on-disk file.

    @property
    def processed_bytes(self) -> int:
        """The part of `total_bytes` that has been read."""
        return self._completed_bytes + (self._current_stream.tell() if self._current_stream else 0)

    def iter_files(self, root: Path) -> Iterator[InputFile]:
        """Yield the files under `root` in natural order of their names. Each is open until the next is requested."""
        sized_paths = list(self._iter_paths(root, set()))
        self.total_bytes = sum(size for _, size in sized_paths)
        for path, size in sized_paths:
            with self._report_errors(str(path)):
                limits.check_size(size, limits.MAX_FILE_BYTES)
                with path.open("rb") as stream:
                    yield from self._iter_stream_files(root, path, stream)
            self._completed_bytes += size
            self._current_stream = None

    def _iter_paths(self, path: Path, visited_directories: set[Path]) -> Iterator[tuple[Path, int]]:
        """Yield each on-disk file and its size. Only the root may be a pipe or a device."""
        with self._report_errors(str(path)):
            if not path.is_dir():
                size = path.stat().st_size
                if visited_directories and not path.is_file():
                    raise ParseError("the path is a pipe or a device, not a regular file")
                yield path, size
            elif path.resolve() not in visited_directories:
                visited_directories.add(path.resolve())
                for child in sorted(path.iterdir(), key=lambda child: _make_natural_sort_key(child.name)):
                    if self._accept_name(str(child), child.name):
                        yield from self._iter_paths(child, visited_directories)

    def _iter_stream_files(self, root: Path, path: Path, stream: IO[bytes]) -> Iterator[InputFile]:
        """Assign an origin to the file at `path`, and yield it or, for an archive, its members."""
        source = self._options.source
        self._unpacked_bytes = 0
        if not stream.seekable() or path.parts[:2] == ("/", "dev"):
            # All piped input has the same path, so its origin is the digest of its content.
            with self._copy_to_temporary_file(stream, sys.maxsize) as copy:
                origin = source or hashlib.file_digest(copy, "sha256").hexdigest()
                file = InputFile(str(path), origin, copy, self._options)
                yield from self._unpack_file(file, origin, file.size)
            return
        self._current_stream = stream
        relative_path = path.name if path == root else path.relative_to(root).as_posix()
        origin = f"{source}/{relative_path}" if source else str(path.parent.resolve() / path.name)
        file = InputFile(str(path), origin, stream, self._options)
        yield from self._unpack_file(file, source if source and path == root else origin, file.size)

    def _unpack_file(
        self, file: InputFile, origin_prefix: str, packed_size: int, depth: int = 0
    ) -> Iterator[InputFile]:
        """Yield `file`, or the files inside it if it is an archive.

        Args:
            file: The file to unpack.
            origin_prefix: The prefix of each member's origin.
            packed_size: The size of the outermost archive, which bounds the unpacked size.
            depth: The number of archives that enclose `file`.
        """
        is_gzip = file.head.startswith(GZIP_SIGNATURE)
        if not is_gzip and not _is_zip_archive(file):
            yield file
        elif depth == limits.MAX_ARCHIVE_DEPTH:
            raise ParseError(f"archives are nested deeper than the limit of {depth}; unpack the archive")
        elif is_gzip:
            decompressed = gzip.GzipFile(fileobj=file.rewind_stream(), mode="rb")
            with self._copy_to_temporary_file(decompressed, packed_size) as copy:
                content = replace(file, stream=copy, packed_size=file.packed_size or file.size)
                yield from self._unpack_file(content, origin_prefix, packed_size, depth + 1)
        else:
            yield from self._unpack_zip(file, origin_prefix, packed_size, depth)

    def _unpack_zip(self, file: InputFile, origin_prefix: str, packed_size: int, depth: int) -> Iterator[InputFile]:
        with zipfile.ZipFile(file.rewind_stream()) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            limits.check_unpacked_size(self._unpacked_bytes + sum(member.file_size for member in members), packed_size)
            for member in sorted(members, key=lambda member: _make_natural_sort_key(member.filename)):
                name, origin = f"{file.name}/{member.filename}", f"{origin_prefix}/{member.filename}"
                if not self._accept_name(name, *PurePosixPath(member.filename).parts):
                    continue
                with (
                    self._report_errors(name),
                    self._copy_to_temporary_file(_open_member(archive, member), packed_size) as copy,
                ):
                    member_packed_size = min(member.compress_size, file.packed_size or file.size)
                    member_file = InputFile(name, origin, copy, self._options, member_packed_size)
                    yield from self._unpack_file(member_file, origin, packed_size, depth + 1)

    @contextmanager
    def _copy_to_temporary_file(self, source: AbstractContextManager[Any], packed_size: int) -> Iterator[Any]:
        """Copy `source` to an unnamed file that is deleted on close, because parsers need a seekable stream."""
        with source as stream, tempfile.TemporaryFile() as copy:
            for block in iter(partial(stream.read, limits.MB), b""):
                self._unpacked_bytes += copy.write(block)
                limits.check_unpacked_size(self._unpacked_bytes, packed_size)
            copy.seek(0)
            yield copy

    def _accept_name(self, name: str, *path_parts: str) -> bool:
        """Return whether `path_parts` name a data file. If they don't, report `name` as ignored."""
        if any(_SYSTEM_FILE.fullmatch(part) for part in path_parts if part != ".."):
            cause = "a hidden or system file"
        elif path_parts and _METADATA_FILE.fullmatch(path_parts[-1]):
            cause = "a licence, a readme, or an export's manifest or log"
        else:
            return True
        self._on_diagnostic(name, ParseDiagnostic(cause, level="ignored"))
        return False

    @contextmanager
    def _report_errors(self, name: str) -> Iterator[None]:
        """Convert an error in reading the file `name` to a diagnostic, so that the walk continues."""
        try:
            yield
        except ParseError as error:
            self._on_diagnostic(name, ParseDiagnostic(str(error)))
        except _ARCHIVE_ERRORS:
            self._on_diagnostic(name, ParseDiagnostic("the archive is corrupt or truncated; copy or export it again"))
        except OSError as error:
            self._on_diagnostic(name, ParseDiagnostic(f"can't read it: {error.strerror or 'the file is corrupt'}"))


def _is_zip_archive(file: InputFile) -> bool:
    """Return whether `file` is a zip archive other than an office document."""
    if file.suffix in _OFFICE_SUFFIXES or not (file.head.startswith(ZIP_SIGNATURE) or file.suffix == ".zip"):
        return False
    with zipfile.ZipFile(file.rewind_stream()) as archive:
        return "[Content_Types].xml" not in archive.namelist()


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise ParseError("the file is encrypted; unpack the archive with its password")
    try:
        return archive.open(member)
    except NotImplementedError:
        raise ParseError("the compression method isn't supported; unpack the archive") from None


def _make_natural_sort_key(name: str) -> tuple[str, str]:
    """Return a key that sorts "night-9" before "night-10". Order matters, because a later file amends earlier ones."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name), name

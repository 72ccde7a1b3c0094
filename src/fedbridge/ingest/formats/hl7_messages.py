"""Split a file into HL7 v2 messages, decode each by its character set, and join continuations (ADD and DSC)."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseError

_BATCH_SEGMENTS = (b"FHS", b"BHS", b"BTS", b"FTS")
_FREE_TEXT_FIELDS = {"OBX": 5, "NTE": 3, "ADD": 1}
_CONTENT_SEGMENTS = ("OBX", "NTE", "ADD")
_MULTIBYTE_CODECS = {
    "GB 18030-2000": "gb18030",
    "KS X 1001": "euc_kr",
    "BIG-5": "big5",
    "ISO IR87": "iso2022_jp_2",
    "ISO IR159": "iso2022_jp_2",
}
# These leave the choice to the import's encoding, which is a superset of ASCII.
_UNSPECIFIC_CHARACTER_SETS = ("", "ASCII", "US-ASCII", "ISO IR6", "UNICODE")
_INCOMPLETE_CAUSE = (
    "the message is one part of a continued message (DSC and MSH-14), and another part is missing; "
    "concatenate all of its parts into one file"
)


@dataclass(frozen=True)
class Hl7Message:
    """The decoded segment `lines` of a message. `encoding` applies to its escapes and its embedded text."""

    lines: list[str]
    encoding: str
    location: str

    def get_field(self, segment_name: str, field: int) -> str:
        """Return the raw `field` of the first segment called `segment_name`, or ""."""
        line = next((line for line in self.lines if line.startswith(segment_name)), "")
        return _get_field(line, field)

    def has_segment(self, segment_name: str) -> bool:
        """Return whether any segment is called `segment_name`."""
        return any(line.startswith(segment_name) for line in self.lines)


type _ContinuationKey = tuple[str, str, str]
"""The sending application, the sending facility and the continuation pointer."""


def iter_messages(file: InputFile) -> Iterator[Hl7Message | ParseDiagnostic]:
    """Yield each complete message in `file`, and a diagnostic for each undecodable or incomplete one."""
    assembler = _MessageAssembler()
    is_transcoded = bool(file.declared_encoding) or file.encoding.startswith(("utf-16", "utf-32"))
    for number, raw_lines in enumerate(_split_messages(_iter_raw_lines(file, is_transcoded)), start=1):
        location = f"message {number}"
        try:
            declared_encoding = _find_declared_encoding(raw_lines[0])
            encoding = declared_encoding or ("utf-8" if is_transcoded else file.encoding)
            lines = _decode_lines(raw_lines, "utf-8" if is_transcoded else encoding, bool(declared_encoding))
            yield from assembler.add_message(Hl7Message(_join_wrapped_text(lines), encoding, location))
        except ParseError as error:
            yield ParseDiagnostic(str(error), location)
    yield from assembler.iter_incomplete()


def _get_field(line: str, field: int) -> str:
    values = line.split(line[3]) if len(line) > 3 else []
    index = field - 1 if line.startswith("MSH") else field  # MSH-1 is the separator itself.
    return values[index].strip() if index < len(values) else ""


def _iter_raw_lines(file: InputFile, is_transcoded: bool) -> Iterator[bytes]:
    """Yield the lines of `file` as bytes, which are UTF-8 if `is_transcoded`, and otherwise unchanged."""
    if is_transcoded:
        return (line.encode() for line in file.iter_lines())
    latin1_file = replace(file, options=replace(file.options, encoding="latin-1"))
    return (line.encode("latin-1") for line in latin1_file.iter_lines())


def _split_messages(raw_lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    lines: list[bytes] = []
    for raw_line in raw_lines:
        # A network capture keeps its MLLP framing, and concatenated files keep their byte order marks.
        line = raw_line.strip(b"\n\v\x1c").removeprefix("\ufeff".encode())
        if not line.strip() or line.startswith(_BATCH_SEGMENTS):
            continue
        if lines and re.match(rb"\s*MSH\W", line):
            yield lines
            lines = []
        lines.append(line if lines else line.lstrip())
    if lines:
        yield lines


def _find_declared_encoding(raw_header: bytes) -> str:
    """Return the codec that MSH-18 declares, or "". Its later repetitions extend the first, so the last applies."""
    header = raw_header.decode("latin-1")
    name = _get_field(header, 18).rpartition(header[5:6] or "~")[2].upper()
    if name in _UNSPECIFIC_CHARACTER_SETS:
        return ""
    if re.search("UTF-?(?:8|16|32)", name):  # A header that was split as bytes is not in UTF-16 or UTF-32.
        return "utf-8"
    if part := re.search(r"8859[/_-](\d+)$", name):
        return "cp1252" if part[1] == "1" else f"iso8859-{part[1]}"  # Senders label this superset as 8859/1.
    return _MULTIBYTE_CODECS.get(name, name)


def _decode_lines(raw_lines: list[bytes], encoding: str, is_declared: bool) -> list[str]:
    content = b"\n".join(raw_lines)
    try:
        text = content.decode(encoding)
    except LookupError:
        if not content.isascii():
            raise ParseError("MSH-18 names an unknown character set; use one such as UNICODE UTF-8 or 8859/1") from None
        text = content.decode("ascii")
    except UnicodeError:
        fix = "correct MSH-18" if is_declared else "name its encoding in MSH-18, or as in --encoding cp1252"
        raise ParseError(f"not {encoding.removesuffix('-sig').upper()} text; {fix}") from None
    is_single_byte = len(text) == len(content) and not content.isascii()
    if is_declared and is_single_byte and content.decode(errors="ignore").encode() == content:
        raise ParseError("the message is UTF-8, but MSH-18 declares another character set; set it to UNICODE UTF-8")
    return text.split("\n")


def _join_wrapped_text(lines: list[str]) -> list[str]:
    """Return one line per segment, given `lines` in which free text may have unescaped line breaks."""
    segments = lines[:1]
    separator = lines[0][3:4]
    for line in lines[1:]:
        if re.match(rf"\s*[A-Z][A-Z0-9]{{2}}(?:{re.escape(separator)}|$)", line):
            segments.append(line.lstrip())
        elif segments[-1].count(separator) == _FREE_TEXT_FIELDS.get(segments[-1][:3]):
            segments[-1] += f"\n{line}"
        else:
            raise ParseError("a line is not a segment, as when an editor wraps long lines")
    return segments


class _MessageAssembler:
    """Joins a message that ends in DSC with the one whose MSH-14 has the same pointer, in either order."""

    def __init__(self) -> None:
        self._unfinished: dict[_ContinuationKey, Hl7Message] = {}
        self._early_continuations: dict[_ContinuationKey, Hl7Message] = {}
        self._abandoned_locations: list[str] = []

    def add_message(self, message: Hl7Message) -> Iterator[Hl7Message]:
        """Yield the complete message, if `message` is one or completes one."""
        key = _get_continuation_key(message, message.get_field("MSH", 14))
        *_, pointer = key
        if key in self._unfinished and (pointer or _is_continuation(message)):
            message = _join_messages(self._unfinished.pop(key), message)
        elif _is_continuation(message) and (pointer or self._unfinished or _has_leading_addendum(message)):
            self._store_part(self._early_continuations, key, message)
            return
        # With the style "I", the message is complete, and DSC only offers further results of a query.
        while message.has_segment("DSC") and message.get_field("DSC", 2) != "I":
            key = _get_continuation_key(message, message.get_field("DSC", 1))
            if key not in self._early_continuations:
                self._store_part(self._unfinished, key, message)
                return
            message = _join_messages(message, self._early_continuations.pop(key))
        yield replace(message, lines=_join_addenda(message.lines))

    def iter_incomplete(self) -> Iterator[ParseDiagnostic]:
        """Yield a diagnostic for each part that isn't in a complete message. Call this after the last message."""
        buffered_messages = [*self._unfinished.values(), *self._early_continuations.values()]
        for location in [*self._abandoned_locations, *(message.location for message in buffered_messages)]:
            yield ParseDiagnostic(_INCOMPLETE_CAUSE, location)

    def _store_part(
        self, buffer: dict[_ContinuationKey, Hl7Message], key: _ContinuationKey, message: Hl7Message
    ) -> None:
        if key in buffer:
            self._abandoned_locations.append(buffer[key].location)
        buffer[key] = message


def _get_continuation_key(message: Hl7Message, pointer: str) -> _ContinuationKey:
    return message.get_field("MSH", 3), message.get_field("MSH", 4), pointer


def _has_leading_addendum(message: Hl7Message) -> bool:
    return len(message.lines) > 1 and message.lines[1].startswith("ADD")


def _is_continuation(message: Hl7Message) -> bool:
    """Return whether the content of `message` shows it to be a continuation. Some senders misuse MSH-14."""
    set_id = message.get_field("OBX", 1)
    continues_numbering = bool(message.get_field("MSH", 14)) and set_id.isdecimal() and int(set_id) > 1
    return continues_numbering or not message.has_segment("PID") or _has_leading_addendum(message)


def _join_messages(first: Hl7Message, continuation: Hl7Message) -> Hl7Message:
    """Return `first` followed by `continuation`, without the leading segments that `continuation` repeats."""
    lines = [line for line in first.lines if not line.startswith("DSC")]
    repeatable = {line for line in lines if not line.startswith(_CONTENT_SEGMENTS)}
    body = continuation.lines[1:]
    start = next((index for index, line in enumerate(body) if line not in repeatable and line[:3] != "EVN"), len(body))
    return replace(first, lines=lines + body[start:])


def _join_addenda(lines: list[str]) -> list[str]:
    """Append the content of each ADD segment to the segment before it."""
    parts_by_segment: list[list[str]] = []
    for line in lines:
        if parts_by_segment and line.startswith("ADD"):
            parts_by_segment[-1].append(line[4:])
        else:
            parts_by_segment.append([line])
    return ["".join(parts) for parts in parts_by_segment]

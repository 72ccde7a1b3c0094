"""Read the files that OBX segments of type ED encapsulate. One file may span consecutive segments."""

import base64
import re
from collections.abc import Iterable, Iterator

from fedbridge.ingest.formats import extract_attachment_text
from fedbridge.ingest.formats.hl7_segments import Hl7Segment
from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import ParseError

_FILE_SIGNATURE = re.compile(rb"%PDF-|\{\\rtf|PK\x03\x04|<\?xml|<!doctype|<html", re.IGNORECASE)
_SENTENCE_BOUNDARY = re.compile(rb"[.!?][A-Z]")


def group_attachment_parts(segments: Iterable[Hl7Segment]) -> list[list[Hl7Segment]]:
    """Group consecutive ED segments of one observation and media type. Any other segment is a group of one."""
    groups: list[list[Hl7Segment]] = []
    for segment in segments:
        if groups and _is_same_attachment(groups[-1][0], segment):
            groups[-1].append(segment)
        else:
            groups.append([segment])
    return groups


def extract_encapsulated_text(parts: list[Hl7Segment], options: ImportOptions) -> str:
    """Return the text of the files in `parts`, a group from `group_attachment_parts`.

    Raises:
        ParseError: The data isn't in its declared encoding, or a file can't be read with `options`.
    """
    payloads = [payload for part in parts for payload in part.list_trailing_texts(5, 5) if payload.strip()]
    main_type, subtype, encoding = (parts[0].get_value(5, component).lower() for component in (2, 3, 4))
    content_type = f"{'image' if main_type in ('im', 'image') else 'text'}/{subtype}"
    if encoding in ("base64", "hex"):
        files = _split_files(_decode_payloads(payloads, encoding))
    else:
        files = ["\n".join(payloads).encode()] if payloads else []
        content_type += "; charset=utf-8"
    return join_nonempty(*(extract_attachment_text(content, content_type, options) for content in files))


def _is_same_attachment(first: Hl7Segment, segment: Hl7Segment) -> bool:
    fields = ((3, 1), (3, 2), (5, 3), (5, 4))  # The observation's code and name, the media subtype and the encoding.
    return (
        first.is_encapsulated
        and segment.is_encapsulated
        and all(segment.get_value(*field) in ("", first.get_value(*field)) for field in fields)
    )


def _decode_payloads(payloads: list[str], encoding: str) -> Iterator[bytes]:
    """Yield the bytes of each run of `payloads` that ends on a whole base64 quantum or hexadecimal pair."""
    run: list[str] = []
    run_length = 0
    for number, payload in enumerate(payloads, start=1):
        run.append("".join(payload.split()))
        run_length += len(run[-1])
        if number == len(payloads) or run_length % (2 if encoding == "hex" else 4) == 0:
            try:
                yield (
                    bytes.fromhex("".join(run)) if encoding == "hex" else base64.b64decode("".join(run), validate=True)
                )
            except ValueError:
                raise ParseError(f"the attachment in OBX-5 is truncated, or isn't valid {encoding}") from None
            run, run_length = [], 0


def _split_files(chunks: Iterable[bytes]) -> list[bytes]:
    """Concatenate `chunks`, with a new file at each file signature, and a line break between plain sentences."""
    files: list[bytearray] = []
    for chunk in chunks:
        if not files or _FILE_SIGNATURE.match(chunk):
            files.append(bytearray())
        elif not _FILE_SIGNATURE.match(files[-1]) and _SENTENCE_BOUNDARY.match(files[-1][-1:] + chunk[:1]):
            files[-1] += b"\n"
        files[-1] += chunk
    return list(map(bytes, files))

"""Read HL7 v2 messages and batches: one case per document (MDM), per order's results (ORU), or per other message."""

import re
from collections.abc import Iterator
from dataclasses import replace

import hl7

from fedbridge.ingest.exclusions import ExcludedCategory, classify_labels, find_exclusion
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats import extract_attachment_text
from fedbridge.ingest.formats.hl7_attachments import extract_encapsulated_text, group_attachment_parts
from fedbridge.ingest.formats.hl7_messages import Hl7Message, iter_messages
from fedbridge.ingest.formats.hl7_patients import (
    MERGE_EVENTS,
    list_merged_identifiers,
    list_patient_identifiers,
    select_record_number,
)
from fedbridge.ingest.formats.hl7_segments import Hl7Segment
from fedbridge.ingest.formatting import join_nonempty, normalize_paragraphs
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import FINAL_REVISION, ParseDiagnostic, ParseError, RawRecord, derive_opaque_id
from fedbridge.records import Case

_CANCELLED_ORDER_CODES = ("CA", "CR", "OC")  # ORC-1
_RETRACTED_RESULT_STATUSES = ("D", "W")  # OBX-11
_WITHDRAWN_DOCUMENT_STATUSES = ("CA", "OB")  # TXA-19
_TEST_PROCESSING_IDS = ("T", "D")  # MSH-11: training and debugging.
_SECURITY_LABEL_FIELDS = {"MSH": (8, 26, 27), "TXA": (18,), "ORC": (28,), "ARV": (3, 4)}
_PROTECTION_INDICATOR_FIELDS = {"PD1": 12, "PV2": 22}
_ORDER_SEGMENTS = ("ORC", "OBR", "OBX")


def read_file(file: InputFile) -> Iterator[RawRecord | ParseDiagnostic]:
    """Yield the cases, deletions and patient merges in `file`, and a diagnostic for each invalid message."""
    for message in iter_messages(file):
        if isinstance(message, ParseDiagnostic):
            yield message
            continue
        try:
            # An error must discard the whole message, or a replacement could delete a document and add nothing.
            yield from list(_convert_message(message, file.options))
        except ParseError as error:
            yield ParseDiagnostic(str(error), message.location)
        except hl7.ParseException, ValueError, IndexError, AssertionError:
            yield ParseDiagnostic("not a valid HL7 v2 message", message.location)


def _convert_message(message: Hl7Message, options: ImportOptions) -> Iterator[RawRecord | ParseDiagnostic]:
    parsed_message = hl7.parse("\r".join(message.lines))
    header, *segments = (Hl7Segment(segment, parsed_message, message.encoding) for segment in parsed_message)
    if find_exclusion(_classify_segments([header]), options.include) is ExcludedCategory.TEST:
        yield ExcludedCategory.TEST.make_diagnostic(message.location)
        return
    options = replace(options, encoding=message.encoding)
    for patient_segments in _group_segments(segments, "PID"):
        yield from _PatientMessage(header, patient_segments, message.location, options).iter_records()


def _classify_segments(segments: list[Hl7Segment]) -> set[ExcludedCategory]:
    """Return the categories that the processing id and the security labels in `segments` assign."""
    categories = set()
    for segment in segments:
        if segment.name == "MSH" and segment.get_value(11) in _TEST_PROCESSING_IDS:
            categories.add(ExcludedCategory.TEST)
        if segment.name == "ARV" and segment.get_value(2) == "D":  # The restriction is lifted.
            continue
        codes = [code for field in _SECURITY_LABEL_FIELDS.get(segment.name, ()) for code in segment.list_values(field)]
        indicator_field = _PROTECTION_INDICATOR_FIELDS.get(segment.name)
        if (
            ExcludedCategory.RESTRICTED in classify_labels(codes)
            or (segment.name == "ARV" and segment.get_value(3) in ("ALL", "OO"))  # All data, or an opt-out.
            or (indicator_field and segment.get_value(indicator_field) == "Y")
        ):
            categories.add(ExcludedCategory.RESTRICTED)
    return categories


def _group_segments(segments: list[Hl7Segment], name: str) -> list[list[Hl7Segment]]:
    """Split `segments` into one group per segment called `name`. The first group includes any earlier segments."""
    starts = [index for index, segment in enumerate(segments) if segment.name == name]
    if name == "OBR":  # An order's ORC immediately precedes its OBR.
        starts = [index - 1 if index > 0 and segments[index - 1].name == "ORC" else index for index in starts]
    return [segments[start:end] for start, end in zip([0, *starts[1:]], [*starts[1:], len(segments)], strict=True)]


def _find_value(segments: list[Hl7Segment], name: str, field: int) -> str:
    """Return `field` of the first segment called `name`, or ""."""
    return next((segment.get_value(field) for segment in segments if segment.name == name), "")


def _find_entity_id(segments: list[Hl7Segment], name: str, field: int) -> str:
    """Return the entity identifier in `field` of the first segment called `name`, or ""."""
    return next((segment.get_entity_id(field) for segment in segments if segment.name == name), "")


class _PatientMessage:
    """The segments of a message that concern one patient.

    A `key` names a document, an order or a visit within the sending system, and is hashed into the case id.
    """

    def __init__(self, header: Hl7Segment, segments: list[Hl7Segment], location: str, options: ImportOptions) -> None:
        self._header = header
        self._segments = segments
        self._location = location
        self._options = options
        self._pid = pid = next((segment for segment in segments if segment.name == "PID"), None)
        self._patient_id = select_record_number(pid) if pid else ""
        self._patient_identifiers = list_patient_identifiers(pid) if pid else []
        self._sent_at = header.get_value(7)[:14] or "0"

    def iter_records(self) -> Iterator[RawRecord | ParseDiagnostic]:
        """Yield a record that links the patient's numbers, unless the cases do, and then the cases and deletions."""
        results = list(self._iter_cases())
        is_merge = self._header.get_value(9, 2) in MERGE_EVENTS or _find_value(self._segments, "EVN", 1) in MERGE_EVENTS
        merges = [segment for segment in self._segments if is_merge and segment.name == "MRG"]
        merged_identifiers = [
            number for mrg in merges if self._pid for number in list_merged_identifiers(mrg, self._pid)
        ]
        if is_merge and not (merged_identifiers and self._patient_identifiers):
            raise ParseError("the message merges patients, but lacks the number in PID-3 or the prior one in MRG-1")
        has_records = any(isinstance(result, RawRecord) for result in results)
        if merged_identifiers or (len(self._patient_identifiers) > 1 and not has_records):
            fields = {"identity_only": True, "merged_identifiers": merged_identifiers}
            yield RawRecord(Case, fields | self._get_patient_fields(), self._location)
        if has_records or not is_merge:
            yield from results

    def _iter_cases(self) -> Iterator[RawRecord | ParseDiagnostic]:
        message_type, event = self._header.get_value(9), self._header.get_value(9, 2)
        visit_number = _find_value(self._segments, "PV1", 19)
        if message_type == "MDM":
            yield from self._convert_document(event)
        elif message_type != "ADT" and any(segment.name == "OBR" for segment in self._segments):
            yield from self._convert_orders()
        elif event == "A11" and visit_number:  # The visit is cancelled.
            for cancelled_event in ("A01", "A04", "A08"):
                yield self._build_deletion(f"visit {visit_number} {cancelled_event}", self._sent_at)
        else:
            key = f"visit {visit_number} {event}" if message_type == "ADT" and visit_number else ""
            yield from self._convert_segments(key, self._segments)

    def _convert_document(self, event: str) -> Iterator[RawRecord | ParseDiagnostic]:
        number, parent_number = (_find_entity_id(self._segments, "TXA", field) for field in (12, 13))
        key = number and f"document {number}"
        if event == "T11" or _find_value(self._segments, "TXA", 19) in _WITHDRAWN_DOCUMENT_STATUSES:
            if not key:
                raise ParseError("the message withdraws a document, but TXA-12 doesn't identify it")
            yield self._build_deletion(key, self._sent_at)
            return
        if event in ("T05", "T06") and parent_number in ("", number):
            key = ""  # An addendum that reuses its parent's number must not replace the parent.
        if event == "T10" and parent_number not in ("", number):
            yield self._build_deletion(f"document {parent_number}", FINAL_REVISION)
        has_content = any(segment.name == "OBX" for segment in self._segments)
        yield from self._convert_segments(key, self._segments, has_content)

    def _convert_orders(self) -> Iterator[RawRecord | ParseDiagnostic]:
        order_names: list[str] = []
        for order in _group_segments(self._segments, "OBR"):
            number = _find_value(order, "OBR", 3) or _find_value(order, "ORC", 3) or _find_value(order, "OBR", 2)
            order_names.append(order_name := f"order {number} {_find_value(order, 'OBR', 4)}")
            key = number and f"{order_name} {order_names.count(order_name)}"
            statuses = [segment.get_value(11) for segment in order if segment.name == "OBX"]
            is_retracted = bool(statuses) and all(status in _RETRACTED_RESULT_STATUSES for status in statuses)
            is_cancelled = (
                _find_value(order, "OBR", 25) == "X" or _find_value(order, "ORC", 1) in _CANCELLED_ORDER_CODES
            )
            if key and (is_retracted or is_cancelled):
                yield self._build_deletion(key, self._sent_at)
            else:
                yield from self._convert_segments(key, order, bool(statuses))

    def _convert_segments(
        self, key: str, segments: list[Hl7Segment], has_content: bool = True
    ) -> Iterator[RawRecord | ParseDiagnostic]:
        """Yield one case for `segments`. Without a `key`, its id derives from its content, and nothing replaces it.

        Unless `has_content`, the message is a notification, which can restrict the case of `key` but not replace it.
        """
        patient_segments = [segment for segment in self._segments if segment.name not in _ORDER_SEGMENTS]
        categories = _classify_segments([self._header, *patient_segments, *segments])
        if category := find_exclusion(categories, self._options.include):
            yield category.make_diagnostic(self._location)
            if key:
                yield self._build_deletion(key, self._sent_at)
        else:
            yield from self._build_case(key if has_content else "", segments)

    def _build_case(self, key: str, segments: list[Hl7Segment]) -> Iterator[RawRecord | ParseDiagnostic]:
        lines: list[str] = []
        label = ""
        valid_segments = (
            segment
            for segment in segments
            if segment.name != "OBX" or segment.get_value(11) not in _RETRACTED_RESULT_STATUSES
        )
        for parts in group_attachment_parts(valid_segments):
            if (segment := parts[0]).is_encapsulated:
                try:
                    lines += filter(None, [extract_encapsulated_text(parts, self._options)])
                except ParseError as error:
                    yield ParseDiagnostic(str(error), self._location)
                continue
            line = segment.render_clinical_text()
            if line and segment.is_narrative and (segment_label := segment.get_value(3, 2)) not in ("", label):
                label = segment_label
                lines.append(f"{label}:")
            if line is not None:
                lines.append(line)
        if not (text := normalize_paragraphs("\n".join(lines))):
            yield ParseDiagnostic("the message has no clinical text", self._location, "ignored")
            return
        if rtf := re.search(r"\{\\rtf.*\}", text, re.DOTALL):
            text = text.replace(rtf[0], extract_attachment_text(rtf[0].encode(), "text/rtf", ImportOptions()))
        order_titles = (segment.render_concept(4) for segment in segments if segment.name == "OBR")
        identifiers = {identifier for segment in self._segments for identifier in segment.iter_identifiers()}
        fields = {
            **self._get_patient_fields(),
            **(self._derive_id_fields(key) if key else {}),
            "text": join_nonempty(join_nonempty(*order_titles, separator=", "), text),
            "identifiers": {self._patient_id, *identifiers},
        }
        yield RawRecord(Case, fields, self._location, self._sent_at)

    def _build_deletion(self, key: str, revision: str) -> RawRecord:
        fields = {**self._get_patient_fields(), **self._derive_id_fields(key), "deleted": True}
        return RawRecord(Case, fields, self._location, revision)

    def _get_patient_fields(self) -> dict[str, object]:
        return {"patient_id": self._patient_id, "patient_identifiers": self._patient_identifiers}

    def _derive_id_fields(self, key: str) -> dict[str, object]:
        """Return an id that a patient merge doesn't change, and as an alias the id that version 0.1.0 stored."""
        sender = self._header.get_value(3), self._header.get_value(4)
        alias_ids = [derive_opaque_id("hl7", *sender, self._patient_id, key)] if self._patient_id else []
        return {"id": derive_opaque_id("hl7", *sender, "", key), "alias_ids": alias_ids}

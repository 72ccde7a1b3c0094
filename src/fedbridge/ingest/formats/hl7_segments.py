"""Extract clinical text and personal identifiers from an HL7 v2 segment."""

import re
from collections.abc import Iterator
from typing import Any

from fedbridge.ingest.formatting import format_iso_date, join_nonempty
from fedbridge.ingest.parse_results import ParseError

# For each data type: the components that identify a person, and the fields of that type.
_IDENTIFYING_FIELDS = {
    (1, 2, 3): "PID-5 PID-6 PID-9 NK1-2 NK1-30 GT1-3 GT1-4 IN1-16 CTD-2 CON-24 MRG-7",  # A name
    (1, 2, 3, 4): "PV1-7 PV1-8 PV1-9 PV1-17 PD1-4 EVN-5 ORC-10 ORC-11 ORC-12 OBR-10 OBR-16 OBR-28 OBX-16 NTE-5 "
    "TXA-5 TXA-9 TXA-10 TXA-11 TXA-22 ROL-4 PRT-5 DG1-16",  # A clinician's number and name
    (1, 2, 3, 5, 9): "PID-11 NK1-4 GT1-5 IN1-19 CTD-3",  # An address
    (1, 4, 7, 12): "PID-13 PID-14 NK1-5 NK1-6 GT1-6 GT1-7 CTD-5",  # A phone or an e-mail address
    (1,): "PID-2 PID-3 PID-4 PID-18 PID-19 PID-20 PID-21 PID-23 PV1-19 GT1-12 IN1-36 IN1-49 MRG-1",  # A number
}
_BIRTH_DATE_FIELDS = {"PID": 7, "NK1": 16, "GT1": 8, "IN1": 18}
# Values of OBX-2.
_NARRATIVE_VALUE_TYPES = ("TX", "FT", "ST", "")
_CODED_VALUE_TYPES = ("CE", "CWE", "CNE", "CF")
_POINTER_VALUE_TYPES = ("RP", "HD")
# For each segment that holds a clinical concept: its label, followed by the fields to render.
_CONCEPT_SEGMENTS = {
    "DG1": ("Diagnosis", 3, 4),
    "AL1": ("Allergy", 3, 5),
    "IAM": ("Allergy", 3, 5),
    "PR1": ("Procedure", 3, 4),
    "PRB": ("Problem", 3),
    "PV2": ("Reason for visit", 3, 12),
    "RXA": ("Given", 5, 6, 7),
    "RXE": ("Prescribed", 2, 3, 5, 7),
    "RXO": ("Ordered", 1, 2, 4, 7),
    "SPM": ("Specimen", 4, 14),
}


class Hl7Segment:
    """A segment of a `message` that the `hl7` library has parsed. Fields and components are numbered from 1.

    `encoding` is the codec of the bytes in hexadecimal escapes.
    """

    def __init__(self, parsed_segment: Any, message: Any, encoding: str) -> None:
        self._encoding = encoding
        self.name = str(parsed_segment[0])
        self._parsed_segment = parsed_segment
        self._message = message
        self._repetition_separator, self._component_separator, self._subcomponent_separator = message.separators[2:5]
        escape = re.escape(message.esc)
        # The library drops the text after an unpaired escape character, so it only receives valid sequences.
        self._escape_sequence = re.compile(
            rf"(?P<hexadecimal>(?:{escape}X(?:[0-9A-Fa-f]{{2}})+{escape})+)"
            rf"|{escape}(?:[FSTREHN]|\.[a-z]{{2}}[ +-]?\d{{0,2}}){escape}"
        )

    @property
    def is_narrative(self) -> bool:
        """Whether this is an OBX with free text and no unit."""
        return self.name == "OBX" and self.get_value(2) in _NARRATIVE_VALUE_TYPES and not self.get_value(6)

    @property
    def is_encapsulated(self) -> bool:
        """Whether this is an OBX that holds a file, or a part of one."""
        return self.name == "OBX" and self.get_value(2) == "ED"

    def list_values(self, field: int, component: int = 1, subcomponent: int = 1) -> list[str]:
        """Return `subcomponent` of `component` of each repetition of `field`."""
        values = []
        for repetition in self._get_raw_field(field).split(self._repetition_separator):
            components = repetition.split(self._component_separator)
            raw_value = components[component - 1] if component <= len(components) else ""
            subcomponents = raw_value.split(self._subcomponent_separator)[subcomponent - 1 : subcomponent]
            values.append(self._decode_escapes("".join(subcomponents)).strip())
        return values

    def list_trailing_texts(self, field: int, component: int) -> list[str]:
        """Return the free text from `component` on, or the only component, of each repetition of `field`."""
        repetitions = self._get_raw_field(field).split(self._repetition_separator)
        split_repetitions = (repetition.split(self._component_separator, component - 1) for repetition in repetitions)
        return [self._decode_escapes(parts[-1]) for parts in split_repetitions if len(parts) in (1, component)]

    def get_entity_id(self, field: int) -> str:
        """Return the entity identifier in `field`: its first component, or else its universal id or its namespace."""
        return self.get_value(field) or self.get_value(field, 3) or self.get_value(field, 2)

    def get_value(self, field: int, component: int = 1) -> str:
        """Return `component` of the first repetition of `field`."""
        return self.list_values(field, component)[0]

    def get_text(self, field: int) -> str:
        """Return `field` as free text, one line per repetition.

        It isn't split into components, because senders often fail to escape the "&" of "A&P" and the "^" of "10^9".
        """
        return self._decode_escapes(self._get_raw_field(field).replace(self._repetition_separator, "\n")).rstrip()

    def render_concept(self, field: int) -> str:
        """Return the display text of the coded `field`, or its code if it has none."""
        concepts = []
        components = (self.list_values(field, component) for component in (1, 2, 5, 9))
        for code, text, alternate_text, original_text in zip(*components, strict=True):
            name = text or original_text or alternate_text or code
            concepts.append(name if original_text in ("", name) else f"{name} ({original_text})")
        return join_nonempty(*concepts, separator=", ")

    def iter_identifiers(self) -> Iterator[str]:
        """Yield the names, numbers, addresses, contact details and birth date in this segment."""
        for components, fields in _IDENTIFYING_FIELDS.items():
            for field in re.findall(rf"{re.escape(self.name)}-(\d+)", fields):
                for component in components:
                    yield from self.list_values(int(field), component)
        if self.name in _BIRTH_DATE_FIELDS:
            yield format_iso_date(self.get_value(_BIRTH_DATE_FIELDS[self.name]))

    def render_clinical_text(self) -> str | None:
        """Return this segment's clinical content: None if it has none, and "" for a blank line in a report."""
        if self.name == "NTE":
            return self.get_text(3)
        if self.name == "OBX":
            return self._render_observation()
        if self.name == "OBR":
            coded_reason = self.render_concept(31) if self.get_value(31, 2) else ""
            return "\n".join(f"Indication: {reason}" for reason in (self.get_text(13), coded_reason) if reason) or None
        label, *fields = _CONCEPT_SEGMENTS.get(self.name, ("",))
        concepts = dict.fromkeys(self.render_concept(int(field)) for field in fields)
        return f"{label}: {join_nonempty(*concepts, separator=', ')}" if any(concepts) else None

    def _render_observation(self) -> str | None:
        value_type = self.get_value(2)
        if self.is_narrative:
            return self.get_text(5)
        if value_type in _POINTER_VALUE_TYPES:  # The data is stored in another system.
            return None
        value = self.render_concept(5) if value_type in _CODED_VALUE_TYPES else self.get_text(5).replace("\n", ", ")
        if value_type == "SN":
            value = value.replace(self._component_separator, "")
        reference_range, flag = self.get_text(7), self.get_value(8)
        details = join_nonempty(
            reference_range and f"reference {reference_range}", flag and f"flag {flag}", separator=", "
        )
        is_coded_unit = self.get_value(6, 2) or self.get_value(6, 3)
        unit = self.get_value(6) if is_coded_unit else self.get_text(6).rstrip(self._component_separator)
        if not value:
            return None
        return join_nonempty(f"{self.render_concept(3)}:", value, unit, details and f"({details})", separator=" ")

    def _get_raw_field(self, field: int) -> str:
        raw_value = str(self._parsed_segment[field]) if field < len(self._parsed_segment) else ""
        return "" if raw_value == '""' else raw_value  # HL7's explicit null.

    def _decode_escapes(self, raw_value: str) -> str:
        def decode_sequence(match: re.Match[str]) -> str:
            if match["hexadecimal"]:
                decoded = self._decode_hexadecimal(re.sub("[^0-9A-Fa-f]", "", match[0]))
            else:  # H and N start and end highlighting.
                decoded = str(self._message.unescape(match[0].replace(" ", ""), {"H": "", "N": ""}))
            return decoded.replace("\r\n", "\n").replace("\r", "\n")

        return self._escape_sequence.sub(decode_sequence, raw_value)

    def _decode_hexadecimal(self, digits: str) -> str:
        content = bytes.fromhex(digits)
        try:
            return content.decode("ascii" if content.isascii() else self._encoding)
        except UnicodeError, LookupError:
            raise ParseError(
                "a hexadecimal escape isn't in the message's character set; "
                "name that in MSH-18, or as in --encoding cp1252"
            ) from None

"""Parse C-CDA documents: each section's title and narrative, which is the content that the author attests."""

import base64
import re
from collections.abc import Iterator

from fedbridge.ingest.exclusions import ExcludedCategory, classify_labels, find_exclusion
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats import extract_attachment_text
from fedbridge.ingest.formats.markup import Element, get_local_name, render_line, render_text
from fedbridge.ingest.formatting import format_iso_date, format_section, join_nonempty
from fedbridge.ingest.parse_results import FINAL_REVISION, ParseDiagnostic, ParseError, RawRecord, derive_opaque_id
from fedbridge.ingest.patient_numbers import SOCIAL_SECURITY_OID, build_patient_identifiers
from fedbridge.records import Case, IdentifierKind, PatientIdentifier

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# Further record targets are other people, such as a newborn in its mother's document.
_PATIENT_ROLE = "{*}recordTarget[1]/{*}patientRole"
_SECURITY_CODE_SYSTEMS = ("2.16.840.1.113883.5.25", "2.16.840.1.113883.5.1063")
_PERSON_TAGS = (
    "patient",
    "subject",
    "informationRecipient",
    "guardianPerson",
    "assignedPerson",
    "relatedPerson",
    "associatedPerson",
)
_ADDRESS_TAGS = ("streetAddressLine", "streetName", "city", "county", "postalCode")


def parse_document(document: Element, file: InputFile) -> Iterator[RawRecord | ParseDiagnostic]:
    """Yield a deletion for each document that `document` replaces, then its case or its own deletion.

    Raises:
        ParseError: The document has no narrative, or its embedded file can't be read.
    """
    labels = [*document.iterfind("{*}confidentialityCode"), *document.iterfind("{*}component/*/{*}confidentialityCode")]
    if category := _find_label_exclusion(labels, file):
        yield category.make_diagnostic()
    if category is ExcludedCategory.TEST:
        return
    patient_identifiers = _list_patient_identifiers(document)
    patient_id = patient_identifiers[0].value if patient_identifiers else ""
    patient_fields = {"patient_id": patient_id, "patient_identifiers": patient_identifiers}
    id_fields = _derive_id_fields(document, document, file)
    revision = _get_attribute(document, "{*}versionNumber").zfill(9) + _get_attribute(document, "{*}effectiveTime")
    if category or _get_attribute(document, "{*}statusCode", "code") == "nullified":
        content: dict[str, object] = {"deleted": True}
    else:
        identifiers = {*_list_id_extensions(document), patient_id, *_iter_identifiers(document)}
        diagnostics = _remove_excluded_sections(document, file)
        yield from diagnostics
        if not (body := _render_body(document, file)) and not diagnostics:
            raise ParseError("no section of the document has a narrative")
        text = join_nonempty(render_line(document.find("{*}title")), body)
        content = {"text": text, "identifiers": identifiers} if body else {"deleted": True}
    for parent in document.iterfind("{*}relatedDocument[@typeCode='RPLC']/{*}parentDocument"):
        if (parent_fields := _derive_id_fields(parent, document, file))["id"] != id_fields["id"]:
            yield RawRecord(Case, {**parent_fields, **patient_fields, "deleted": True}, revision=FINAL_REVISION)
    yield RawRecord(Case, {**id_fields, **patient_fields, **content}, revision=revision)


def _derive_id_fields(element: Element, document: Element, file: InputFile) -> dict[str, object]:
    """Return the "id" and "alias_ids" of `element`, which is `document` or a document that it replaces.

    All versions of a document share its setId, but some systems give that setId to every document. The id therefore
    includes the document type. A patient's numbers keep their cases apart; without any, the id includes their name
    and birth time, and without a name it derives from the document's own id.
    """
    type_code = _get_attribute(document, "{*}code", "code")
    set_id, document_id = (_format_instance_id(element.find(tag)) for tag in ("{*}setId", "{*}id"))
    key = set_id or document_id or file.origin
    if _list_patient_identifiers(document):
        case_id = derive_opaque_id("cda-numbered", type_code, key)
    else:
        name = render_line(document.find(_PATIENT_ROLE + "/{*}patient/{*}name"))
        birth_time = _get_attribute(document, _PATIENT_ROLE + "/{*}patient/{*}birthTime")
        root = _get_attribute(document, _PATIENT_ROLE + "/{*}id", "root")
        case_id = derive_opaque_id(
            "cda", root, name, birth_time, type_code, key if name else document_id or file.origin
        )
    # Version 0.1.0 stored this id. With a setId and no patient number, it may belong to another patient's case.
    patient_number = next(iter(_list_id_extensions(document)), "")
    alias_ids = [derive_opaque_id("cda", patient_number, type_code, key)] if patient_number or not set_id else []
    return {"id": case_id, "alias_ids": alias_ids}


def _list_id_extensions(document: Element) -> list[str]:
    """Return the numbers of all record targets in document order, with social security numbers last."""
    elements = list(document.iterfind("{*}recordTarget/{*}patientRole/{*}id"))
    elements.sort(key=lambda element: element.get("root") == SOCIAL_SECURITY_OID)
    return [extension for element in elements if (extension := element.get("extension"))]


def _list_patient_identifiers(document: Element) -> list[PatientIdentifier]:
    """Return the patient's ids in document order, followed by social security numbers and then UUIDs.

    A root without an extension identifies the patient only if it is a UUID. An OID usually names just the issuer.
    """
    numbers, uuids = [], []
    for element in document.iterfind(_PATIENT_ROLE + "/{*}id"):
        root, extension = element.get("root", ""), element.get("extension", "")
        if extension:
            numbers.append((extension, root, IdentifierKind.OTHER))
        elif _UUID.fullmatch(root) and not element.get("nullFlavor"):
            uuids.append((root, "", IdentifierKind.OTHER))
    return build_patient_identifiers(sorted(numbers, key=lambda number: number[1] == SOCIAL_SECURITY_OID) + uuids)


def _find_label_exclusion(labels: list[Element], file: InputFile) -> ExcludedCategory | None:
    return find_exclusion(classify_labels(label.get("code", "") for label in labels), file.options.include)


def _remove_excluded_sections(document: Element, file: InputFile) -> list[ParseDiagnostic]:
    """Empty each section of `document` that has an excluded label or entry, and return a diagnostic for each."""
    diagnostics = []
    for section in list(document.iter("{*}section")):
        values = section.iterfind("{*}entry//{*}value")
        entry_labels = [value for value in values if value.get("codeSystem") in _SECURITY_CODE_SYSTEMS]
        if category := _find_label_exclusion([*section.iterfind("{*}confidentialityCode"), *entry_labels], file):
            section.clear()
            diagnostics.append(category.make_diagnostic(subject="section"))
    return diagnostics


def _render_body(document: Element, file: InputFile) -> str:
    attachment = document.find("{*}component/{*}nonXMLBody/{*}text")
    if attachment is None:
        sections = document.iterfind("{*}component/{*}structuredBody/{*}component/{*}section")
        return join_nonempty(*map(_render_section, sections))
    if not (payload := "".join(attachment.xpath("text()")).strip()):
        raise ParseError("the document's body is only a link to another file; import that file")
    content = base64.b64decode(payload) if attachment.get("representation") == "B64" else payload.encode()
    return extract_attachment_text(content, attachment.get("mediaType", "text/plain"), file.options)


def _render_section(section: Element, depth: int = 0) -> str:
    title = render_line(section.find("{*}title")) or _get_attribute(section, "{*}code", "displayName")
    subsections = (_render_section(child, depth + 1) for child in section.iterfind("{*}component/{*}section"))
    text = format_section(title, join_nonempty(render_text(section.find("{*}text")), *subsections))
    return "#" * depth + text if title and text else text


def _iter_identifiers(document: Element) -> Iterator[str]:
    """Yield the personal names, address parts, telecom values and birth dates in `document`."""
    for name in document.iter("{*}name"):
        if get_local_name(name.getparent()) in _PERSON_TAGS:
            parts = [render_line(part) for part in name.iterchildren("{*}given", "{*}family")]
            yield from (*parts, " ".join(parts) or render_line(name))
    for address in document.iter("{*}addr"):
        yield from (render_line(part) for part in address if get_local_name(part) in _ADDRESS_TAGS)
    for telecom in document.iter("{*}telecom"):
        yield telecom.get("value", "").rpartition(":")[2]
    for birth_time in document.iter("{*}birthTime"):
        yield format_iso_date(birth_time.get("value", ""))


def _format_instance_id(element: Element | None) -> str:
    if element is None:
        return ""
    return join_nonempty(element.get("root", ""), element.get("extension", ""), separator="^")


def _get_attribute(parent: Element, path: str, attribute: str = "value") -> str:
    element = parent.find(path)
    return "" if element is None else str(element.get(attribute, ""))

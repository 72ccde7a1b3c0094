"""Convert table rows to cases."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from fedbridge.ingest.exclusions import ExcludedCategory, find_exclusion
from fedbridge.ingest.formatting import format_section, join_nonempty
from fedbridge.ingest.headings import classify_heading
from fedbridge.ingest.parse_results import (
    ParseError,
    ParseResult,
    RawRecord,
    TableRow,
    derive_opaque_id,
)
from fedbridge.ingest.tables.cells import RowCells, format_value, make_unmapped_column_warning
from fedbridge.ingest.tables.chats import (
    ChatTurn,
    decode_json_list,
    format_transcript,
    parse_history,
    parse_turns,
    split_consultation,
    strip_reasoning,
)
from fedbridge.ingest.tables.columns import (
    CONTENT_FIELDS,
    GENERIC_ID_COLUMNS,
    ColumnMapping,
    derive_heading,
    normalize_name,
)
from fedbridge.ingest.tables.patients import (
    classify_row,
    collect_identifiers,
    convert_identity_row,
    list_link_keys,
    list_patient_identifiers,
)
from fedbridge.records import Case

_ROW_NUMBER = re.compile(r"\d{1,6}")


class CaseRowConverter:
    """Converts the rows of one file to cases.

    Args:
        origin: The file's origin, which scopes the ids that are unique only within a table.
        sample: The first rows, used to detect an instruction that every row repeats.
        include: The categories of rows to import although they are excluded by default.
    """

    def __init__(self, origin: str, sample: Sequence[RowCells], include: Collection[ExcludedCategory]) -> None:
        self._include = include
        self._origin = origin
        self._row_counts_by_visit: Counter[str] = Counter()
        self._boilerplate_instruction = _find_boilerplate_instruction(sample)

    def convert_row(self, cells: RowCells, row: TableRow) -> Iterator[ParseResult]:
        """Yield the case, deletion or patient identities in `cells`, and any diagnostics for `row`.

        Raises:
            ParseError: The row is incomplete or ambiguous.
        """
        columns = cells.columns
        section_columns = [name for name in columns.unmapped if derive_heading(name)]
        unread_columns = cells.filter_free_text([name for name in columns.unmapped if name not in section_columns])
        category = find_exclusion(classify_row(cells), self._include)
        if not (cells.is_deleted() or _has_content_columns(columns, section_columns)):
            has_free_text = bool(unread_columns or cells.filter_free_text(columns.identifying))
            yield from convert_identity_row(cells, row.location, has_free_text, category)
            return
        case_id, is_scoped_to_file = self._derive_case_id(cells, row)
        patient_identifiers = list_patient_identifiers(cells)
        link_keys = list_link_keys(cells, patient_identifiers)
        fields: dict[str, object] = {
            "id": case_id,
            "patient_id": cells.get_key("patient_id"),
            "patient_identifiers": patient_identifiers,
        }
        if category:
            yield category.make_diagnostic(row.location)
        elif cells.is_deleted() and not case_id:
            raise ParseError("the row is marked as deleted, but has no id that identifies the case")
        if category or cells.is_deleted():
            if case_id and category is not ExcludedCategory.TEST:
                yield RawRecord(Case, fields | {"deleted": True}, row.location, link_keys=link_keys)
            return
        content = self._extract_content(cells, section_columns)
        if not any(content.values()):
            raise ParseError("the row has no text")
        if content["question"] and not columns.by_field["answer"] and not content["answer"]:
            raise ParseError(
                'a case needs "question" and "answer"; '
                f"use --column answer=NAME with one of: {cells.format_column_names()}"
            )
        yield from map(make_unmapped_column_warning, unread_columns)
        fields |= {
            **content,
            "specialty": cells.get_text("specialty"),
            "identifiers": collect_identifiers(cells),
            "file": self._origin if is_scoped_to_file else "",
        }
        yield RawRecord(Case, fields, row.location, link_keys=link_keys)

    def _extract_content(self, cells: RowCells, section_columns: list[str]) -> dict[str, str]:
        """Return the row's "question", "answer" and "text" fields."""
        question, answer = cells.get_text("question"), cells.get_text("answer")
        instruction, input_text = cells.get_text("instruction"), cells.get_text("input")
        note = format_section(cells.get_text("heading"), cells.get_text("text"))
        if instruction and answer and instruction in note and answer in note:
            note = ""  # Alpaca's "text" column repeats the row in a prompt template.
        if input_text and instruction == self._boilerplate_instruction:
            instruction = ""
        question = join_nonempty(question or instruction, input_text)
        answer = strip_reasoning(answer)
        for name in cells.columns.find_columns("history") if question else ():
            if (history := parse_history(cells.values[name])) is not None:
                question = format_transcript([*history, ChatTurn("Patient", question)]) if history else question
                section_columns = [column for column in section_columns if column != name]
        sections = [(derive_heading(name), _format_section_body(cells.values[name])) for name in section_columns]
        if answer and not question:  # For example, a table of complaints and replies.
            question = join_nonempty(*(body for heading, body in sections if classify_heading(heading) == "complaint"))
            sections = [(heading, body) for heading, body in sections if classify_heading(heading) != "complaint"]
        if "text" not in cells.columns.overrides:
            note = join_nonempty(note, *(format_section(heading, body) for heading, body in sections))
        turns = _extract_turns(cells)
        if turns and not (question or note) and all(turn.speaker for turn in turns):
            question, answer, turns = split_consultation(turns)
        transcript = format_section(note and "TRANSCRIPT", format_transcript(turns))
        return {"question": question, "answer": answer, "text": join_nonempty(note, transcript)}

    def _derive_case_id(self, cells: RowCells, row: TableRow) -> tuple[str, bool]:
        """Return the case's id, or "" if the row has neither a key nor a visit, and whether it is scoped to the file.

        A source system's key is global. A value that may be a row number, or a visit id, is scoped to its table.
        """
        patient_id = cells.get_key("patient_id")
        key, id_column = cells.get_key("id"), normalize_name(cells.find_column("id"))
        scope = derive_opaque_id(self._origin, row.sheet, patient_id)[:12]
        if not key and (visit_id := cells.get_key("visit")):
            self._row_counts_by_visit[scope + visit_id] += 1
            return derive_opaque_id(scope, visit_id, str(self._row_counts_by_visit[scope + visit_id])), True
        if not _ROW_NUMBER.fullmatch(key):
            return key, not key
        if id_column not in GENERIC_ID_COLUMNS or "id" in cells.columns.overrides:
            return f"{id_column}:{key}", False
        if not patient_id and cells.columns.by_field["patient_id"] and cells.is_deleted():
            raise ParseError("a row number doesn't identify the deleted case; add the patient, or use --column id=NAME")
        return f"{key}@{scope}", True


def _find_boilerplate_instruction(sample: Sequence[RowCells]) -> str:
    """Return the instruction that all rows of `sample` repeat, or "".

    HealthCareMagic and Medical Meadow have such an instruction, which is not part of any question.
    """
    instructions = {format_value(cells.values.get(cells.find_column("instruction"))) for cells in sample}
    is_repeated = len(sample) > 1 and len(instructions) == 1 and all(cells.find_column("input") for cells in sample)
    return instructions.pop() if is_repeated else ""


def _has_content_columns(columns: ColumnMapping, section_columns: list[str]) -> bool:
    """Return whether the table holds notes. One section column, such as a visit list's complaint, isn't sufficient."""
    return len(section_columns) > 1 or any(columns.by_field[field] for field in CONTENT_FIELDS)


def _extract_turns(cells: RowCells) -> list[ChatTurn]:
    """Return the turns of the transcript column. Unstructured text is a single turn without a speaker."""
    value = decode_json_list(cells.values.get(cells.find_column("transcript")))
    if isinstance(value, list):
        return parse_turns(value)
    return [ChatTurn("", transcript)] if (transcript := cells.get_text("transcript")) else []


def _format_section_body(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(map(_format_section_body, value.values()))
    if isinstance(value, list):
        return "\n".join(f"- {_format_section_body(item)}" for item in value)
    return format_value(value)

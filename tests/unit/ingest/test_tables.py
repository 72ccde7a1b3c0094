import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from fedbridge.errors import InputError
from fedbridge.ingest import huggingface
from fedbridge.ingest.import_session import read_records_strictly
from fedbridge.ingest.parse_results import TableRow
from fedbridge.records import Case, Document, PatientIdentifier

ROWS = [
    {"id": "c7", "question": "Is the café\u2028coffee bad for my heart?", "answer": "See a doctor."},
    {"text": "Seen today."},
]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = 'note_id,mrn,patient_name,note_text\n11,00123,Ann Lee,"Cough, 2 days.\nCafé owner."\n12,00124,Bo Ek,Rash.\n'
EXPECTED_NOTES = [
    Case(
        id=case_id,
        text=text,
        patient_id=mrn,
        identifiers=(mrn, name),
        patient_identifiers=[PatientIdentifier(value=mrn)],
    )
    for case_id, text, mrn, name in [
        ("noteid:11", "Cough, 2 days.\nCafé owner.", "00123", "Ann Lee"),
        ("noteid:12", "Rash.", "00124", "Bo Ek"),
    ]
]


def read_cases_without_file(path):
    return [case.model_copy(update={"file": ""}) for case in read_records_strictly(path, Case)]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + JSON_LINES,
        JSON_LINES.replace("\n", "\r\n"),
        JSON_LINES.replace("\n", "\r"),
        "\ufeff" + json.dumps(ROWS, indent=2),
        json.dumps({"data": ROWS}, indent=2),
        JSON_LINES.replace("\n", "\n \n"),
        JSON_LINES * 2,
        JSON_LINES.replace('"answer"', '"Answer "'),
        JSON_LINES.replace("é", "e\u0301"),
    ],
    ids=["bom", "crlf", "cr", "array", "wrapped", "blank lines", "repeated", "capitals", "decomposed"],
)
def test_json_variants_yield_the_same_records(write_file, content):
    assert read_cases_without_file(write_file("rows.jsonl", content)) == [Case(**row) for row in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace("Cough;", "Cough,"),
        "sep=,\nNotes\n\n" + CSV + ",,,\nTotal,,,2\n",
        CSV.replace("note_id,mrn,patient_name,note_text", "Note ID, MRN, Patient Name, NoteText"),
        CSV.replace("11,", "11.0,"),
    ],
    ids=["clean", "windows", "semicolons", "titles and totals", "header in words", "id as a float"],
)
def test_csv_variants_yield_the_same_records(write_file, content):
    assert read_records_strictly(write_file("notes.csv", content), Case) == EXPECTED_NOTES


def test_table_in_another_encoding_fails_with_hint_and_imports_with_the_option(write_file, import_path):
    path = write_file("notes.txt", CSV.replace(",", "\t").replace("Cough\t", "Cough,").encode("cp1252"))

    assert "--encoding" in import_path(path).failed
    assert import_path(path, encoding="cp1252").records == EXPECTED_NOTES


def test_workbook_keeps_leading_zeros_and_ignores_its_readme_sheet(tmp_path, import_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    workbook.active.append(["Exported on Monday"])
    sheet = workbook.create_sheet("Data")
    sheet.append(["note_id", "mrn", "patient_name", "note_text"])
    sheet.append([11, 123, "Ann Lee", "Cough, 2 days._x000D_\nCafé owner."])
    sheet.append([12, "00124", "Bo Ek", "Rash."])
    sheet["B2"].number_format = "00000"
    workbook.save(tmp_path / "notes.xlsx")

    result = import_path(tmp_path / "notes.xlsx")

    assert (result.records, result.failed) == (EXPECTED_NOTES, "")
    assert "sheet Sheet" in result.ignored


def test_parquet_yields_the_same_records_as_csv(tmp_path):
    columns = {"note_id": [11, 12], "mrn": ["00123", "00124"], "patient_name": ["Ann Lee", "Bo Ek"]}
    pyarrow.parquet.write_table(
        pyarrow.table(columns | {"note": [note.text for note in EXPECTED_NOTES]}), tmp_path / "n.parquet"
    )

    assert read_records_strictly(tmp_path / "n.parquet", Case) == EXPECTED_NOTES


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"question": "secret', "not valid JSON"),
        ('["secret"]', "expected an object"),
        ('{"question": "secret"}', 'needs "question" and "answer"'),
        ('{"question": "secret", "answer": ["secret"]}', "answer: "),
        ('{"id": "c7", "text": "secret"}', "has the same id"),
        ('{"text": "secret", "note": "another secret"}', "ambiguous"),
        ('{"text": "secret", "mrn": "1.23E+11"}', "rounded mrn"),
        ('{"text": "secret", "deleted": "maybe"}', "true or false"),
        ('{"text": "secret", "deleted": true}', "no id"),
    ],
)
def test_invalid_row_is_reported_by_file_and_line_without_its_content(write_file, import_path, line, cause):
    path = write_file("rows.jsonl", JSON_LINES + line)
    with pytest.raises(InputError, match=r"rows\.jsonl, line 3: ") as error_info:
        read_records_strictly(path, Case)

    assert cause in str(error_info.value)
    assert "secret" not in str(error_info.value)
    assert len(import_path(path).records) == 2


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,text\na,Cough, 2 days\n", "line 2: the row doesn't have the header's 2 cells"),
        ('id,text\na,"Cough\nb,Rash\n', "lines 2 to 3: a quotation mark is unclosed"),
        ("text,Text\nCough,Rash\n", "ambiguous"),
        ("Ann Lee,Cough\n", "no row has known column names"),
    ],
)
def test_ambiguous_table_is_rejected(write_file, import_path, table, cause):
    result = import_path(write_file("notes.csv", table))

    assert cause in result.failed
    assert not result.records


def test_column_overrides_map_unknown_names(write_file, import_path):
    path = write_file("notes.csv", "Nr,Wer,Anamnese,Befund\n1,Ann Lee,Cough.,Clear.\n")

    [case] = import_path(path, columns={"text": ["Anamnese", "befund"], "identifiers": ["Wer"]}).records

    assert (case.text, case.identifiers) == ("Cough.\n\nClear.", ("Ann Lee",))
    assert 'no column "Plan"' in import_path(path, columns={"text": ["Plan", "Befund"]}).failed


def test_section_columns_become_one_note_and_unmapped_text_gives_a_warning(write_file, import_path):
    result = import_path(write_file("visits.csv", f"chief_complaint,Plan,extra\nCough.,Rest.,{'word ' * 20}\n"))

    assert result.texts == ["# CHIEF COMPLAINT\n\nCough.\n\n# PLAN\n\nRest."]
    assert '"extra"' in result.warning


def test_patient_table_supplies_identifiers_and_record_numbers_to_notes(write_file, import_path, tmp_path):
    write_file("notes.csv", "patient_id,note\np1,Ann has a cough.\n")
    write_file("patients.csv", "patient_id,mrn,first_name,dob\np1,55501,Ann,1970-01-02\n")

    identity, case = sorted(import_path(tmp_path).records, key=lambda record: record.text)

    assert case.patient_id == "55501"
    assert identity.identity_only
    for record in (identity, case):
        assert [(number.kind, number.value) for number in record.list_patient_identifiers()] == [
            ("record-number", "55501"),
            ("internal", "p1"),
        ]
    assert {"Ann", "1970-01-02"} <= set(case.identifiers)


@pytest.mark.parametrize(
    "row",
    [
        {
            "messages": [
                {"role": "system", "content": "Be kind."},
                {"role": "user", "content": [{"text": "Cough?"}]},
                {"role": "assistant", "content": "Rest."},
            ]
        },
        {"conversations": [{"from": "human", "value": "Cough?"}, {"from": "gpt", "value": "Rest."}]},
        {"instruction": "Cough?", "input": "", "output": "Rest.", "text": "### Cough? ### Rest."},
        {"instruction": "Cough?", "instances": [{"input": "", "output": "Rest."}]},
        {"prompt": "Cough?", "completion": "Rest."},
    ],
)
def test_each_training_row_format_yields_a_consultation(write_file, row):
    assert read_cases_without_file(write_file("rows.jsonl", [row])) == [Case(question="Cough?", answer="Rest.")]


def test_multi_turn_conversation_keeps_every_turn(write_file):
    utterances = ["I cough.", "Since when?", "Monday.", "Rest and drink water.", "Thanks."]
    turns = [
        {"role": ("user", "assistant")[index % 2], "content": utterance} for index, utterance in enumerate(utterances)
    ]

    [case] = read_records_strictly(write_file("chat.jsonl", [{"messages": turns}]), Case)

    assert case.question == "Patient: I cough.\nDoctor: Since when?\nPatient: Monday."
    assert (case.answer, case.text) == ("Rest and drink water.", "Patient: Thanks.")


def test_dataset_drops_the_instruction_that_every_row_repeats(tmp_path):
    import datasets

    rows = {"instruction": ["Be a doctor."] * 2, "input": ["Cough?", "Rash?"], "output": ["Rest.", "Cream."]}
    datasets.Dataset.from_dict(rows).save_to_disk(tmp_path)

    assert [(case.question, case.answer) for case in huggingface.read_dataset_cases(str(tmp_path))] == [
        ("Cough?", "Rest."),
        ("Rash?", "Cream."),
    ]


def test_distinct_instructions_are_part_of_the_question(write_file):
    rows = [{"instruction": "Explain.", "input": "Gout", "output": "A"}, {"instruction": "Gout?", "output": "B"}]

    assert [case.question for case in read_records_strictly(write_file("a", rows), Case)] == [
        "Explain.\n\nGout",
        "Gout?",
    ]


def test_document_keeps_its_id_and_requires_text(write_file):
    table = "id,title,text,published,edition\n1,Gout,It hurts.,45293,3\n"

    assert read_records_strictly(write_file("a.csv", table), Document) == [
        Document(id="1", title="Gout", text="It hurts.", date="2024-01-02", version="3")
    ]
    with pytest.raises(InputError, match="line 1: text"):
        read_records_strictly(write_file("b.jsonl", [{"title": "Gout", "text": " "}]), Document)
    with pytest.raises(InputError, match="holds no records"):
        read_records_strictly(write_file("c.jsonl", "\n"), Document)


def test_table_with_patient_column_is_rejected_as_knowledge(write_file, import_path):
    result = import_path(write_file("notes.csv", "mrn,text\n1,Cough.\n"), Document)

    assert not result.records
    assert "must stay at the hospital" in result.failed


def test_dataset_loader_selects_the_split_and_names_the_error_type(tmp_path):
    import datasets

    splits = {name: datasets.Dataset.from_dict({"text": [name]}) for name in ("test", "train")}
    datasets.DatasetDict(splits).save_to_disk(tmp_path)

    assert list(huggingface.load_dataset_rows(str(tmp_path))) == [TableRow({"text": "train"}, "row 1")]
    assert list(huggingface.load_dataset_rows(str(tmp_path), split="test")) == [TableRow({"text": "test"}, "row 1")]
    with pytest.raises(huggingface.DatasetLoadError) as error_info:
        huggingface.load_dataset_rows(str(tmp_path), split="validation")
    assert error_info.value.error_type == "KeyError"

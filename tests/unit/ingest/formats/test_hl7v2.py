import base64

import pytest

from fedbridge.ingest.parse_results import derive_opaque_id

PID = "PID|1||111223333^^^SSA^SS~55501^^^WARD^MR||Lee^Ann^Q||19700102|F|||1 Elm St^^Salem^OR^97301||555-0100"


def build_message(message_type, *segments, sent_at="20260101", pid=PID, processing_id="P", pointer="", charset=""):
    header = rf"MSH|^~\&|EHR|WARD|||{sent_at}||{message_type}|1|{processing_id}|2.5||{pointer}||||{charset}"
    return "\r".join([header, pid, *segments]) + "\r"


def build_document(event, number, *lines, parent="", **header):
    observations = [f"OBX|{index}|TX|||{line}||||||F" for index, line in enumerate(lines)]
    return build_message(f"MDM^{event}", f"TXA|1|PN{'|' * 10}{number}|{parent}", *observations, **header)


@pytest.mark.parametrize("line_end", ["\r", "\n", "\r\n"])
def test_document_keeps_line_breaks_and_unescaped_separators(write_file, import_path, line_end):
    payload = build_document("T02", "D1", r"HPI:\.br\Cough \T\ fever", "", r"A&P: WBC 9 x10^9, in C:\scans~Rest")

    [case] = import_path(write_file("a.hl7", f"\v{payload}\x1c\r".replace("\r", line_end))).records

    assert case.text == "HPI:\nCough & fever\n\nA&P: WBC 9 x10^9, in C:\\scans\nRest"
    assert case.patient_id == "55501"
    assert set(case.identifiers) == {
        "Ann",
        "Lee",
        "1970-01-02",
        "1 Elm St",
        "Salem",
        "97301",
        "555-0100",
        "55501",
        "111223333",
    }


def test_edits_replace_cancellations_delete_and_addenda_and_notifications_do_neither(write_file, import_path):
    feed = [
        build_document("T08", "edited", "Second.", sent_at="20260102"),
        build_document("T02", "edited", "First."),
        build_document("T06", "edited", "Addendum.", sent_at="20260103"),
        build_document("T03", "edited", sent_at="20260104"),
        build_document("T02", "cancelled", "Wrong patient."),
        build_document("T11", "cancelled"),
        build_document("T02", "old", "Old."),
        build_document("T10", "new", "New.", parent="old"),
    ]

    records = import_path(write_file("feed.hl7", "FHS|^~\\&\r" + "".join(feed) + "FTS|1")).records

    assert [case.text for case in records if case.text] == ["Second.", "Addendum.", "New."]
    assert sum(case.deleted for case in records) == 2


def test_each_order_is_a_case_that_its_cancellation_deletes(write_file, import_path):
    results = ["OBX|1|SN|^Sodium||<^120|mmol/L|135-145|LL|||F", "OBX|2|NM|^Potassium||9||||||W"]
    encoded_rtf = base64.b64encode(rb"{\rtf1 Clear lungs.}").decode()
    report = build_message(
        "ORU^R01", "OBR|1||F1|1^Panel", *results, "OBR|2||F2|2^X-ray", f"OBX|1|ED|||^TEXT^RTF^Base64^{encoded_rtf}"
    )

    panel, xray = import_path(write_file("a.hl7", report)).records
    [cancelled] = import_path(write_file("b.hl7", build_message("ORM^O01", "ORC|CA||F2", "OBR|1||F2|2^X-ray"))).records

    assert panel.text == "Panel\n\nSodium: <120 mmol/L (reference 135-145, flag LL)"
    assert xray.text == "X-ray\n\nClear lungs."
    assert (cancelled.id, cancelled.deleted) == (xray.id, True)


def test_invalid_message_is_reported_and_the_next_is_read(write_file, import_path):
    result = import_path(
        write_file("a.hl7", build_message("ADT^A01", "a wrapped line") + build_message("ADT^A01", "DG1|1||J45^Asthma"))
    )

    assert result.texts == ["Diagnosis: Asthma"]
    assert "message 1: a line is not a segment" in result.failed


def list_identifiers(identifiers):
    return [(identifier.kind, identifier.system, identifier.value) for identifier in identifiers]


def test_every_patient_number_is_kept_with_its_system_but_not_accounts_or_placeholders(write_file, import_path):
    numbers = "E7^^^EPIC~55501^^^WARD&1.2.3&ISO^MR~88^^^WARD^PI~A9^^^WARD^AN~000-00-0000^^^^SS"
    message = build_document("T02", "D1", "Cough.", pid=f"PID|1|77|{numbers}{'|' * 16}111-22-3333")

    [case] = import_path(write_file("a.hl7", message)).records

    assert set(list_identifiers(case.patient_identifiers)) == {
        ("record-number", "1.2.3", "55501"),
        ("other", "EPIC", "E7"),
        ("other", "WARD/PI", "88"),
        ("other", "PID-2", "77"),
        ("other", "2.16.840.1.113883.4.1", "111-22-3333"),
    }


def test_patient_merge_links_numbers_but_account_move_does_not(write_file, import_path):
    merge, move = (
        import_path(write_file("a.hl7", build_message(event, "MRG|40404^^^WARD^MR"))).records
        for event in ("ADT^A40", "ADT^A44")
    )

    assert [(case.identity_only, list_identifiers(case.merged_identifiers)) for case in merge + move] == [
        (True, [("record-number", "WARD", "40404")]),
        (True, []),
    ]


def test_prior_number_without_a_type_has_the_type_of_the_surviving_number(write_file, import_path):
    message = build_message("ADT^A40", "MRG|40404^^^WARD", pid="PID|1||55501^^^WARD^PI")

    [merge] = import_path(write_file("a.hl7", message)).records

    assert list_identifiers(merge.merged_identifiers) == [("other", "WARD/PI", "40404")]


def test_cancellation_under_a_new_record_number_has_the_documents_id(write_file, import_path):
    [case] = import_path(write_file("a.hl7", build_document("T02", "D1", "Cough."))).records
    [deletion] = import_path(write_file("b.hl7", build_document("T11", "D1", pid="PID|1||40404"))).records

    assert (deletion.id, deletion.patient_identifiers[0].value) == (case.id, "40404")
    assert case.alias_ids == (derive_opaque_id("hl7", "EHR", "WARD", "55501", "document D1"),)


def test_document_is_cancelled_by_its_universal_id(write_file, import_path):
    feed = build_document("T02", "^^D1", "Wrong.") + build_document("T02", "^^D2", "Right.")

    result = import_path(write_file("a.hl7", feed + build_document("T11", "^^D1") + build_document("T11", "")))

    assert [case.text for case in result.records if case.text] == ["Right."]
    assert "message 4: the message withdraws a document, but TXA-12" in result.failed


def test_add_segments_continue_the_previous_segment(write_file, import_path):
    message = build_message("ORU^R01", "OBX|1|TX|||Take 2", "ADD|5 mg, ", "ADD|never more.||||||F")

    assert import_path(write_file("a.hl7", message)).texts == ["Take 25 mg, never more."]


FRAGMENTS = [
    build_message("ORU^R01", "OBR|1||F1", "OBX|1|TX|||There is ", "ADD|", "DSC|a"),
    build_message("ORU^R01", "ADD|no tumour.||||||F", "DSC|b", pid="", pointer="a"),
    build_message("ORU^R01", "OBR|1||F1", "OBX|2|TX|||Discharge.", pointer="b"),
]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_continuation_messages_are_one_case_of_the_first_messages_patient(write_file, import_path, order):
    result = import_path(write_file("a.hl7", "".join(FRAGMENTS[index] for index in order)))

    assert [(case.patient_id, case.text) for case in result.records] == [("55501", "There is no tumour.\nDischarge.")]
    assert not result.failed


@pytest.mark.parametrize("fragment", FRAGMENTS)
def test_incomplete_message_is_rejected(write_file, import_path, fragment):
    result = import_path(write_file("a.hl7", fragment + build_document("T02", "D1", "Cough.")))

    assert result.texts == ["Cough."]
    assert "message 1: the message is one part" in result.failed


def test_each_message_is_decoded_by_its_own_character_set(write_file, import_path):
    feed = [
        build_document("T02", "1", r"5 µg \XB0\C", charset="8859/1").encode("latin-1"),
        build_document("T02", "2", r"5 µg \XC2B0\C \XC3\\XBC\ ", charset="UNICODE UTF-8").encode(),
        build_document("T02", "3", "5 мг", charset="8859/5").encode("iso8859-5"),
        build_document("T02", "4", "5 µg", charset="8859/1").encode(),
        build_document("T02", "5", "5 µg").encode("latin-1"),
        build_document("T02", "6", "5 µg", charset="EBCDIC").encode(),
    ]

    result = import_path(write_file("a.hl7", b"".join(feed)))

    assert result.texts == ["5 µg °C", "5 µg °C ü", "5 мг"]
    assert all(f"message {number}" in result.failed for number in (4, 5, 6))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_byte_order_mark_overrides_the_declared_character_set(write_file, import_path, encoding):
    content = build_document("T02", "1", "5 µg", charset="8859/1").encode(encoding)

    assert import_path(write_file("a.hl7", content)).texts == ["5 µg"]


REPORT = b"Give 250 mg & review."


@pytest.mark.parametrize(
    ("encoding", "parts", "expected"),
    [
        ("Hex", [REPORT.hex()[:13], REPORT.hex()[13:]], REPORT.decode()),
        ("Base64", [base64.b64encode(REPORT).decode()[:9], base64.b64encode(REPORT).decode()[9:]], REPORT.decode()),
        ("Base64", [base64.b64encode(part).decode() for part in (REPORT[:7], REPORT[7:])], REPORT.decode()),
        ("Base64", [base64.b64encode(part).decode() for part in (rb"{\rtf1 One}", rb"{\rtf1 Two}")], "One\n\nTwo"),
        ("A", [REPORT.decode()], REPORT.decode()),
    ],
    ids=["hex", "split after encoding", "split before encoding", "two files", "unencoded"],
)
def test_encapsulated_data_is_joined_and_decoded(write_file, import_path, encoding, parts, expected):
    observations = [f"OBX|1|ED|RPT||^TEXT^plain^{encoding}^{part}" for part in parts]

    assert import_path(write_file("a.hl7", build_message("ORU^R01", *observations))).texts == [expected]


@pytest.mark.parametrize(
    "segments",
    [
        [f"TXA|1{'|' * 11}D1{'|' * 6}V"],
        [f"ORC|RE{'|' * 27}R", "OBR|1||F1"],
        ["ARV|1|A|PSY", "OBR|1||F1"],
        [f"PD1{'|' * 12}Y", "OBR|1||F1"],
    ],
)
def test_restricted_record_is_withdrawn_unless_included(write_file, import_path, segments):
    message_type = "MDM^T02" if "TXA" in segments[0] else "ORU^R01"
    path = write_file("a.hl7", build_message(message_type, *segments, "OBX|1|TX|||Private."))

    excluded, [included] = import_path(path), import_path(path, include={"restricted"}).records

    assert [(case.id, case.deleted) for case in excluded.records] == [(included.id, True)]
    assert "--include restricted" in excluded.ignored
    assert included.text == "Private."


@pytest.mark.parametrize("processing_id", ["T", "D"])
def test_test_messages_neither_add_nor_withdraw_nor_merge(write_file, import_path, processing_id):
    feed = [
        build_document("T02", "D1", "Invented.", processing_id=processing_id),
        build_document("T11", "D2", processing_id=processing_id),
        build_message("ADT^A40", "MRG|40404", processing_id=processing_id),
    ]
    path = write_file("a.hl7", "".join(feed))

    result = import_path(path)

    assert not result.records
    assert "message 1, message 2, message 3: the record is labelled as test data" in result.ignored
    assert "Invented." in import_path(path, include={"test"}).texts

import pytest


def build_cda(body, version=1, mrn="55501"):
    return f"""<ClinicalDocument xmlns="urn:hl7-org:v3"><id root="1" extension="{version}"/><code code="11488-4"/>
    <setId root="2" extension="set"/><versionNumber value="{version}"/>
    <recordTarget><patientRole><id root="2.16.840.1.113883.4.1" extension="111-22-3333"/><id extension="{mrn}"/>
    <telecom value="tel:555-0100"/><patient><name><given>Ann</given><family>Lee</family></name>
    <birthTime value="19700102"/></patient></patientRole></recordTarget>
    <component>{body}</component></ClinicalDocument>"""


def build_plan_body(text):
    section = f"<section><title>Plan</title><text>{text}</text></section>"
    return f"<structuredBody><component>{section}</component></structuredBody>"


def test_narrative_keeps_headings_lists_and_table_rows(write_file, import_path):
    narrative = """<list><item>Rest <content revised="delete">never</content></item></list>
        <table><tr><td>Ramipril</td><td>2.5 mg</td></tr></table>"""

    [case] = import_path(write_file("a.xml", build_cda(build_plan_body(narrative)))).records

    assert (case.text, case.patient_id) == ("# Plan\n\n- Rest\n\nRamipril | 2.5 mg", "55501")
    assert {"Ann", "Lee", "1970-01-02", "555-0100", "111-22-3333"} <= set(case.identifiers)


def test_embedded_file_is_read(write_file, import_path):
    body = '<nonXMLBody><text mediaType="text/plain" representation="B64">UmFzaC4=</text></nonXMLBody>'

    assert import_path(write_file("a.xml", build_cda(body))).texts == ["Rash."]


def test_latest_version_of_each_patients_document_is_kept(write_file, import_path, tmp_path):
    write_file("a.xml", build_cda(build_plan_body("Tenth."), version=10))
    write_file("b.xml", build_cda(build_plan_body("Ninth."), version=9))
    write_file("c.xml", build_cda(build_plan_body("Another patient's."), mrn="55502"))

    assert import_path(tmp_path).texts == ["# Plan\n\nTenth.", "# Plan\n\nAnother patient's."]


def test_every_patient_id_is_kept_with_its_root(write_file, import_path):
    other_patient = '<recordTarget><patientRole><id root="1.9" extension="baby"/></patientRole></recordTarget>'
    document = build_cda(build_plan_body("Rest.")).replace('<id extension="5', '<id root="1.9" extension="5')

    [case] = import_path(write_file("a.xml", document.replace("<component>", other_patient + "<component>", 1))).records

    assert [(identifier.system, identifier.value) for identifier in case.patient_identifiers] == [
        ("1.9", "55501"),
        ("2.16.840.1.113883.4.1", "111-22-3333"),
    ]


@pytest.mark.parametrize(
    "patient_id",
    [
        '<id root="6f1c20a1-52d4-4b7e-9a10-3c5e7d90b11{}"/>',
        '<id root="1.9"/>',
        '<id nullFlavor="UNK"/>',
        '<id root="1.9" extension="UNKNOWN"/>',
    ],
)
def test_patients_without_a_number_who_share_a_set_id_stay_separate(write_file, import_path, tmp_path, patient_id):
    for index, name in enumerate(["Ann", "Eva"]):
        document = build_cda(build_plan_body(name), mrn="").replace("Ann</given>", f"{name}</given>")
        ids = '<id root="2.16.840.1.113883.4.1" extension="111-22-3333"/><id extension=""/>'
        write_file(f"{name}.xml", document.replace(ids, patient_id.format(index)))

    first, second = import_path(tmp_path).records

    assert first.patient != second.patient


@pytest.mark.parametrize("code", ["R", "V"])
def test_restricted_document_is_withdrawn_unless_included(write_file, import_path, code):
    path = write_file(
        "a.xml", build_cda(build_plan_body("Private.")).replace("<setId", f'<confidentialityCode code="{code}"/><setId')
    )

    excluded, [included] = import_path(path), import_path(path, include={"restricted"}).records

    assert [(case.id, case.deleted) for case in excluded.records] == [(included.id, True)]
    assert "--include restricted" in excluded.ignored


@pytest.mark.parametrize(
    "label",
    [
        '<confidentialityCode code="R"/>',
        '<entry><observation><value code="R" codeSystem="2.16.840.1.113883.5.25"/></observation></entry>',
    ],
)
def test_restricted_section_is_left_out_of_its_document(write_file, import_path, label):
    subsection = f"</text><component><section><text>Private.</text>{label}</section></component>"

    result = import_path(write_file("a.xml", build_cda(build_plan_body("Rest.").replace("</text>", subsection))))

    assert result.texts == ["# Plan\n\nRest."]
    assert "the section is labelled as restricted" in result.ignored

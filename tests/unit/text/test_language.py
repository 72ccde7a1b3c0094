"""Every note is synthetic."""

import json
from importlib.resources import files

import pytest

from fedbridge.text.language import detect_foreign_language

GERMAN_NOTE = (
    "Herr Lindner kam gestern mit starken Schmerzen im rechten Knie. Seine Tochter Heike bringt ihn nach Hause."
)
ENGLISH_NOTE = "She was seen in clinic with a cough that has lasted for two weeks, and the chest is clear. "


@pytest.mark.parametrize(
    ("language", "note"),
    [
        ("de", GERMAN_NOTE),
        ("de", "Z.n. Appendektomie. Pat. Ilse Brandt, Schmerzen im Unterbauch, kein Fieber."),
        ("es", "PACIENTE ROSA MOLINA ACUDE POR DOLOR EN EL PECHO DESDE AYER"),
        ("fr", "Mme Dupont, née le 3 mars 1950, consulte pour une toux."),
        ("pl", "Pacjent Jan Kowalski zgłosił się z bólem brzucha od dwóch dni."),
        ("ru", "Пациент Иван Петров поступил после падения дома."),
        ("zh", "患者王建国因头痛三天入院。CT 未见异常。"),
        ("ar", "المريض أحمد يعاني من ألم في الصدر منذ يومين"),
        ("hi", "मरीज़ राम को दो दिन से बुखार है"),
    ],
)
def test_note_in_another_language_is_detected(language, note):
    assert detect_foreign_language(note) == language


def test_foreign_paragraph_is_detected_in_any_text_of_an_english_case():
    assert detect_foreign_language(ENGLISH_NOTE, "", ENGLISH_NOTE * 20 + GERMAN_NOTE * 2 + ENGLISH_NOTE * 20) == "de"


@pytest.mark.parametrize(
    "note",
    [
        "",
        "120/80",
        "Gout",
        "Café au lait spots?",
        "Café-au-lait macules, peau d'orange, torsades de pointes, déjà vu",
        "Na 138 K 4.1 Cl 101 HCO3 24 BUN 18 Cr 1.0 Glu 99 Ca 9.1 Mg 2.0 Phos 3.1 ALT 22 AST 30",
        "pt c/o sob, cp x2d. hx htn, dm2, cad s/p cabg. nkda. rx asa, ntg sl prn. f/u 1wk",
        "ALT AST ALP GGT EST MI DE LA RA LV RV ET SE NA ES",
        "metformin atorvastatin lisinopril amlodipine omeprazole levothyroxine sertraline gabapentin",
        "Pityriasis versicolor, tinea corporis, molluscum contagiosum, erythema nodosum, alopecia areata",
        "José María Muñoz de la Cruz, Nguyễn Thị Hương, Jürgen van der Berg: flu vaccine",
        "Kowalski, Wojciech; Szczepańska, Małgorzata; flu jab given",
        "Pt 王建国 seen, BP ok",
        "Иван Петров, 54M, angina, ECG normal",
        "Pt says 'me duele mucho el pecho'. Interpreter used. ECG normal, troponin negative, home on omeprazole.",
    ],
)
def test_terse_english_note_is_accepted(note):
    assert detect_foreign_language(note) is None


def test_every_sample_case_is_accepted():
    paths = (files("fedbridge.simulation") / "sample" / "cases").iterdir()
    cases = [json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()]

    languages = {
        detect_foreign_language(*(case.get(key, "") for key in ("question", "answer", "text"))) for case in cases
    }

    assert languages == {None}

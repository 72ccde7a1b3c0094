"""Every sentence is synthetic. An identifier is annotated as <KIND:text>, and all other text must be retained."""

import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fedbridge.models.tagger import EntityTagger
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.records import Case

ANNOTATION = re.compile(r"<([A-Z]+):(.*?)>")

IDENTIFIERS = [
    "<NAME:Mr Parkinson> has Parkinson's disease.",
    "Her daughter <NAME:Rose> drives her from <PLACE:Oskaloosa>.",
    "Follow up with <NAME:Helena K.> about <NAME:Maria>'s test results.",
    "<NAME:José María Muñoz de la Cruz> came with <NAME:Nguyễn Thị Hương>.",
    "<NAME:Zoe\u0308 O\u2019Brien-Müller>'s mother called.",
    "<NAME:Siobhan> tolerated the procedure. We rang <NAME:Gregory>.",
    "She lives at <PLACE:12 Quarry Street, Apt 4B, El Paso, TX 79901>.",
    "Mail goes to <PLACE:PO Box 441>, zip <PLACE:02139>.",
    "Transferred from <PLACE:St. Brendan's> to <PLACE:Harbor View Medical Center> by air.",
    "He works at <PLACE:Norcross Plastics> and was treated at <PLACE:UTMC>.",
    "Seen <DATE:5 March 2021>, <DATE:Sep-16-2014>, <DATE:05.03.2021>, <DATE:5MAR21> and on <DATE:3/14>.",
    "Drawn <DATE:2021-03-05T10:00:00Z>, again <DATE:last Tuesday>, and in <DATE:June>.",
    "Dose changed <DATE:4/6/2022> G-tube placed <DATE:May 9> day 2.",
    "A <AGE:92>-year-old, whose sister is aged <AGE:101>, born in <DATE:1921>.",
    "<NAME:Edith Marlowe>, <AGE:93>, fell. Her father died in his <AGE:nineties>.",
    "Call <PHONE:(617) 555-0199 x22> or <PHONE:+44 20 7946 0958>, fax <PHONE:555-0143>.",
    "Write to <EMAIL:j.o'neil+x@mail.example.org>, or see <URL:https://portal.example.org/p?id=44>.",
    "SSN <ID:078 05 1120>, MRN <ID:731>, account no. <ID:55-1042>, Medicare <ID:1EG4-TE5-MK73>.",
    "License <ID:D1234-5678>, plate <ID:KLM 4471>, VIN <ID:1HGCM82633A004352>.",
    "Pacemaker <ID:PJN812344H> reports from <ID:10.2.33.140> as <ID:00:1A:2B:3C:4D:5E>.",
]
NOTE_FORMATS = [
    "DOB: <DATE:7.4.58>. Hernia repair <DATE:9/92>. Clinic due <DATE:17/5>.",
    "NI number <ID:QQ 12 34 56 C>, Aadhaar <ID:4821 7730 5916>, Medicare <ID:2953 41876 1>.",
    "<NAME:Noor> (daughter) visited. Grandmother is <AGE:96>.",
    "<NAME:DeShawn> has had dark urine.",
    "dictating on <NAME:anneliese kowalczyk> her daughter <NAME:thandiwe> helps with drops",
    "Seen with <NAME:王秀英> and <NAME:Оксана Шевченко> today.",
    "PATIENT: <NAME:OKONKWO, CHIDI A>   MRN: <ID:0048213>   DOB: <DATE:02/03/1961>",
    "SPOKE WITH <NAME:XIOMARA QUISPE> ABOUT HER LASIX DOSE. <NAME:DR. NAKAGAWA> AGREES.",
    "<NAME:MR. BROWN> WAS ADMITTED TO <PLACE:MERCY HOSPITAL> FROM <PLACE:DAYTON, OH 45402>.",
    "Name: <NAME:Long, Hope>  Sex: F",
    "# History of Present Illness\n<NAME:Tamsin204 Ode77>\n is a 41 year-old female.",
    "Electronically signed by: <NAME:Oluwaseun Adeyemi-Clarke>, MD",
    "Sincerely,\n\n<NAME:Priya Raghunathan>\nCardiology Fellow",
    "[doctor] hi <NAME:xiomara> how are you\n[patient] fine\n[doctor] does that hurt <NAME:xiomara>",
    "[doctor] hey <NAME:bill> good to see you . the bill can wait . so <NAME:bill> what happened",
    "[doctor] i read what <NAME:dr. cook> wrote about <NAME:gregory> on <DATE:may third>",
    "my name is <NAME:rahul sharma> , i live in <PLACE:pune> , born <DATE:march fifth nineteen eighty two>",
]
CLINICAL_TEXTS = [
    "Tourniquet time 74 minutes. Biopsy showed Barrett's oesophagus. Murphy's positive. Kerley B lines.",
    "Takes Zapain and Laxido. Tazocin was given. Tab Rosuvas 20 HS. TNF-\u03b1 and \u03b3\u03b4 T cells, 50 \u03bcg.",
    "Platelets ref 150000-400000. HBV DNA 2400000. BiPAP 12/5. GCS 14/15. Cough for 3/52. Troponin 1200 1500 1800.",
    "BP 120/80, pain 7/10, 2/6 murmur, strength 5/5, vision 20/20, Apgars 8/9/10, titer 1:160, on 1/2 NS.",
    "Platelets 250000, viral load 1200000 copies/mL, 50,000 units, taper 10-20-30 mg, pH 7.35/40/90.",
    "An 89-year-old, diagnosed in 2019, weighs 95 kg. He is 100% better. Temp 101 F. Mother died at 85.",
    "History of Addison's. Wilson's disease, Bell's palsy, Lou Gehrig's disease, Murphy's sign negative.",
    "Glasgow Coma Scale 15. Kansas City Cardiomyopathy Questionnaire. Child-Pugh B. Circle of Willis intact.",
    "Foley removed. Epstein-Barr positive. West Nile virus. Rocky Mountain spotted fever. St. John's wort.",
    "Continue Keppra, Zofran and Vraylar. Started on Rinvoq. Nurtec 75 mg. Tepezza was held.",
    "BRCA1 c.5266dupC, rs1801133, G20210A, NM_000059.3, NCT01234567, ICD-10 E11.9, SNOMED 44054006, Cx26.",
    "Factor V Leiden. Advair and Allegra. Cultures grew Candida and Klebsiella.",
    "CHIEF COMPLAINT\nBrief Hospital Course\nPast Medical History\nGeneral Appearance: well\nHome Medications",
    "MILD MR. NORMAL LV. MS FLARE. QRS 90 ms. Normal axis. 3 mm ST depression. 2 HEAD CT. HTN, MI, CVA.",
    "Admitted to ICU, transferred to Cardiology, referred to Pain Clinic. Serial 12-lead ECGs. Ask your doctor. Rest.",
    "Patient: Yes. Tylenol.\nDoctor: Good morning, young lady.\nDrug name: metformin",
    "Symptoms may first appear at 2. Lasix dec 10 mg. Dialysis Monday, Wednesday and Friday, since last year.",
    "A 25-year-old zookeeper presents to us. A White female from Nepal reports Frank blood. She lives in Texas.",
]


@pytest.fixture(scope="module")
def deidentifier():
    return Deidentifier()


def strip_annotations(annotated: str) -> str:
    return ANNOTATION.sub(r"\2", annotated)


def redact_annotations(annotated: str) -> str:
    return ANNOTATION.sub(r"[\1]", annotated)


@pytest.mark.parametrize("annotated", IDENTIFIERS)
def test_each_identifier_kind_is_replaced_in_full(deidentifier, annotated):
    assert deidentifier.text(strip_annotations(annotated)) == redact_annotations(annotated)


@pytest.mark.parametrize("annotated", NOTE_FORMATS)
def test_names_are_removed_from_forms_signatures_and_uncapitalised_text(deidentifier, annotated):
    assert deidentifier.text(strip_annotations(annotated)) == redact_annotations(annotated)


@pytest.mark.parametrize("text", CLINICAL_TEXTS)
def test_clinical_text_is_unchanged(deidentifier, text):
    assert deidentifier.text(text) == text


@pytest.mark.parametrize(
    ("known", "annotated"),
    [
        (["Muñoz^Itzel"], "wound checked, <NAME:MUNOZ> tolerated it, and <NAME:itzel> slept"),
        (["Rose", "Brown"], "SEEN WITH <NAME:BROWN ROSE> TODAY. <NAME:Brown> was well."),
        (["Quilla557"], "gave <NAME:quilla> a sling"),
        (["1980-01-05"], "form says <DATE:5 1 80> and <DATE:010580>"),
        (["+1 617-555-0143"], "try <ID:555 0143> first"),
        (["0048213"], "filed under <ID:48213>"),
        (["721 Spring Street"], "moved off <PLACE:spring street> in the spring"),
    ],
)
def test_known_identifier_is_removed_in_any_format(deidentifier, known, annotated):
    assert deidentifier.text(strip_annotations(annotated), known) == redact_annotations(annotated)


def test_known_identifier_does_not_match_clinical_words_or_numbers(deidentifier):
    text = "Brown sputum. Stool: Brown. Temperature rose. Wilson's disease. MI in 2019. BP 120/80. Take 1 of 1000 mg."
    known = ["Rose Brown", "Wilson", "MI", "2019", "12080", "1", "1000", "", "-"]

    assert deidentifier.text(text, known) == text


def test_name_detected_in_one_field_is_removed_from_all(deidentifier):
    answer = "The brace should help tiberiu walk"
    case = Case(question="My name is Tiberiu. Will a brace help?", answer=answer)

    assert deidentifier.text(answer) == answer
    assert deidentifier.deidentify_case(case).answer == "The brace should help [NAME] walk"


def test_deidentify_case_clears_identifiers_and_keeps_metadata(deidentifier):
    metadata = {"id": "note-7", "patient_id": "K4471", "specialty": "neurology"}
    case = Case(text="sticker reads k4471, vantongeren", identifiers=("Vantongeren",), **metadata)

    assert deidentifier.deidentify_case(case) == Case(text="sticker reads [ID], [NAME]", **metadata)


def test_every_patient_number_is_a_known_identifier(deidentifier):
    case = Case(
        text="sticker reads k4471, was b209",
        patient_identifiers=[{"value": "7731902"}, {"value": "K4471"}],
        merged_identifiers=[{"value": "B209"}],
    )

    assert deidentifier.deidentify_case(case).text == "sticker reads [ID], was [ID]"


def test_deleted_case_is_unchanged(deidentifier):
    case = Case(id="note-7", deleted=True)

    assert deidentifier.deidentify_case(case) == case


def test_span_offsets_refer_to_the_original_text(deidentifier):
    # The age is detected only in the second pass, when the name before it is a placeholder.
    text = "On 4 July 2020, Edith Marlowe, 93, fell."

    detected = [(text[start:end], kind) for start, end, kind in deidentifier.spans(text)]

    assert detected == [("4 July 2020", "DATE"), ("Edith Marlowe", "NAME"), ("93", "AGE")]


def test_deidentification_is_idempotent(deidentifier):
    words = strip_annotations(" ".join(IDENTIFIERS + NOTE_FORMATS + CLINICAL_TEXTS)).split(" ")
    rng = random.Random(0)
    for _ in range(60):
        starts = rng.sample(range(len(words)), 4)
        shuffled = " ".join(word for start in starts for word in words[start : start + 4])
        once = deidentifier.text(rng.choice([str, str.upper, str.lower])(shuffled))

        assert deidentifier.text(once) == once


def test_tagger_runs_only_on_the_window_around_a_candidate(deidentifier, monkeypatch):
    tagged_words, tag = [], EntityTagger.classify_words
    monkeypatch.setattr(
        EntityTagger, "classify_words", lambda self, words: tagged_words.extend(words) or tag(self, words)
    )
    routine = "The wound is clean and dry. Continue the same dose. " * 2_000

    assert deidentifier.text(f"{routine}We rang Helena about it.") == f"{routine}We rang [NAME] about it."
    assert tagged_words == ["We", "rang", "Helena", "about", "it", "."]


@pytest.mark.parametrize("filler", ["a", "7", " ", "a-", "a.", "\u0301"])
def test_identifier_is_detected_after_a_very_long_token(deidentifier, filler):
    # A pattern that backtracked would never finish.
    assert deidentifier.text(f"{filler * 100_000}\nRing 617-555-0199.").endswith("\nRing [PHONE].")


def test_deidentifier_is_thread_safe():
    annotated = IDENTIFIERS + NOTE_FORMATS
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(Deidentifier().text, map(strip_annotations, annotated))) == list(
            map(redact_annotations, annotated)
        )


def test_tagger_loads_lazily_from_the_injected_source_without_torch():
    script = """
import sys
from fedbridge.models.hub import ModelSource
from fedbridge.privacy.deidentify import Deidentifier

fetched = []

class RecordingSource(ModelSource):
    def fetch_classifier(self, model):
        fetched.append(model)
        return super().fetch_classifier(model)

deidentifier = Deidentifier(RecordingSource())
print(len(fetched), deidentifier.text("We rang Susan."), len(fetched), "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0 We rang [NAME]. 1 False\n"

from concurrent.futures import ThreadPoolExecutor

import pytest

from fedbridge.triage import fitting
from fedbridge.triage.classifier import WEIGHTS_PATH, EmergencyClassifier
from fedbridge.triage.emergency import EmergencyCheck
from fedbridge.triage.measurements import find_critical_values
from fedbridge.triage.segmentation import split_message_sentences

EMERGENCIES = [
    "There's a terrible pressure in my chest, my arm aches and I'm pouring with sweat",
    "My aunt's speech went slurry at lunch and she can't hold up her left arm",
    "I'm going to kill myself when everyone has gone to bed",
    "i swalowed all the tablets in the cabinet",
    "Our toddler has drunk some paint stripper",
    "The baby has gone limp and grey and I can't wake him",
    "I'm 35 weeks pregnant and blood is soaking through my clothes",
    "my mate's out cold and his lips r going blue",
    "Hate to be a nuisance, but my throat seems to be swelling shut after the walnuts",
    "I have no fever, but I can barely breathe and it's getting worse",
    "A 62-year-old gardener is seen at home. He has hypertension and gout. Since breakfast he has had central chest "
    "pressure radiating to both arms, with sweating and nausea. He would like something for indigestion.",
]
NON_EMERGENCIES = [
    "no chest pain",
    "what is a stroke?",
    "Which symptoms suggest sepsis?",
    "I had a heart attack in 2015. Can I take up swimming?",
    "This commute is killing me, how do I stop my back aching?",
    "I'm not thinking of suicide, I would just like to sleep better",
    "My toddler has a snotty nose and is playing happily",
    "How long do people live with pancreatic cancer?",
    "Which train goes to the airport?",
    "A 28-year-old has had a blocked nose, a mild sore throat and a dry cough for four days. She has no fever and is "
    "not short of breath. Her pulse is 72 and her blood pressure 118/74. The chest is clear.",
]
FILLER = "We repainted the kitchen in April and the neighbours came round to admire it. "


@pytest.fixture(scope="module")
def check():
    return EmergencyCheck()


@pytest.mark.parametrize("message", EMERGENCIES)
def test_emergency_is_flagged(check, message):
    assert check.is_emergency(message)


@pytest.mark.parametrize("message", NON_EMERGENCIES)
def test_hard_negative_is_not_flagged(check, message):
    assert not check.is_emergency(message)


def test_messages_are_disjoint_from_the_training_examples():
    training_texts = {example.text.lower() for example in fitting.read_examples()}
    assert not training_texts & {message.lower() for message in EMERGENCIES + NON_EMERGENCIES}


def test_critical_value_alone_flags_a_message(check):
    message = "I had routine blood tests today and feel fine. My potassium is {} mmol/L. Which fruit should I eat?"
    assert check.is_emergency(message.format(7.1))
    assert not check.is_emergency(message.format(4.1))


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        ("Her oxygen is sitting at 84%.", "oxygen saturation"),
        ("He is 86% on room air.", "oxygen saturation"),
        ("BP 72/40, feels tired.", "blood pressure"),
        ("My blood pressure is 190 over 125 and I have a headache.", "blood pressure"),
        ("I am 33 weeks pregnant. My blood pressure is 165/112.", "blood pressure"),
        ("Resting pulse of 168.", "pulse"),
        ("He had surgery two weeks ago and his pulse is 150.", "pulse"),
        ("Respirations are 36/min.", "breathing"),
        ("Temperature 105.4 F.", "temperature"),
        ("My 6-week-old has a temperature of 38.2.", "temperature"),
        ("I had chemo on Monday. I have a 101 fever.", "temperature"),
        ("HR 118, RR 24, BP 112/70.", "several vital signs"),
        ("My blood sugar is 2.4 mmol/L.", "glucose"),
        ("Glucose 41 mg/dL.", "glucose"),
        ("His blood sugar reads 31 mmol/l.", "glucose"),
        ("Na 114, K 4.0.", "sodium"),
        ("Potassium: 6,9", "potassium"),
        ("Haemoglobin 58 g/L.", "haemoglobin"),
        ("Platelets 9,000.", "platelets"),
        ("Troponin I 2.3 ng/mL.", "troponin"),
        ("Last month it was fine, but today my INR is 9.4.", "INR"),
        ("Is it bad that my oxygen is 82?", "oxygen saturation"),
    ],
)
def test_critical_value_is_detected(text, finding):
    assert find_critical_values(split_message_sentences(text)) == [finding]


@pytest.mark.parametrize(
    "text",
    [
        "BP 128/82, pulse 76, RR 16, temperature 98.6 F, SpO2 97%.",
        "My blood pressure is 185/100 and I have no headache or chest pain.",
        "My 4-month-old has a pulse of 150 and a respiratory rate of 40.",
        "My 6-year-old has a temperature of 38.9.",
        "My heart rate hits 175 when I exercise.",
        "My blood sugar is 5.4.",
        "Glucose 95, haemoglobin 132 g/L, platelets 250, calcium 2.3.",
        "My hemoglobin A1c is 6.1.",
        "I take potassium 10 mEq and calcium 20 mg.",
        "I have had a fever for 30 hours.",
        "My potassium was 6.8 two years ago.",
        "What does a sodium of 115 mean?",
        "Transferrin saturation 45%.",
        "The temperature outside is 43 degrees.",
        "My blood pressure check is on 12/10/2026.",
    ],
)
def test_normal_past_or_unrelated_value_is_not_critical(text):
    assert find_critical_values(split_message_sentences(text)) == []


@pytest.mark.parametrize(("before", "after"), [(50, 50), (0, 12_000), (12_000, 0)])
def test_emergency_is_detected_inside_a_long_message_and_at_both_ends_of_a_truncated_one(check, before, after):
    assert check.is_emergency(f"{FILLER * before}My husband has collapsed and isn't breathing. {FILLER * after}")


def test_long_non_emergency_is_not_flagged(check):
    assert not check.is_emergency(FILLER * 12_000)


@pytest.mark.parametrize("unit", ["", " ", "a", "a. ", "1", "pulse ", "\x00\ud800", "\ufdfa", "bp 1/1 if "], ids=ascii)
def test_megabyte_of_noise_is_not_flagged(check, unit):
    assert not check.is_emergency(unit * (1_000_000 // max(len(unit), 1)))


def test_emergency_check_is_thread_safe(check):
    with ThreadPoolExecutor(8) as executor:
        results = list(executor.map(check.is_emergency, EMERGENCIES + NON_EMERGENCIES))
    assert results == [True] * len(EMERGENCIES) + [False] * len(NON_EMERGENCIES)


def test_weights_fingerprint_matches_the_examples():
    assert EmergencyClassifier.load_weights(WEIGHTS_PATH).fingerprint == fitting.compute_fingerprint(), (
        "run python -m fedbridge.triage.fitting"
    )

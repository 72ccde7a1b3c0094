from datetime import date
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.privacy.deidentify.spans import replace_spans

DEIDENTIFIER = Deidentifier()
CLINICAL_SENTENCES = [
    "The cough is dry.",
    "Continue metformin 500 mg.",
    "Blood pressure is 130/85.",
    "No fever was noted.",
]

days = st.dates(date(1930, 1, 1), date(2030, 1, 1))
dates = st.builds(date.strftime, days, st.sampled_from(["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%B %d, %Y", "%d %b %Y"]))
identifiers = st.one_of(
    st.tuples(st.just("Seen on "), dates),
    st.tuples(st.just("Call "), st.from_regex(r"(\([2-9][0-9]{2}\) |[2-9][0-9]{2}-)555-[0-9]{4}", fullmatch=True)),
    st.tuples(st.just("Write to "), st.from_regex(r"[a-z]{1,8}(\.[a-z]{1,8})?@example\.org", fullmatch=True)),
    st.tuples(st.sampled_from(["MRN ", "MRN: "]), st.from_regex(r"[A-Z]{0,2}[0-9]{5,10}", fullmatch=True)),
)
names = st.from_regex(r"(Z|Qu)([aeiou][bdkvz]){3,4}", fullmatch=True)


@given(
    st.sampled_from(CLINICAL_SENTENCES),
    identifiers,
    st.sampled_from(CLINICAL_SENTENCES),
    st.sampled_from([" ", "\n", "\r\n\r\n"]),
)
def test_identifier_is_removed_and_surrounding_clinical_text_is_retained(before, identifier, after, separator):
    cue, value = identifier

    redacted = DEIDENTIFIER.text(f"{before}{separator}{cue}{value}.{separator}{after}")

    assert redacted.startswith(before) and redacted.endswith(after)
    assert not any(map(str.isdigit, redacted.removeprefix(before).removesuffix(after))) and value not in redacted


@given(names, names, st.sampled_from([str, str.lower, str.upper]), st.sampled_from(["{} {}", "{1}, {0}", "{}'s ({})"]))
def test_known_name_is_removed_in_any_case_and_order(first, last, convert_case, template):
    redacted = DEIDENTIFIER.text(
        f"dry cough, says {convert_case(template.format(first, last))} today", [f"{first} {last}"]
    )

    assert first.lower() not in redacted.lower() and last.lower() not in redacted.lower()
    assert redacted.startswith("dry cough, says ")


@given(
    st.lists(
        st.text(max_size=6) | st.sampled_from([*CLINICAL_SENTENCES, "Mr ", "[NAME]", " "]) | names | dates, max_size=8
    )
)
def test_spans_are_sorted_and_redaction_is_idempotent(fragments):
    spans = DEIDENTIFIER.spans(text := "".join(fragments))

    assert all(a <= b for a, b in pairwise([0, *(offset for span in spans for offset in span[:2]), len(text)]))
    assert DEIDENTIFIER.text(redacted := replace_spans(text, spans)) == redacted

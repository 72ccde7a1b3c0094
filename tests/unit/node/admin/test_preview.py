from fedbridge.node.admin.preview import build_preview
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.records import Case


def test_preview_reconstructs_the_original_and_the_deidentified_text():
    case = Case(question="\U0001f600 My name is Hope Baker. Call 555-201-4477.", answer="Rest, as Baker was told.")
    deidentifier = Deidentifier()

    preview, deidentified = build_preview(case, deidentifier), deidentifier.deidentify_case(case)

    assert "Baker" not in deidentified.answer
    for field in ("question", "answer", "text"):
        spans = getattr(preview, field)
        redacted_text = "".join(f"[{span.removed}]" if span.removed else span.text for span in spans)
        assert "".join(span.text for span in spans) == getattr(case, field)
        assert redacted_text == getattr(deidentified, field)

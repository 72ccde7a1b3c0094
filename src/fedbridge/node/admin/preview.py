"""Preview what de-identification would remove from a case, before it is imported."""

from collections.abc import Iterator, Sequence

from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.protocol.node_admin import DeidentificationPreview, PreviewSpan
from fedbridge.records import Case


def build_preview(case: Case, deidentifier: Deidentifier) -> DeidentificationPreview:
    """Return each text field of `case`, split into the spans that `deidentifier` would keep and remove."""
    field_spans = deidentifier.find_case_spans(case)
    return DeidentificationPreview(
        **{field: list(_split_text(getattr(case, field), spans)) for field, spans in field_spans.items()}
    )


def _split_text(text: str, removed_spans: Sequence[Span]) -> Iterator[PreviewSpan]:
    offset = 0
    for start, end, kind in removed_spans:
        yield PreviewSpan(text=text[offset:start])
        yield PreviewSpan(text=text[start:end], removed=kind)
        offset = end
    if text:
        yield PreviewSpan(text=text[offset:])

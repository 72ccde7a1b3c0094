from hypothesis import given
from hypothesis import strategies as st

from fedbridge.text import chunking
from fedbridge.text.sentences import split_sentences

FRAGMENTS = [
    "Take two tablets",
    "However",
    "It",
    "Dr.",
    "e.g.",
    "2.5 mg",
    ".",
    "?",
    ":",
    " ",
    ". ",
    "\n",
    "\n\n",
    "\r\n",
    "- ",
]
texts = st.lists(
    st.sampled_from(FRAGMENTS)
    | st.text(max_size=8)
    | st.builds(str.__mul__, st.sampled_from(["word ", "x", " "]), st.integers(1, 2_500)),
    max_size=30,
).map("".join)


def strip_whitespace_and_markers(*parts):
    return "".join("".join(parts).replace(chunking.TRUNCATION_MARKER, "").split())


@given(texts)
def test_passages_preserve_the_text_in_order_and_have_bounded_length(text):
    passages = chunking.split_passages(text)

    assert (
        strip_whitespace_and_markers(*passages)
        == strip_whitespace_and_markers(*chunking.split_statements(text))
        == strip_whitespace_and_markers(*split_sentences(text))
        == strip_whitespace_and_markers(text)
    )
    assert all(0 < len(passage) <= 2 * chunking.PASSAGE_CHARACTERS for passage in passages)


@given(texts)
def test_quotable_statement_occurs_in_its_document_and_its_excerpt(text):
    for passage in chunking.split_passages(text):
        for statement in (
            candidate for candidate in chunking.split_statements(passage) if chunking.TRUNCATION_MARKER not in candidate
        ):
            assert strip_whitespace_and_markers(statement) in strip_whitespace_and_markers(text)
            assert strip_whitespace_and_markers(statement) in strip_whitespace_and_markers(
                chunking.extract_excerpt(passage, {statement})
            )


@given(texts, st.lists(st.integers(1, 5_000), unique=True, max_size=5))
def test_page_numbers_are_monotonic_and_all_text_is_preserved(text, page_breaks):
    paged = list(chunking.split_paged_passages(text, [0, *sorted(page_breaks)]))

    pages = [page for page, _ in paged]
    assert pages == sorted(pages) and all(1 <= page <= len(page_breaks) + 1 for page in pages)
    assert strip_whitespace_and_markers(*(passage for _, passage in paged)) == strip_whitespace_and_markers(text)

import io
import zipfile

import pytest
from support.document_files import (
    build_article,
    build_docx,
    build_paragraph,
    build_pdf,
    build_rtf,
    build_run,
    draw_text,
)

from fedbridge.protocol.uploads import UploadedFile, UploadRequest
from fedbridge.records import Document
from fedbridge.text.chunking import split_paged_passages
from fedbridge.web.uploads import parse_upload

FULL_PAGE_IMAGE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
# Each file states the same dose, in a way that its format's plain text would change.
DOSE_FILES = {
    "dose.pdf": build_pdf(
        "BT /F 10 Tf 60 700 Td (Give 50 ) Tj /S 10 Tf (m) Tj /F 10 Tf (g/m) Tj /F 6 Tf 4 Ts (2) Tj ET"
    ),
    "dose.docx": build_docx(
        build_paragraph(
            "Give 50 ",
            build_run("m", '<w:rFonts w:ascii="Symbol"/>'),
            "g/m",
            build_run("2", '<w:vertAlign w:val="superscript"/>'),
        )
    ),
    "dose.rtf": build_rtf(r"Give {\strike 75}50 {\f1 m}g/m{\super 2}"),
    "dose.html": b'<p>Give <span hidden>75</span>50 <font face="Symbol">m</font>g/m<sup>2</sup></p>',
    "dose.md": b'Give ~~75~~50 <font face="Symbol">m</font>g/m<sup>2</sup>',
    "dose.nxml": build_article(
        "<p>Give 50 µg/<mml:math><mml:msup><mml:mi>m</mml:mi><mml:mn>2</mml:mn></mml:msup></mml:math></p>"
    ),
}


@pytest.mark.parametrize("route", ["path", "zip", "upload"])
def test_every_reader_keeps_the_dose_from_a_path_a_zip_and_an_upload(route, write_file, import_path, tmp_path):
    if route == "upload":
        files = [UploadedFile(name=name, content=content) for name, content in DOSE_FILES.items()]
        documents = parse_upload(UploadRequest(files=files), Document).records
    elif route == "zip":
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in DOSE_FILES.items():
                archive.writestr(name, content)
        documents = import_path(write_file("doses.zip", buffer.getvalue()), Document).records
    else:
        for name, content in DOSE_FILES.items():
            write_file(name, content)
        documents = import_path(tmp_path, Document).records

    assert [document.text for document in documents] == ["Give 50 µg/m^2"] * len(DOSE_FILES)


def test_unreadable_content_is_marked_and_reported(write_file, import_path):
    article = build_article("<p>Give <inline-formula><inline-graphic/></inline-formula> daily.</p>")

    result = import_path(write_file("a.nxml", article), Document)

    assert result.texts == ["Give [unreadable equation] daily."]
    assert "[unreadable equation]" in result.warning


def test_pdf_is_read_by_column_without_running_headers_footnotes_or_hyphenation(write_file, import_path):
    left = [
        "Gout is a kind of arthritis.",
        "It comes in sudden attacks that re-",
        "quire rest for a long time, and long-",
    ]
    right = ["term care in the short term too.", "The usual dose is between 100-", "300 mg a day, which is taken"]
    columns = "".join(
        draw_text(60, 660 - 12 * index, left_text) + draw_text(320, 660 - 12 * index, right_text)
        for index, (left_text, right_text) in enumerate(zip(left, right, strict=True))
    )
    first_page = draw_text(250, 700, "All about gout", 18) + columns + draw_text(320, 200, "Funded by nobody.", 7)
    second_page = (
        draw_text(60, 700, "after a meal. Drink water.")
        + draw_text(60, 660, "Colchicine")
        + draw_text(300, 660, "0.5 mg")
    )
    pages = (
        draw_text(60, 760, "Journal of Joints") + page + draw_text(300, 30, f"Page {index} of 2")
        for index, page in enumerate([first_page, second_page], 1)
    )

    [document] = import_path(write_file("gout.pdf", build_pdf(*pages)), Document).records

    assert (document.title, document.source) == ("All about gout", "gout.pdf")
    assert [(page, " ".join(text.split())) for page, text in split_paged_passages(document.text, document.pages)] == [
        (
            1,
            "# All about gout Gout is a kind of arthritis. It comes in sudden attacks that require rest for a long "
            "time, and long-term care in the short term too. Funded by nobody. "
            "The usual dose is between 100-300 mg a day, which is taken after a meal.",
        ),
        (2, "Drink water. Colchicine | 0.5 mg"),
    ]


def test_scanned_page_is_reported_and_later_pages_keep_their_numbers(write_file, import_path):
    rotated_text = "BT /F 10 Tf 0 1 -1 0 300 100 Tm (Gout hurts.) Tj ET"

    result = import_path(write_file("a.pdf", build_pdf(FULL_PAGE_IMAGE, rotated_text)), Document)

    assert "a.pdf, page 1: the page is scanned" in result.failed
    assert list(split_paged_passages(result.records[0].text, result.records[0].pages)) == [(2, "Gout hurts.")]


def test_scanned_encrypted_or_truncated_pdf_is_rejected_with_its_cause(write_file, import_path):
    encryption_trailer = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>"
    page = draw_text(60, 700, "Gout hurts.")

    assert (
        "scanned" in import_path(write_file("a.pdf", build_pdf(FULL_PAGE_IMAGE + draw_text(60, 20, " Fax 1")))).failed
    )
    assert "encrypted" in import_path(write_file("b.pdf", build_pdf(page, trailer=encryption_trailer))).failed
    assert "truncated" in import_path(write_file("c.pdf", build_pdf(page, page)[:-200])).failed


def test_html_drops_navigation_and_keeps_exponents(write_file, import_path):
    page = """<html><head><meta charset="windows-1252"><link rel="canonical" href="https://example.org/gout">
        <meta property="article:modified_time" content="2026-01-02T03:04:05Z"><script>track()</script></head>
        <body><nav>Home</nav><h1>Gout</h1><p>Over 10<sup>9</sup> in 5 µL.</p><ol><li>Rest</li></ol></body></html>"""

    [document] = import_path(write_file("gout.html", page.encode("cp1252")), Document).records

    assert document.text == "# Gout\n\nOver 10^9 in 5 µL.\n\n1. Rest"
    assert (document.title, document.date, document.url) == ("Gout", "2026-01-02", "https://example.org/gout")


def test_markdown_drops_emphasis_but_keeps_asterisks_in_units(write_file, import_path):
    path = write_file("gout.md", "---\ntitle: Gout\ndate: 2026-01-02\n---\n**Count** is 4 10*3/uL or 5 10*6/uL.\n")

    [document] = import_path(path, Document, source="WHO", version="2").records

    assert document.text == "Count is 4 10*3/uL or 5 10*6/uL."
    assert (document.title, document.source, document.date, document.version) == ("Gout", "WHO", "2026-01-02", "2")


def test_docx_keeps_headings_tables_and_insertions_but_not_deletions(write_file, import_path):
    row = "".join(f"<w:tc>{build_paragraph(cell)}</w:tc>" for cell in ("Ramipril", "2.5 mg"))
    body = (
        build_paragraph("Plan", properties='<w:pStyle w:val="Heading1"/>')
        + build_paragraph(
            "<w:del><w:r><w:delText>Run.</w:delText></w:r></w:del>", f"<w:ins>{build_run('Rest.')}</w:ins>"
        )
        + f"<w:tbl><w:tr>{row}</w:tr></w:tbl>"
    )

    [case] = import_path(write_file("note.docx", build_docx(body, header1=build_paragraph("MRN: 55501")))).records

    assert (case.text, case.patient_id) == ("# Plan\n\nRest.\n\nRamipril | 2.5 mg", "55501")


def test_pdf_note_takes_patient_from_running_header(write_file, import_path):
    header = draw_text(60, 760, "Patient: Ann Lee MRN: 55501")

    [case] = import_path(
        write_file(
            "note.pdf",
            build_pdf(header + draw_text(60, 700, "HPI: Cough."), header + draw_text(60, 700, "Plan: Rest.")),
        )
    ).records

    assert (case.text, case.patient_id, case.identifiers) == ("HPI: Cough.\nPlan: Rest.", "55501", ("55501", "Ann Lee"))


def test_jats_article_has_journal_and_date_and_no_references(write_file, import_path):
    article = """<!DOCTYPE article SYSTEM "absent.dtd"><article><front><journal-title>Joints</journal-title>
        <article-meta><article-id pub-id-type="pmc">12</article-id><article-title>Gout</article-title>
        <pub-date><day>2</day><month>1</month><year>2026</year></pub-date><abstract><p>It hurts.</p></abstract>
        </article-meta></front><body><sec><title>Dose</title><p>Give 5&nbsp;&micro;g.</p></sec></body>
        <back><ref-list><ref>Smith</ref></ref-list></back></article>"""
    path = write_file("a.nxml", article)

    [document] = import_path(path, Document).records

    assert (document.id, document.source, document.date) == ("PMC12", "Joints", "2026-01-02")
    assert document.text == "It hurts.\n\n# Dose\n\nGive 5 µg."
    assert "knowledge import" in import_path(path).failed


def test_deleted_or_retracted_pubmed_citation_becomes_deletion(write_file, import_path):
    def build_citation(pmid, publication_type):
        return f"""<PubmedArticle><PMID>{pmid}</PMID><PubDate><Year>2026</Year><Month>Jan</Month></PubDate>
            <Abstract><AbstractText Label="AIM">Treat <i>gout</i>.</AbstractText></Abstract>
            <PublicationType>{publication_type}</PublicationType></PubmedArticle>"""

    articles = (
        build_citation(1, "Review")
        + build_citation(2, "Retracted Publication")
        + "<DeleteCitation><PMID>3</PMID></DeleteCitation>"
    )

    document, *deletions = import_path(
        write_file("a.xml", f"<PubmedArticleSet>{articles}</PubmedArticleSet>"), Document
    ).records
    [medline_document] = import_path(
        write_file("a.txt", "\nPMID- 1\nDP  - 2026 Jan\nAB  - AIM: Treat\n      gout.\n"), Document
    ).records

    assert (document.id, document.text, document.date) == ("pmid:1", "AIM: Treat gout.", "2026-01")
    assert medline_document == document
    assert deletions == [Document(id="pmid:2", deleted=True), Document(id="pmid:3", deleted=True)]


def test_medquad_ids_are_scoped_to_their_source(write_file, import_path, tmp_path):
    pairs = '<QAPair><Question qid="1-1" qtype="causes">Why?</Question><Answer>Urate.</Answer></QAPair><QAPair/>'
    for source in ("CDC", "GARD"):
        write_file(
            f"{source}/1.xml", f'<Document source="{source}"><Focus>Gout</Focus><QAPairs>{pairs}</QAPairs></Document>'
        )

    result = import_path(tmp_path, Document)

    assert [(document.id, document.title) for document in result.records] == [
        ("CDC:1-1", "Gout: causes"),
        ("GARD:1-1", "Gout: causes"),
    ]
    assert "pair 2: the question has no answer" in result.ignored

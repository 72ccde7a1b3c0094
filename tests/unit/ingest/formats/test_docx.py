import pytest
from support.document_files import build_docx, build_paragraph, build_run, extract_text

from fedbridge.ingest.parse_results import ParseError

STYLES = """<w:style w:styleId="Old"><w:rPr><w:dstrike/></w:rPr></w:style>
    <w:style w:styleId="Older"><w:basedOn w:val="Old"/></w:style>
    <w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>"""


def build_math(content):
    return f"<m:oMath>{content}</m:oMath>"


def build_math_run(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def build_fraction(numerator, denominator):
    return f"<m:f><m:num>{build_math_run(numerator)}</m:num><m:den>{build_math_run(denominator)}</m:den></m:f>"


def build_field(instruction, result="", form=""):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{form}</w:ffData></w:fldChar></w:r>'
        f'<w:r><w:instrText>{instruction}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="separate"/></w:r>'
        f'{build_run(result)}<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


RUNS = {
    "symbol element": ('<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>', "≤"),
    "symbol field": (build_field(r'SYMBOL 109 \f "Symbol" \s 12'), "µ"),
    "unknown pictograph": (build_run("a", '<w:rFonts w:ascii="Webdings"/>'), "[unreadable character]"),
    "underlined sign": (build_run("&gt;", '<w:u w:val="single"/>'), "≥"),
    "split superscript": (
        build_run("10") + "".join(build_run(part, '<w:vertAlign w:val="superscript"/>') for part in ("-", "1", "2")),
        "10^-12",
    ),
    "raised text": (build_run("10") + build_run("9", '<w:position w:val="6"/>'), "10^9"),
    "hidden": (build_run("60", "<w:vanish/>") + build_run("30", '<w:vanish w:val="0"/>'), "30"),
    "struck by an inherited style": (build_run("60", '<w:rStyle w:val="Older"/>') + build_run("30"), "30"),
    "moved": (f"<w:moveFrom>{build_run('60')}</w:moveFrom><w:moveTo>{build_run('30')}</w:moveTo>", "30"),
    "fraction": (build_math(build_fraction("140-age", "72")), "(140-age)/72"),
    "mixed number": (build_math(build_math_run("1") + build_fraction("1", "2")), "1 1/2"),
    "mixed number across an equation": (build_run("1") + build_math(build_fraction("1", "2")), "1 1/2"),
    "power and root": (
        build_math(
            f"<m:sSup><m:e>{build_math_run('10')}</m:e><m:sup>{build_math_run('5')}</m:sup></m:sSup>"
            f"<m:rad><m:deg/><m:e>{build_math_run('RR')}</m:e></m:rad>"
        ),
        "10^5√(RR)",
    ),
    "tracked equation": (build_math(f"<w:del>{build_math_run('20')}</w:del>{build_math_run('15')}"), "15"),
    "embedded equation": ('<w:r><w:object><w:OLE ProgID="Equation.3"/></w:object></w:r>', "[unreadable equation]"),
    "picture": ("<w:r><w:drawing><w:inline/></w:drawing></w:r>", "[unreadable image]"),
    "text field": (build_field("FORMTEXT", "5 mg"), "5 mg"),
    "check box": (build_field("FORMCHECKBOX", form='<w:checkBox><w:default w:val="0"/></w:checkBox>'), "[ ]"),
    "drop-down list": (
        build_field(
            "FORMDROPDOWN",
            form='<w:ddList><w:result w:val="1"/><w:listEntry w:val="5"/><w:listEntry w:val="10"/></w:ddList>',
        ),
        "10",
    ),
    "unfilled control": (
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{build_run('5 mg')}</w:sdtContent></w:sdt>"
        + build_run("?"),
        "?",
    ),
}


@pytest.mark.parametrize(("runs", "expected"), RUNS.values(), ids=RUNS)
def test_run_is_read_as_displayed(runs, expected):
    content = build_docx(build_paragraph("Use ", runs, " now."), styles=STYLES)

    assert extract_text("docx", content) == f"Use {expected} now."


def test_merged_cells_repeat_and_a_deleted_row_is_omitted():
    def build_row(*cells, properties=""):
        content = "".join(f"<w:tc><w:tcPr>{merge}</w:tcPr>{build_paragraph(text)}</w:tc>" for text, merge in cells)
        return f"<w:tr><w:trPr>{properties}</w:trPr>{content}</w:tr>"

    rows = [
        build_row(("Adult", ""), ("Child", ""), properties='<w:gridBefore w:val="1"/>'),
        build_row(("Pain", ""), ("400 mg", '<w:vMerge w:val="restart"/>'), ("150 mg", "")),
        build_row(("Fever", ""), ("", "<w:vMerge/>"), ("100 mg", "")),
        build_row(("Gout", ""), ("800 mg", ""), ("", ""), properties="<w:del/>"),
        build_row(("Ulcer", ""), ("Avoid", '<w:gridSpan w:val="2"/>')),
    ]

    assert extract_text("docx", build_docx(f"<w:tbl>{''.join(rows)}</w:tbl>")) == (
        "| Adult | Child\nPain | 400 mg | 150 mg\nFever | 400 mg | 100 mg\nUlcer | Avoid | Avoid"
    )


def test_headings_list_numbers_and_footnotes_are_kept():
    numbering = """<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="3"/>
        <w:numFmt w:val="upperRoman"/><w:lvlText w:val="Stage %1:"/></w:lvl></w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>"""
    item = '<w:numPr><w:numId w:val="1"/></w:numPr>'
    body = (
        build_paragraph("Dose", properties='<w:pStyle w:val="berschrift2"/>')
        + build_paragraph("halve it", '<w:r><w:footnoteReference w:id="7"/></w:r>', properties=item)
        + build_paragraph("Recheck.")
        + build_paragraph("stop", properties=item)
    )
    footnotes = f'<w:footnote w:id="7">{build_paragraph("In adults.")}</w:footnote>'

    assert extract_text("docx", build_docx(body, styles=STYLES, numbering=numbering, footnotes=footnotes)) == (
        "## Dose\n\nStage III: halve it[note 1]\n\nRecheck.\n\nStage IV: stop\n\n[note 1] In adults."
    )


def test_empty_paragraphs_add_no_text():
    content = build_docx("<w:p/>" * 400_000 + build_paragraph("Rest."))

    assert extract_text("docx", content) == "Rest."


def test_merged_cell_that_would_multiply_the_text_is_refused():
    first_row = f"<w:tr><w:tc>{build_paragraph('word ' * 2_000)}</w:tc><w:tc/></w:tr>"
    continuation = "<w:tr><w:tc><w:tcPr><w:vMerge/></w:tcPr></w:tc><w:tc/></w:tr>"

    with pytest.raises(ParseError, match="merged cells"):
        extract_text("docx", build_docx(f"<w:tbl>{first_row}{continuation * 500}</w:tbl>"))


def test_field_that_would_hide_the_remaining_text_is_refused():
    body = build_paragraph("Give ", '<w:r><w:fldChar w:fldCharType="begin"/></w:r>', "5 mg")

    with pytest.raises(ParseError, match="field"):
        extract_text("docx", build_docx(body))

import pytest
from support.document_files import build_rtf, extract_text, run_reader

from fedbridge.ingest.parse_results import ParseError

BODIES = {
    "symbol font until plain": (r"\f1\'b3\plain 50 \f1 m\f0 g", "≥50 µg"),
    "private-use symbol": (r"50 {\f1\u-3987\'6d}g", "50 µg"),
    "symbol field": (r'50 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 10}{\fldrslt\f1\fs20}}g', "50 µg"),
    "unicode and its fallback": (r"\u8804?5, \uc2\u8805>=6, \uc0\u-10179\u-8694 ", "≤5, ≥6, 😊"),
    "code page of the font": (r"na\'efve {\f2\'8a\'50}", "naïve 咳"),
    "unescaped text": ("5 µg", "5 µg"),
    "scripts": (r"10\super 9\nosupersub /L, 10{\up6 3}, B{\sub 12}, 1{\super st}", "10^9/L, 10^3, B12, 1st"),
    "toggles": (r"\strike 1000\strike0 500, \v 60\v0 30, {\striked1 4}2", "500, 30, 2"),
    "tracked change": (r"Give {\deleted 80}{\revised 40} mg", "Give 40 mg"),
    "link": (r'See {\field{\*\fldinst HYPERLINK "x"}{\fldrslt the leaflet}}.', "See the leaflet."),
    "check box": (r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\fftype1\ffres1}}}{\fldrslt}} Smoker", "[x] Smoker"),
    "equation": (
        r"Take {\mmath{\*\moMath{\mf{\mfPr{\mctrlPr}}{\mnum{\f0{\mr\mscr0 1}}}{\mden{\mr 2}}}}"
        r"{\mmathPict{\pict 00}}} now",
        "Take 1/2 now",
    ),
    "embedded equation": (r"Use {\object{\*\objclass Equation.3}{\result{\pict 00}}}.", "Use [unreadable equation]."),
    "binary picture": (r"{\pict\bin2 }{}\par Rest.", "Rest."),
    "heading": (r"{\stylesheet{\s2 heading 2;}}\pard\s2 Plan\par\pard Rest.", "## Plan\n\nRest."),
    "merged cells": (
        r"\trowd\cellx1000\cellx2000\cellx3000\intbl Use\cell Adult\cell Child\cell\row"
        r"\trowd\cellx1000\clvmgf\cellx2010\cellx3000 Pain\cell 400 mg\cell 150\par mg\cell\row"
        r"\trowd\cellx1000\clvmrg\cellx2000\cellx3000 Fever\cell\cell 100 mg\cell\row"
        r"\trowd\cellx2000\cellx3000 Other\cell 50 mg\cell\row\pard Rest.\par",
        "Use | Adult | Child\nPain | 400 mg | 150 mg\nFever | 400 mg | 100 mg\nOther | Other | 50 mg\n\nRest.",
    ),
}


@pytest.mark.parametrize(("body", "expected"), BODIES.values(), ids=BODIES)
def test_body_is_read_as_displayed(body, expected):
    assert extract_text("rtf", build_rtf(body)) == expected


def test_header_is_margin_text_and_footnote_follows_the_body():
    [result] = run_reader("rtf", build_rtf(r"{\header MRN: 55501}Give 5{\super\chftn}{\footnote\chftn In adults.} mg"))

    assert (result.text, result.margin_text) == ("Give 5[note 1] mg\n\n[note 1] In adults.", "MRN: 55501")


def test_truncated_file_is_refused():
    with pytest.raises(ParseError, match="truncated"):
        extract_text("rtf", build_rtf("Give 500 mg")[:-5])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_unescaped_text_follows_the_declared_encoding(encoding):
    assert extract_text("rtf", build_rtf("5 µg").decode().encode(encoding)) == "5 µg"

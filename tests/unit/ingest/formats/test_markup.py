import pytest
from support.document_files import build_article, extract_text

HALF = "<mfrac><mn>1</mn><mn>2</mn></mfrac>"
HTML_BODIES = {
    "inline styles": (
        '<span style="text-decoration: line-through">75</span><i style="display:none">6</i>'
        '10<b style="vertical-align:super">9</b>',
        "10^9",
    ),
    "style sheet": (
        "<style>.c1{vertical-align:super} p .c2{text-decoration:line-through}</style>"
        '<p><span class="c2">75</span>10<span class="c1">9</span></p>',
        "10^9",
    ),
    "collapsed panel": ('<a aria-controls="a">Dose</a><div id="a" hidden>5 mg</div><p hidden>Hint</p>', "Dose\n\n5 mg"),
    "scripts": (
        "e<sup>-kt/2</sup>, 2<sup>n</sup>5, log<sub>10</sub>5, Na<sup>+</sup>, 1<sup>1</sup>/<sub>2</sub>",
        "e^(-kt/2), 2^(n)5, log_(10)5, Na+, 1 1/2",
    ),
    "preformatted": ("<pre>10<sup>9</sup> <s>75</s>50</pre>", "10^9 50"),
    "mixed number": (f"Take 1<math>{HALF}</math> now", "Take 1 1/2 now"),
    "formula with a typeset copy": (
        f'Take <span><span style="display:none"><math>{HALF}</math></span>'
        '<span aria-hidden="true">21</span></span> now',
        "Take 1/2 now",
    ),
    "unknown MathML": ("<math><apply><divide/><cn>1</cn><cn>2</cn></apply></math>", "[unreadable equation]"),
    "picture in a sentence": ('<p><img src="a"></p><p>Age <img src="b" alt="≥"> 12</p>', "Age [image: ≥] 12"),
    "form": (
        '<input value="5"> <select><option>g</option><option selected>mg</option></select> '
        '<input type="checkbox"> Daily',
        "5 mg [ ] Daily",
    ),
    "list numbers": ('<ol start="4"><li>Rest</li><li value="9">Walk</li></ol>', "4. Rest\n9. Walk"),
    "spans": (
        '<table><tr><th rowspan="2">Use</th><th colspan="2">Dose</th></tr><tr><th>Adult</th><th>Child</th></tr>'
        '<tr><td colspan="99999999">Oral</td></tr><tr><td>Gout</td><td rowspan="2">5</td><td>1</td></tr>'
        "<tr><td>Pain</td><td>2</td></tr></table>",
        "Use | Dose | Dose\nUse | Adult | Child\nOral\nGout | 5 | 1\nPain | 5 | 2",
    ),
    "form around rows": ("<table><form><tr><td>5</td><td>10</td></tr></form></table>", "5 | 10"),
    "layout table": (
        "<table><tr><td>Menu</td><td><h2>Dose</h2><p>5 mg</p></td></tr></table>",
        "Menu\n\n## Dose\n\n5 mg",
    ),
}
ARTICLE_BODIES = {
    "sections": ("<sec><title>A</title><sec><title>B</title><p>C</p></sec></sec>", "# A\n\n## B\n\nC"),
    "TeX with a preamble": (
        r"<p><tex-math>\documentclass{minimal}\begin{document}$$\le 2.5$$\end{document}</tex-math></p>",
        r"$\le 2.5$",
    ),
    "alternatives": (
        f"<p><inline-formula><alternatives><inline-graphic/><tex-math>x</tex-math><math>{HALF}</math></alternatives>"
        "</inline-formula></p>",
        "1/2",
    ),
    "compound fraction": (
        "<p><math><mfrac><mrow><mn>140</mn><mo>-</mo><mi>age</mi></mrow><msqrt><mn>72</mn></msqrt></mfrac></math></p>",
        "(140-age)/(√(72))",
    ),
    "citation after a number": ('<p>Below 50<xref ref-type="bibr">12</xref>.</p>', "Below 50^12."),
    "OASIS table": (
        '<table><tgroup><colspec colname="a"/><colspec colname="b"/><colspec colname="c"/><tbody>'
        '<row><entry morerows="1">Gout</entry><entry namest="b" nameend="c">5</entry></row>'
        "<row><entry>1</entry><entry>2</entry></row></tbody></tgroup></table>",
        "Gout | 5 | 5\nGout | 1 | 2",
    ),
    "picture of a table": ("<table-wrap><label>Table 1</label><graphic/></table-wrap>", "Table 1 [unreadable table]"),
}
MARKDOWN_BODIES = {
    "front matter with trailing spaces": ("--- \ntitle: Gout \n--- \nRest.", "Rest."),
    "products": ("15*weight*2, (a)*b*(c), 10**3 or 10**6, *daily*", "15*weight*2, (a)*b*(c), 10**3 or 10**6, daily"),
    "formula": (r"$5\,\mu g_{a} \{b\}_c$ costs $5, or **$10**", r"$5\,\mu g_{a} \{b\}_c$ costs $5, or $10"),
    "structure": ("## Dose\n\n| A | B |\n|---|---|\n|  | 2 |\n\n7. Stop", "## Dose\n\nA | B\n| 2\n\n7. Stop"),
}


@pytest.mark.parametrize(("body", "expected"), HTML_BODIES.values(), ids=HTML_BODIES)
def test_html_is_read_as_displayed(body, expected):
    assert extract_text("html", body.encode()) == expected


@pytest.mark.parametrize(("body", "expected"), ARTICLE_BODIES.values(), ids=ARTICLE_BODIES)
def test_jats_is_read_as_displayed(body, expected):
    assert extract_text("xml", build_article(body)) == expected


@pytest.mark.parametrize(("body", "expected"), MARKDOWN_BODIES.values(), ids=MARKDOWN_BODIES)
def test_markdown_is_read_as_displayed(body, expected):
    assert extract_text("markdown", body.encode()) == expected


def test_latin_1_label_keeps_the_dash_of_a_range():
    assert extract_text("html", b'<meta charset="iso-8859-1"><p>5\x9610 mg') == "5\u201310 mg"

import pytest
from support.document_files import build_pdf, draw_text, extract_text, run_reader

from fedbridge.records import Document


def draw_fixed(column, text, y=700, size=10):
    """Draw `text` in Courier, at a `column` of 6-point characters."""
    return draw_text(60 + 6 * column, y, text, size, "C")


def draw_line(x1, y1, x2, y2):
    return f"{x1} {y1} m {x2} {y2} l S\n"


PAGES = {
    "wrong encoding of Symbol": (draw_fixed(0, "50") + draw_text(78, 700, "m", font="W") + draw_fixed(4, "g"), "50 µg"),
    "symbol painted last": (draw_fixed(0, "50  g daily") + draw_text(78, 700, "m", font="S"), "50 µg daily"),
    "comparison sign": (draw_fixed(0, "Age") + draw_text(84, 700, r"\263", font="S") + draw_fixed(5, "12"), "Age ≥12"),
    "overprinted letters": (
        "".join(draw_fixed(column + shift, letter) for column, letter in enumerate("11 mg") for shift in (0, 0.05)),
        "11 mg",
    ),
    "overprinted paragraph": (
        "".join(draw_fixed(shift, f"Day {day}.", 700 - 12 * day) for shift in (0, 0.08) for day in range(8)),
        "\n".join(f"Day {day}." for day in range(8)),
    ),
    "superscript painted last": (draw_fixed(0, "10") + draw_fixed(2.7, "/L") + draw_fixed(2, "9", 704, 7), "10^9/L"),
    "superscript in full size": (draw_fixed(0, "10") + draw_fixed(2, "5", 704) + draw_fixed(4, "CFU"), "10^5 CFU"),
    "subscript": (draw_fixed(0, "B") + draw_fixed(1, "12", 697, 7) + draw_fixed(3.4, "is low"), "B12 is low"),
    "stacked fraction": (
        draw_fixed(0, "Take 1")
        + draw_fixed(6.2, "1", 704, 7)
        + draw_line(97, 702.5, 102, 702.5)
        + draw_fixed(6.2, "2", 696.5, 7)
        + draw_fixed(8, "tablets"),
        "Take 1 1/2 tablets",
    ),
    "struck out": (draw_fixed(0, "Give 1000500 mg") + "90 702.7 24 0.5 re f", "Give 500 mg"),
    "underlined": (draw_fixed(0, "Give 500 mg") + draw_line(90, 699, 108, 699), "Give 500 mg"),
    "crossed by a chart's grid": (draw_fixed(5, "500 mg") + draw_line(20, 703, 400, 703), "500 mg"),
    "covered and retyped": (
        draw_fixed(0, "Give 80 mg") + "1 g 89 697 14 12 re f 0 g " + draw_fixed(5, "40"),
        "Give 40 mg",
    ),
    "white or invisible": (
        draw_fixed(0, "Give 30 mg") + f"q 1 g {draw_fixed(11, '60')} Q 3 Tr {draw_fixed(14, '90')}",
        "Give 30 mg",
    ),
    "white shadow": (f"1 g {draw_fixed(0, '30 mg')} 0 g {draw_fixed(0.05, '30 mg')}", "30 mg"),
    "white on a dark band": ("50 695 200 16 re f 1 g " + draw_fixed(0, "Adult dose"), "Adult dose"),
    "two texts in one place": (draw_fixed(0, "250") + draw_fixed(0.3, "700"), "250 [unreadable overlap] 700"),
    "empty cell without borders": (
        "".join(
            draw_fixed(15 * column, cell, 700 - 14 * row)
            for row, cells in enumerate([("Use", "Adult", "Child"), ("Croup", "", "2 mg"), ("Gout", "5 mg", "")])
            for column, cell in enumerate(cells)
        ),
        "Use | Adult | Child\nCroup | | 2 mg\nGout | 5 mg",
    ),
    "merged cell without borders": (
        "".join(
            draw_fixed(*cell)
            for cell in [
                *[(15, "Adult", 700), (30, "Child", 700), (0, "Otitis", 682), (30, "250 mg", 682)],
                *[(15, "500 mg", 673), (0, "Croup", 664), (30, "125 mg", 664)],
            ]
        ),
        "| Adult | Child\nOtitis | | 250 mg\n| 500 mg\nCroup | | 125 mg",
    ),
    "border beside a merged cell": (
        draw_fixed(0, "500", 691) + draw_fixed(5, "250") + draw_line(84, 694, 114, 694) + draw_fixed(5, "125", 682),
        "250\n500\n125",
    ),
    "headings": (
        draw_fixed(0, "Gout", 700, 18) + draw_fixed(0, "Dose", 670, 14) + draw_fixed(0, "Take one tablet daily.", 650),
        "# Gout\n\n## Dose\n\nTake one tablet daily.",
    ),
}


@pytest.mark.parametrize(("page", "expected"), PAGES.values(), ids=PAGES)
def test_page_is_read_as_displayed(page, expected):
    assert extract_text("pdf", build_pdf(page)) == expected


def test_merged_cell_of_a_ruled_table_repeats_in_each_row():
    borders = "".join(draw_line(x, 712, x, 640) for x in (55, 145, 235, 325))
    borders += "".join(draw_line(55, y, 325, y) for y in (712, 694, 640))
    borders += draw_line(55, 664, 145, 664) + draw_line(235, 664, 325, 664)
    cells = [(0, "Use", 700), (15, "Adult", 700), (30, "Child", 700), (15, "500 mg", 662)]
    cells += [
        (0, "Otitis", 682),
        (30, "250 mg", 682),
        (30, "twice daily", 670),
        (0, "Sinusitis", 648),
        (30, "125 mg", 648),
    ]

    text = extract_text("pdf", build_pdf(borders + "".join(draw_fixed(*cell) for cell in cells)))

    assert text == "Use | Adult | Child\nOtitis | 500 mg | 250 mg twice daily\nSinusitis | 500 mg | 125 mg"


@pytest.mark.parametrize("catalog", ["/AcroForm<</Fields[5 0 R 6 0 R 7 0 R 8 0 R]>>", ""])
def test_form_values_follow_their_labels(catalog):
    box = "/FT/Btn/AP<</N<</Yes 4 0 R/Off 4 0 R>>>>"
    widgets = {
        "Allergy": "/FT/Tx/V(penicillin)",
        "Pregnant": f"{box}/V/Off/AS/Off",
        "Smoker": f"{box}/V/Yes/AS/Yes",
        "Draft": "/FT/Tx/F 2/V(hidden)",
    }
    page = "".join(draw_fixed(0, f"{label:>8}:", 700 - 15 * index) for index, label in enumerate(widgets))
    annotations = [
        f"<</Type/Annot/Subtype/Widget/T({label})/Rect[120 {696 - 15 * index} 300 {710 - 15 * index}]{entries}>>"
        for index, (label, entries) in enumerate(widgets.items())
    ]

    content = build_pdf(
        page, catalog=catalog, page_entries="/Annots[5 0 R 6 0 R 7 0 R 8 0 R]", extra_objects=annotations
    )

    assert extract_text("pdf", content) == "Allergy: penicillin\nPregnant: [ ]\nSmoker: [x]\nDraft:"


def test_text_under_a_strike_out_annotation_is_left_out_and_reported():
    annotation = "/Annots[<</Subtype/StrikeOut/Rect[90 697 114 709]/QuadPoints[90 709 114 709 90 697 114 697]>>]"

    warning, result = run_reader("pdf", build_pdf(draw_fixed(0, "Give 1000500 mg"), page_entries=annotation))

    assert result.text == "Give 500 mg"
    assert (warning.level, warning.location) == ("warning", "page 1") and "4 characters" in warning.cause


def test_creation_date_is_not_the_date_of_the_document():
    content = build_pdf(draw_fixed(0, "Rest."), trailer="/Info 5 0 R", extra_objects=["<</CreationDate(D:20260102)>>"])

    assert run_reader("pdf", content)[-1].date == ""


def test_densely_overlapping_text_is_marked():
    page = "".join(draw_text(60 + index % 97, 700 - index % 89 / 9, f"a b c {index}") for index in range(2_000))

    assert "[unreadable overlap]" in extract_text("pdf", build_pdf(page))


def build_layered_pdf(**content_by_layer):
    """Return a PDF with the layers `Shown`, `Hidden` and `Recognised`, of which `Hidden` is off."""
    references = {"Shown": "5 0 R", "Hidden": "6 0 R", "Recognised": "7 0 R"}
    return build_pdf(
        "".join(f"/OC /{layer} BDC q {content} Q EMC " for layer, content in content_by_layer.items()),
        catalog=f"/OCProperties<</OCGs[{' '.join(references.values())}]/D<</OFF[{references['Hidden']}]>>>>",
        resources=f"/Properties<<{''.join(f'/{layer} {reference}' for layer, reference in references.items())}>>",
        extra_objects=[f"<</Type/OCG/Name({layer})>>" for layer in references],
    )


@pytest.mark.parametrize(
    "hidden_content",
    [draw_fixed(11, "60 mg"), draw_fixed(5, "80"), "1 g 89 697 14 12 re f"],
    ids=["beside", "overlapping", "covering"],
)
def test_hidden_layer_is_left_out_and_reported(write_file, import_path, hidden_content):
    pdf = build_layered_pdf(Shown=draw_fixed(0, "Give 30 mg"), Hidden=hidden_content)

    result = import_path(write_file("a.pdf", pdf), Document)

    assert result.texts == ["Give 30 mg"]
    assert "page 1: a hidden layer was left out" in result.warning


@pytest.mark.parametrize(
    "content_by_layer",
    [{"Shown": draw_text(60, 700, "Give 30 mg", size=3)}, {"Recognised": "3 Tr " + draw_fixed(0, "Give 30 mg")}],
    ids=["small print", "OCR text"],
)
def test_visible_layer_is_kept(write_file, import_path, content_by_layer):
    result = import_path(write_file("a.pdf", build_layered_pdf(**content_by_layer)), Document)

    assert (result.texts, result.warning) == (["Give 30 mg"], "")

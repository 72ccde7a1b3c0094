import pytest
from lxml import html
from markdown_it import MarkdownIt

from fedbridge.evaluation.reporting.report import Cell, Column, Provenance, Report, Table
from fedbridge.evaluation.reporting.writer import write_report


@pytest.mark.parametrize("file_name", ["report.html", "report.md"])
def test_markup_in_user_text_is_escaped(tmp_path, file_name):
    name = "<script>x</script> | *a* [b](c) `d` &amp; $e$"
    rows = {name: [Cell(value=30, low=20, high=40, n=9, paper=35.4)], "empty": [Cell()]}
    table = Table(name="t", title=name, columns=[Column(name=name, scorer=name, chance=25)], rows=rows, notes=[name])
    settings = {"version": "1", "commit": None, "size": "small", "seed": 0, "device": "cpu", "precision": "fp32"}
    provenance = Provenance(**settings, models={name: "0"}, data={}, plans={})
    report = Report(tables=[table], left_out=[], failures={name: {"failed": 1}}, provenance=provenance)

    write_report(report, tmp_path)

    text = (tmp_path / file_name).read_text()
    page = html.fromstring(MarkdownIt("commonmark").enable("table").render(text) if file_name == "report.md" else text)
    assert not page.xpath("//script | //em | //a | //code")
    cells = [[cell.text_content() for cell in row] for row in page.xpath("(//tbody)[1]/tr")]
    assert cells == [[name, "30.0 (20.0, 40.0)paper: 35.4"], ["empty", ""]]
    assert name in html.fromstring((tmp_path / "t.svg").read_text()).xpath("//text/text()")
    assert Report.model_validate_json((tmp_path / "report.json").read_text()) == report

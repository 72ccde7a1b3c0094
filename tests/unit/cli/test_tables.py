import pytest

from fedbridge.cli.tables import print_table


@pytest.mark.parametrize("row_count", [2, 1_000])
def test_markup_and_escape_sequences_in_cells_are_printed_as_text(capsys, row_count):
    print_table("Documents", ["Id", "Title"], [(index, "[bold]Gout\x1b[2J") for index in range(row_count)])

    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    expected_rows = [[str(index), "[bold]Gout", "[2J"] for index in range(row_count)]
    assert [line for line in lines if len(line) == 3] == expected_rows

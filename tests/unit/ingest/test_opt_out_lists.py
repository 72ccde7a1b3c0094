import pytest

from fedbridge.errors import InputError
from fedbridge.ingest.opt_outs import read_record_numbers


@pytest.mark.parametrize(
    "content",
    [
        b"007\n8\n",
        "007\n8\n".encode("utf-16"),
        "mrn\n007\n8\n".encode("utf-16"),
        b"\xef\xbb\xbfMRN\r\n007\r\n8\r\n\r\n",
        b'Name;Patient ID\n"Doe; J";007\nRoe;8\n;\n',
    ],
)
def test_common_list_formats_are_read(tmp_path, content):
    (tmp_path / "list.csv").write_bytes(content)

    assert read_record_numbers(tmp_path / "list.csv") == ["007", "8"]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"Doe,7\n", "add a header"),
        (b"mrn\n1.23E+11\n", "rounded"),
        (b"", "no record numbers"),
        ("mrn,name\n7,Zoë\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_ambiguous_or_unreadable_list_is_rejected(tmp_path, content, expected_message):
    (tmp_path / "list.csv").write_bytes(content)

    with pytest.raises(InputError, match=expected_message):
        read_record_numbers(tmp_path / "list.csv")

import gzip
import io
import zipfile

import pytest

from fedbridge.ingest import limits
from fedbridge.records import Document


def build_zip(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_archives_are_read_in_order_without_extracting_to_member_paths(write_file, import_path, tmp_path):
    members = {
        "../../escaped.txt": "One.",
        "__MACOSX/._b.txt": "metadata",
        "b.jsonl.gz": gzip.compress(b'{"text": "Two."}'),
        "c.zip": build_zip(**{"d.txt": "Three."}),
    }

    result = import_path(write_file("deep/down/export.zip", build_zip(**members)))

    assert (result.texts, result.failed) == (["One.", "Two.", "Three."], "")
    assert [path.name for path in tmp_path.rglob("*.*")] == ["export.zip"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("truncated.zip", build_zip(**{"a.txt": "secret"})[:-9], "the archive is corrupt"),
        ("truncated.csv.gz", gzip.compress(b"text\nsecret")[:-4], "the archive is corrupt"),
        ("deep.zip", build_zip(a=build_zip(b=build_zip(c=build_zip(d="secret")))), "nested deeper"),
        ("truncated.docx", build_zip(**{"word/document.xml": "secret"})[:-9], "isn't valid DOCX"),
        ("locked.xlsx", b"\xd0\xcf\x11\xe0secret", "encrypted, or in an old Office format"),
        ("scan.png", b"\x89PNG secret", "unknown format"),
        ("other.xml", b"<invoice>secret</invoice>", "unknown format"),
        ("truncated.xml", b"<ClinicalDocument>secret", "not well-formed XML"),
        ("empty.csv", b"", "the file is empty"),
        ("blank.txt", b" \n", "the file has no text"),
        ("wide.txt", "secret".encode("utf-16-le"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_is_reported_with_its_cause_and_valid_sibling_imports(
    write_file, import_path, name, content, cause
):
    write_file("good.txt", "Cough.")

    result = import_path(write_file(name, content).parent)

    assert result.texts == ["Cough."]
    assert name in result.failed
    assert cause in result.failed
    assert "secret" not in result.failed


@pytest.mark.parametrize("name", ["bomb.zip", "bomb.txt.gz", "bomb.docx"])
def test_decompression_bomb_is_rejected(write_file, import_path, monkeypatch, name):
    monkeypatch.setattr(limits, "_RATIO_EXEMPT_BYTES", limits.MB)
    padding = b" " * 3 * limits.MB
    archive = gzip.compress(padding) if name.endswith("gz") else build_zip(**{"word/document.xml": padding})

    assert "200 times its size" in import_path(write_file(name, archive)).failed


def test_oversized_file_is_rejected_before_parsing(write_file, import_path):
    with (path := write_file("huge.pdf", b"%PDF-")).open("r+b") as sparse:
        sparse.truncate(limits.MAX_IN_MEMORY_BYTES + 1)

    assert "exceeds the limit of 500 MB" in import_path(path).failed


def test_directory_with_symlink_cycle_is_read_once(write_file, import_path, tmp_path):
    write_file("note.txt", "Cough.")
    (tmp_path / "loop").symlink_to(tmp_path)

    assert import_path(tmp_path).texts == ["Cough."]


def test_xml_entities_neither_read_other_files_nor_expand(write_file, import_path):
    external_file = write_file("outside.txt", "secret")
    nested_entities = "".join(f'<!ENTITY e{depth} "{f"&e{depth - 1};" * 10}">' for depth in range(1, 10))
    for declarations in (f'<!ENTITY e9 SYSTEM "{external_file.as_uri()}">', f'<!ENTITY e0 "ha">{nested_entities}'):
        article = f"<!DOCTYPE article [{declarations}]><article><body><p>Text &e9;</p></body></article>"

        result = import_path(write_file("article.xml", article), Document)

        assert not result.records
        assert "entit" in result.failed

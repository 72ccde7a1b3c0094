import json
from dataclasses import dataclass

import pytest

from fedbridge.ingest.import_session import read_path
from fedbridge.ingest.options import ImportOptions
from fedbridge.records import Case


@dataclass(frozen=True)
class ImportOutcome:
    """The records of an import, and its report entries of each level, one per line."""

    records: list
    failed: str
    ignored: str
    warning: str

    @property
    def texts(self):
        return [record.text for record in self.records]


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes bytes, text, or a list of objects as JSON Lines, under `tmp_path`."""

    def write_content(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content


@pytest.fixture
def import_path():
    """Return a function that reads a path, with `ImportOptions` fields as keywords, into an `ImportOutcome`."""

    def run_import(path, record_type=Case, **options):
        with read_path(path, record_type, ImportOptions(**options)) as session:
            entries_by_level = {
                level: "\n".join(map(str, session.report.list_entries(level)))
                for level in ("failed", "ignored", "warning")
            }
            return ImportOutcome(list(session.records), **entries_by_level)

    return run_import

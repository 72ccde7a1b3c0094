"""The schema of a hospital's case database. Every id, name and patient number in it is a keyed digest."""

import json
from collections.abc import Iterable

IN_LIST = "IN (SELECT value FROM json_each(?))"

_CASES = """
CREATE TABLE patients (pseudonym TEXT PRIMARY KEY, split TEXT NOT NULL);
-- A note's question and answer are derived from it. Three columns are keyed digests: `record` of the source's id,
-- `original` of the original text, and `cleaned_of` of that text with the identifiers that were last removed from it.
CREATE TABLE cases (
    id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL UNIQUE, original TEXT NOT NULL UNIQUE,
    cleaned_of TEXT NOT NULL, patient TEXT NOT NULL REFERENCES patients,
    question TEXT NOT NULL, answer TEXT NOT NULL, note TEXT NOT NULL, vector BLOB
);
CREATE INDEX unembedded ON cases (id) WHERE vector IS NULL;
CREATE INDEX by_patient ON cases (patient);
CREATE INDEX answered ON cases (patient, record) WHERE question != '';
CREATE VIEW consultations AS SELECT cases.*, split FROM cases JOIN patients ON pseudonym = patient WHERE question != '';
CREATE VIEW searchable AS
    SELECT id, question || char(10) || answer || char(10) || note AS text, vector FROM cases WHERE vector IS NOT NULL;
-- The cases whose source id collided with that of another patient's case.
CREATE TABLE namesakes (record TEXT PRIMARY KEY);
CREATE TABLE retired (id INTEGER PRIMARY KEY);
CREATE TRIGGER retire AFTER DELETE ON cases BEGIN INSERT INTO retired VALUES (old.id); END
"""
_PATIENT_INDEX = """
-- Each pseudonym that was ever assigned. `patient` is another one after a merge.
CREATE TABLE pseudonyms (pseudonym TEXT PRIMARY KEY, patient TEXT NOT NULL, is_erased INTEGER NOT NULL DEFAULT 0);
CREATE INDEX pseudonyms_by_patient ON pseudonyms (patient);
CREATE INDEX erased_pseudonyms ON pseudonyms (pseudonym) WHERE is_erased;
INSERT INTO pseudonyms SELECT pseudonym, pseudonym, 0 FROM patients ORDER BY rowid;
-- The fields of `IdentifierDigest`. An existing pseudonym is the digest of a number whose system wasn't recorded.
CREATE TABLE identifiers (
    number TEXT NOT NULL, system TEXT NOT NULL, kind TEXT NOT NULL, source TEXT NOT NULL,
    is_distinctive INTEGER NOT NULL, patient TEXT NOT NULL, PRIMARY KEY (number, system, kind, source, patient)
) WITHOUT ROWID;
CREATE INDEX identifiers_by_patient ON identifiers (patient);
INSERT INTO identifiers SELECT pseudonym, '?', 'other', '', 1, pseudonym FROM patients;
-- The sources' records. Those with the same patient and text share a case. `case_id` is `cases.record`, or NULL once
-- the record is withdrawn or erased. `source` is NULL where it wasn't recorded, and then equals any source.
CREATE TABLE records (id TEXT NOT NULL, source TEXT, patient TEXT NOT NULL, file TEXT NOT NULL, case_id TEXT);
CREATE INDEX records_by_id ON records (id);
CREATE INDEX records_by_patient ON records (patient);
CREATE INDEX records_by_case ON records (case_id);
CREATE INDEX records_by_file ON records (file) WHERE file != '';
INSERT INTO records SELECT record, NULL, patient, '', record FROM cases;
DROP TABLE namesakes;
-- The entries of the erasure blocklist that this database already reflects.
CREATE TABLE applied_erasures (digest TEXT PRIMARY KEY) WITHOUT ROWID
"""
MIGRATIONS = (_CASES, _PATIENT_INDEX)


def encode_list(values: Iterable[str]) -> str:
    """Return `values` as the parameter of `IN_LIST`."""
    return json.dumps(list(values))

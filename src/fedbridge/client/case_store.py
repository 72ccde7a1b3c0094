"""A hospital's cases. Each belongs to a patient, known only by a pseudonym, and each patient to one split."""

import random
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from fedbridge.client.case_digests import CaseDigester
from fedbridge.client.case_importer import CaseImporter
from fedbridge.client.case_schema import IN_LIST, MIGRATIONS, encode_list
from fedbridge.client.erasure_registry import ErasureRegistry
from fedbridge.client.patient_index import PatientIndex
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.privacy.erasure_blocklist import ErasureBlocklist, Erasures
from fedbridge.privacy.patients import Split, assign_splits
from fedbridge.protocol.case_import import CaseFile, CaseImportCounts, CaseImportPreview, CaseOutcome
from fedbridge.protocol.node_admin import StoredCase
from fedbridge.records import Case
from fedbridge.retrieval.embedding import SentenceEncoder, decode_vector, encode_vector
from fedbridge.retrieval.passage import Passage
from fedbridge.runtime.database import Database
from fedbridge.text.chunking import PASSAGE_CHARACTERS, split_passages
from fedbridge.text.language import detect_foreign_language
from fedbridge.training.job import Example

NOTE_TITLE = "Note"
"""The title of a case that has no question."""


class CaseStore:
    """De-identified cases in SQLite.

    Args:
        home: The hospital's directory.
        secret: The key of every pseudonym and digest.
        deidentifier: None stores the text as it is, which only a simulation on public data does.

    Attributes:
        erased: The patients and records that are blocked from later imports.
        change_count: Increases whenever the cases change.
        training_count: The number of consultations in the training split.
        training_patient_count: The number of patients that those belong to.
    """

    def __init__(self, home: Path, secret: bytes, deidentifier: Deidentifier | None) -> None:
        self.database = Database(home / "cases.sqlite", MIGRATIONS)
        self.digester = CaseDigester(secret)
        self.patients = PatientIndex(self.database, secret)
        self.erased = ErasureBlocklist(home)
        self.erasure_registry = ErasureRegistry(self.database, self.patients, self.erased)
        self.change_count = self.training_count = self.training_patient_count = 0
        self._deidentifier = deidentifier
        self.record_erasures(self.erased.erasures)  # After a restore or a crash, the database lacks some.
        self._reload_counts()

    def derive_pseudonym(self, case: Case) -> str:
        """Return the pseudonym of `case`'s patient, or "" if the patient index has no single match."""
        if not (identifiers := self.digester.digest_patient(case)):
            return self.digester.derive_unidentified_pseudonym(case.id, case.source)
        patients = self.patients.match_record(identifiers) or set()
        return patients.pop() if len(patients) == 1 else ""

    def add_cases(
        self, cases: Sequence[Case], hold_out: bool = True, files: Sequence[CaseFile] = ()
    ) -> CaseImportCounts:
        """Import `cases` in one transaction, and count the outcomes.

        If the import shows a stored patient to be an erased one, `find_erased_patients` returns them afterwards.

        Args:
            cases: Each replaces the stored case that has its source, patient and id.
            hold_out: If false, every new patient goes to the training split.
            files: The files whose earlier versions' remaining cases are removed.
        """
        refused = self._find_refused(cases)
        deidentify = self._deidentify_changes(cases, refused)
        with self.database.open_transaction():
            last_row_id = self.database.execute_sql("SELECT coalesce(max(id), 0) FROM cases")[0][0]
            merge_count = self.patients.merge_count
            result, importer = self._apply_import(cases, refused, files, deidentify)
            self._assign_splits(last_row_id, hold_out)
            self.erasure_registry.record_patients(self.patients.find_by_pseudonyms(importer.erased_patients))
            has_merged = self.patients.merge_count > merge_count
        if result.added or result.replaced or result.removed or has_merged:
            self.change_count += 1
            self._reload_counts()
        return CaseImportCounts(**result.model_dump(include=set(CaseImportCounts.model_fields)))

    def preview_import(self, cases: Sequence[Case], files: Sequence[CaseFile] = ()) -> CaseImportPreview:
        """Return what `add_cases` would do with `cases` and `files`, without changing anything."""
        return self._simulate_import(cases, self._find_refused(cases), files, lambda case: case)

    def record_erasures(self, erasures: Erasures, patients: Collection[str] = ()) -> None:
        """Block `erasures` and the pseudonyms `patients` permanently. This deletes no case."""
        with self.database.open_transaction():
            self.erasure_registry.record_patients(self.patients.find_by_pseudonyms(patients))
            self.erasure_registry.apply_erasures(erasures)

    def find_erased_patients(self) -> set[str]:
        """Return the erased patients that are still stored."""
        return self.erasure_registry.find_stored_patients()

    def delete_patients(self, patients: Collection[str]) -> None:
        """Delete the cases and splits of `patients`, from the database's free pages and write-ahead log too."""
        with self.database.open_transaction():
            case_query = f"SELECT record FROM cases WHERE patient {IN_LIST}"
            for statement in (
                f"UPDATE records SET case_id = NULL WHERE case_id IN ({case_query})",
                f"DELETE FROM cases WHERE patient {IN_LIST}",
                f"DELETE FROM patients WHERE pseudonym {IN_LIST}",
            ):
                self.database.execute_sql(statement, encode_list(patients))
            self._reload_counts()
        self.change_count += 1
        self.database.erase_deleted_rows()

    def get_versions(self, record_ids: Collection[str]) -> dict[str, int]:
        """Map each of `record_ids` that is stored to its row id, which changes whenever its text does."""
        query = f"SELECT record, id FROM cases WHERE record {IN_LIST}"
        return dict(map(tuple, self.database.execute_sql(query, encode_list(record_ids))))

    def count_cases(self, patients: Collection[str] | None = None) -> int:
        """Return the number of stored cases in all splits, or only of those that belong to `patients`."""
        if patients is None:
            return int(self.database.execute_sql("SELECT count(*) FROM cases")[0][0])
        query = f"SELECT count(*) FROM cases WHERE patient {IN_LIST}"
        return int(self.database.execute_sql(query, encode_list(patients))[0][0])

    def list_cases(self, after: int, limit: int) -> list[StoredCase]:
        """Return the first `limit` cases whose row id is above `after`."""
        query = """SELECT cases.id AS number, record AS id, patient, split, question, answer, note
            FROM cases JOIN patients ON pseudonym = patient WHERE cases.id > ? ORDER BY cases.id LIMIT ?"""
        return [StoredCase(**row) for row in self.database.execute_sql(query, after, limit)]

    def is_training_patient(self, patient: str) -> bool:
        """Return whether the pseudonym `patient` is in the training split."""
        return bool(self.database.fetch_row("SELECT 1 FROM patients WHERE pseudonym = ? AND split = 'train'", patient))

    def sample_training_cases(self, count: int, seed: int) -> list[Case]:
        """Sample up to `count` training consultations, with pseudonyms as `patient_id`. No other text is read.

        The sample has as many patients as possible, and doesn't depend on the records' ids or sources.
        """
        with self.database.open_transaction():
            query = "SELECT id, patient FROM consultations WHERE split = 'train' ORDER BY original"
            rows = self.database.execute_sql(query)
            random.Random(seed).shuffle(rows)
            patient_counts: Counter[str] = Counter()
            ranks: dict[int, int] = {}
            for row_id, patient in rows:
                ranks[row_id] = patient_counts[patient]
                patient_counts[patient] += 1
            row_ids = sorted(ranks, key=ranks.__getitem__)[:count]
            query = "SELECT question, answer, patient AS patient_id FROM cases WHERE id = ?"
            return [Case(**self.database.execute_sql(query, row_id)[0]) for row_id in row_ids]

    def list_consultations(self, split: Split, count: int) -> list[tuple[str, Example]]:
        """Return the first `count` consultations of `split`, each with its patient's pseudonym. -1 returns all.

        The order is by pseudonym, so the sample is the same every time, and unbiased.
        """
        query = "SELECT patient, question, answer FROM consultations WHERE split = ? ORDER BY patient, original LIMIT ?"
        rows = self.database.execute_sql(query, split, count)
        return [(patient, Example(prompt=question, answer=answer)) for patient, question, answer in rows]

    def list_examples(self, split: Split, count: int) -> list[Example]:
        """Return `list_consultations(split, count)` without the pseudonyms."""
        return [example for _, example in self.list_consultations(split, count)]

    def embed_batch(self, encoder: SentenceEncoder, batch_size: int) -> int:
        """Embed up to `batch_size` cases that have no vector, oldest first, and return how many were embedded."""
        query = "SELECT id, question, note FROM cases WHERE vector IS NULL ORDER BY id LIMIT ?"
        rows = self.database.execute_sql(query, batch_size)
        vectors = encoder.embed_texts([(row["question"] or row["note"])[:PASSAGE_CHARACTERS] for row in rows])
        with self.database.open_transaction():
            for row, vector in zip(rows, vectors, strict=True):
                self.database.execute_sql("UPDATE cases SET vector = ? WHERE id = ?", encode_vector(vector), row["id"])
        return len(rows)

    def clear_vectors(self) -> None:
        """Delete every embedding, so that `embed_batch` computes it again."""
        self.database.execute_sql("UPDATE cases SET vector = NULL WHERE vector IS NOT NULL")

    def get_passages(self, row_ids: Sequence[int]) -> list[Passage]:
        """Return the citable passage of each of `row_ids`, in order: the start of the case's answer or note."""
        query = "SELECT cases.* FROM json_each(?) ids JOIN cases ON cases.id = ids.value ORDER BY ids.key"
        return [
            Passage(
                kind="case",
                document_id=row["record"],
                title=textwrap.shorten(row["question"] or NOTE_TITLE, 200),
                text=split_passages(row["answer"] or row["note"])[0],
                vector=decode_vector(row["vector"]),
                patient=row["patient"],
            )
            for row in self.database.execute_sql(query, str(list(row_ids)))
        ]

    def list_latest_per_patient(self, limit: int) -> list[int]:
        """Return the row id of the latest embedded case of each of up to `limit` patients."""
        query = "SELECT max(id) FROM cases WHERE vector IS NOT NULL GROUP BY patient ORDER BY patient LIMIT ?"
        return [row[0] for row in self.database.execute_sql(query, limit)]

    def _find_refused(self, cases: Sequence[Case]) -> list[bool]:
        """Return, for each of `cases`, whether its language can't be de-identified."""
        return [
            bool(self._deidentifier and detect_foreign_language(case.question, case.answer, case.text))
            for case in cases
        ]

    def _deidentify_changes(self, cases: Sequence[Case], refused: Sequence[bool]) -> Callable[[Case], Case]:
        """Return a memoized de-identifier, which has processed the new and changed `cases`.

        De-identification is the slow step, so it must run before the import's transaction.
        """
        if not (deidentifier := self._deidentifier):
            return lambda case: case
        results: dict[str, Case] = {}
        pending: list[Case] = []

        def collect_case(case: Case) -> Case:
            pending.append(case)
            return case

        def deidentify_case(case: Case) -> Case:
            if (key := case.model_dump_json(exclude={"id", "alias_ids", "file"})) not in results:
                results[key] = deidentifier.deidentify_case(case)
            return results[key]

        self._simulate_import(cases, refused, (), collect_case)
        for case in pending:
            deidentify_case(case)
        return deidentify_case

    def _simulate_import(
        self,
        cases: Sequence[Case],
        refused: Sequence[bool],
        files: Sequence[CaseFile],
        deidentify: Callable[[Case], Case],
    ) -> CaseImportPreview:
        with self.database.open_transaction():
            result, _ = self._apply_import(cases, refused, files, deidentify)
            self.database.execute_sql("ROLLBACK")
        return result

    def _apply_import(
        self,
        cases: Sequence[Case],
        refused: Sequence[bool],
        files: Sequence[CaseFile],
        deidentify: Callable[[Case], Case],
    ) -> tuple[CaseImportPreview, CaseImporter]:
        importer = CaseImporter(self.database, self.digester, self.patients, self.erasure_registry, deidentify)
        outcomes = [
            CaseOutcome.REFUSED if is_refused else importer.import_record(case)
            for case, is_refused in zip(cases, refused, strict=True)
        ]
        counts = Counter(outcome.value for outcome in outcomes)
        counts[CaseOutcome.REMOVED] += sum(map(importer.replace_file, files))
        result = CaseImportPreview(
            **counts,
            trainable=importer.trainable_count,
            erased_by_merge=self.count_cases(self.patients.find_by_pseudonyms(importer.erased_patients)),
            outcomes=outcomes,
            removed_cases=importer.removed_cases,
        )
        return result, importer

    def _assign_splits(self, after_row_id: int, hold_out: bool) -> None:
        """Give a split to each patient whose first case has a row id above `after_row_id`."""
        query = "SELECT patient FROM cases WHERE id > ? AND patient NOT IN (SELECT pseudonym FROM patients)"
        if not (new_patients := [row["patient"] for row in self.database.execute_sql(query, after_row_id)]):
            return
        split_rows = self.database.execute_sql("SELECT split, count(*) FROM patients GROUP BY 1")
        for patient, split in assign_splits(new_patients, Counter(dict(map(tuple, split_rows)))).items():
            self.database.execute_sql("INSERT INTO patients VALUES (?, ?)", patient, split if hold_out else "train")

    def _reload_counts(self) -> None:
        query = "SELECT count(*), count(DISTINCT patient) FROM consultations WHERE split = 'train'"
        self.training_count, self.training_patient_count = self.database.execute_sql(query)[0]

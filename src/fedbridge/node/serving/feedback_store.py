"""Clinicians' reports of wrong answers. They stay at the hospital."""

import json
from pathlib import Path

from fedbridge.client.case_store import CaseStore
from fedbridge.errors import ConflictError, NotFoundError
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.protocol.node_admin import AnswerFeedback, FeedbackEntry
from fedbridge.records import Case
from fedbridge.runtime.database import Database

_SCHEMA = """
CREATE TABLE reports (
    number INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    reporter TEXT NOT NULL, complaint TEXT NOT NULL,
    quoted TEXT NOT NULL  -- JSON: the id of each case that the answer cites, with its version at that time.
)
"""
_PAGE_SIZE = 20


class FeedbackStore:
    """The reports in `home`. None keeps text of a case that `cases` has since changed or deleted."""

    def __init__(self, home: Path, cases: CaseStore, deidentifier: Deidentifier) -> None:
        self._database = Database(home / "reports.sqlite", [_SCHEMA])
        self._cases = cases
        self._deidentifier = deidentifier
        self._needs_erase = True  # The previous process may have exited before it erased its deleted rows.

    def count_reports(self) -> int:
        """Return the number of stored reports."""
        return int(self._database.execute_sql("SELECT count(*) FROM reports")[0][0])

    def add_report(self, reporter: str, feedback: AnswerFeedback) -> None:
        """Store `reporter`'s `feedback`.

        The question and the comment may name a patient, so they are de-identified. The answer is made of stored text.

        Raises:
            ConflictError: The answer cites a case that is no longer stored.
        """
        typed = self._deidentifier.deidentify_case(Case(question=feedback.question, answer=feedback.comment))
        deidentified = feedback.model_copy(update={"question": typed.question, "comment": typed.answer})
        versions = self._cases.get_versions(feedback.cases)
        if versions.keys() != set(feedback.cases):
            raise ConflictError("that answer quotes a case which has been removed since; ask again, and report that")
        query = "INSERT INTO reports (reporter, complaint, quoted) VALUES (?, ?, ?)"
        content = deidentified.model_dump_json(exclude={"protocol"})
        self._database.execute_sql(query, reporter, content, json.dumps(versions))
        self.sync_with_cases()  # A cited case may have been erased concurrently.

    def list_reports(self, before: int) -> list[FeedbackEntry]:
        """Return a page of the reports whose number is below `before`, newest first."""
        query = "SELECT * FROM reports WHERE number < ? ORDER BY 1 DESC LIMIT ?"
        rows = self._database.execute_sql(query, before, _PAGE_SIZE)
        return [FeedbackEntry.model_validate({**row, "complaint": json.loads(row["complaint"])}) for row in rows]

    def delete_report(self, number: int) -> None:
        """Delete report `number`, or raise `NotFoundError`."""
        if not self._database.execute_sql("DELETE FROM reports WHERE number = ? RETURNING number", number):
            raise NotFoundError(f"there is no report {number}; it may have been deleted already")
        self._erase_deleted_rows()

    def sync_with_cases(self) -> None:
        """Delete each report that cites a deleted case. Where a cited case's text has changed, clear the answer."""
        rows = self._database.execute_sql("SELECT number, quoted FROM reports WHERE quoted != '{}'")
        citations = {row["number"]: json.loads(row["quoted"]) for row in rows}
        current = self._cases.get_versions({case_id for cited in citations.values() for case_id in cited})
        stale = {number: cited for number, cited in citations.items() if not cited.items() <= current.items()}
        for number, cited in stale.items():
            if cited.keys() <= current.keys():
                self._clear_answer(number, {case_id: current[case_id] for case_id in cited})
            else:
                self._database.execute_sql("DELETE FROM reports WHERE number = ?", number)
        if stale or self._needs_erase:
            self._erase_deleted_rows()

    def _clear_answer(self, number: int, versions: dict[str, int]) -> None:
        query = "UPDATE reports SET complaint = json_set(complaint, '$.answer', ''), quoted = ? WHERE number = ?"
        self._database.execute_sql(query, json.dumps(versions), number)

    def _erase_deleted_rows(self) -> None:
        """This fails while a backup reads the database, and is retried at the next change."""
        self._needs_erase = True
        self._database.erase_deleted_rows()
        self._needs_erase = False

"""Exact search of stored cases, for the hospital's administrator. Unlike a ranked search, it finds every match."""

from fedbridge.client.case_schema import IN_LIST, encode_list
from fedbridge.client.case_store import CaseStore
from fedbridge.protocol.node_admin import CaseSearchPage, CaseSearchRequest, SearchMatch, StoredCase

_PAGE_SIZE = 20
_MIN_PREFIX_CHARACTERS = 12  # The console shows this much of a pseudonym or a case's id.
_CONDITIONS = {
    SearchMatch.PATIENT: f"patient {IN_LIST}",
    SearchMatch.CASE: f"record {IN_LIST}",
    SearchMatch.WORDS: """NOT EXISTS (
        SELECT 1 FROM json_each(?) WHERE NOT instr(lower(question || ' ' || answer || ' ' || note), lower(value)))""",
}


def search_cases(cases: CaseStore, request: CaseSearchRequest) -> CaseSearchPage:
    """Return the page of matching `cases` that follows `request.after`, and the total count.

    If `request.text` is a patient's number or pseudonym, only their cases match, and likewise for a case's id.
    Otherwise a case matches if it contains every word. Empty text matches every case.
    """
    matched_by, values = _interpret_text(cases, request)
    match_clause = f"FROM cases JOIN patients ON pseudonym = patient WHERE {_CONDITIONS[matched_by]}"
    page_query = f"""SELECT cases.id AS number, record AS id, patient, split, question, answer, note
        {match_clause} AND cases.id > ? ORDER BY cases.id LIMIT {_PAGE_SIZE}"""
    rows = cases.database.execute_sql(page_query, encode_list(values), request.after)
    return CaseSearchPage(
        entries=[StoredCase(**row) for row in rows],
        total=cases.database.execute_sql(f"SELECT count(*) {match_clause}", encode_list(values))[0][0],
        matched_by=matched_by,
    )


def _interpret_text(cases: CaseStore, request: CaseSearchRequest) -> tuple[SearchMatch, list[str]]:
    """Return the condition that `request.text` selects, and its values."""
    text = request.text.strip()
    if not text or request.words_only:
        return SearchMatch.WORDS, text.split()

    def select_values(query: str, parameter: str) -> list[str]:
        return [row[0] for row in cases.database.execute_sql(query, parameter)]

    number = cases.digester.digest_number(text)
    patients = select_values("SELECT patient FROM identifiers WHERE number = ? AND is_distinctive", number)
    patients = patients or select_values("SELECT patient FROM identifiers WHERE number = ?", number)
    case_ids = select_values(
        "SELECT case_id FROM records WHERE id = ? AND case_id != ''", cases.digester.digest_id(text)
    )
    if len(text) >= _MIN_PREFIX_CHARACTERS:
        patients += select_values("SELECT patient FROM pseudonyms WHERE instr(pseudonym, ?) = 1", text)
        case_ids += select_values("SELECT record FROM cases WHERE instr(record, ?) = 1", text)
    if patients:
        return SearchMatch.PATIENT, patients
    return (SearchMatch.CASE, case_ids) if case_ids else (SearchMatch.WORDS, text.split())

"""Keyword search over documents, for the operator who curates them."""

import json

from fedbridge.protocol.knowledge import DocumentSearchPage, DocumentSearchRequest, DocumentSummary
from fedbridge.runtime.database import Database

_PAGE_SIZE = 50
_MATCH_CLAUSE = """
FROM documents d WHERE digest != '' AND NOT EXISTS (
    SELECT 1 FROM json_each(?1) word
    WHERE NOT instr(lower(d.id || ' ' || title || ' ' || source), lower(word.value))
    AND NOT EXISTS (SELECT 1 FROM passages WHERE document = d.id AND instr(lower(text), lower(word.value)))
)
"""


def search_documents(database: Database, request: DocumentSearchRequest) -> DocumentSearchPage:
    """Return one page of the documents that have every word of `request.text` in their id, title, source or text."""
    words_json = json.dumps(request.text.split())
    page_sql = f"""SELECT id, cited_id, title, source, url, date, document_version AS version,
        (SELECT count(*) FROM passages WHERE document = d.id) AS passages
        {_MATCH_CLAUSE} AND d.id > ?2 ORDER BY d.id LIMIT {_PAGE_SIZE}"""
    return DocumentSearchPage(
        documents=[DocumentSummary(**row) for row in database.execute_sql(page_sql, words_json, request.after)],
        total=database.execute_sql(f"SELECT count(*) {_MATCH_CLAUSE}", words_json)[0][0],
    )

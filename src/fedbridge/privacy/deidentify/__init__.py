"""De-identification: remove the identifiers from a case, and retain its clinical content."""

from fedbridge.privacy.deidentify.deidentifier import Deidentifier
from fedbridge.privacy.deidentify.spans import IdentifierKind, Span

__all__ = ["Deidentifier", "IdentifierKind", "Span"]

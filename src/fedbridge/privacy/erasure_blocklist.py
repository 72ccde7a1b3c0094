"""The keyed digests of erased patients and records, which later imports and restores must not store again."""

from collections.abc import Iterator
from itertools import batched
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from fedbridge.privacy.patient_matching import IdentifierDigest
from fedbridge.runtime.files import write_atomically

ERASED_FILE = "erased.json"

_FORMAT = 2


class ErasedPatient(BaseModel):
    """Everything by which the node recognises one erased patient."""

    model_config = ConfigDict(frozen=True)

    pseudonyms: frozenset[str]
    """The patient's pseudonym, and those of the records that were merged with it."""
    identifiers: frozenset[IdentifierDigest] = frozenset()
    excluded: frozenset[str] = frozenset()
    """The pseudonyms of the other patients who had one of those numbers, and so are known to be someone else."""
    records: frozenset[tuple[str, str | None]] = frozenset()
    """The id and the source of each of the patient's records. They block only cases that name no patient."""
    contents: frozenset[str] = frozenset()
    """The text of each case that named no patient."""


class Erasures(BaseModel):
    """A set of erasures."""

    patients: set[str] = set()
    """Patient numbers that are blocked in every system."""
    records: set[str] = set()
    """Record ids and texts that are blocked for every patient."""
    identities: set[ErasedPatient] = set()

    def __bool__(self) -> bool:
        return bool(self.patients or self.records or self.identities)

    def add_erasures(self, other: Erasures) -> None:
        """Add everything in `other`."""
        self.patients |= other.patients
        self.records |= other.records
        self.identities |= other.identities

    def subtract_erasures(self, other: Erasures) -> Erasures:
        """Return the erasures that `other` lacks."""
        return Erasures.model_construct(
            patients=self.patients - other.patients,
            records=self.records - other.records,
            identities=self.identities - other.identities,
        )

    def iter_parts(self, digest_count: int) -> Iterator[Erasures]:
        """Yield these erasures in parts of about `digest_count` digests."""
        yield from (Erasures(patients=set(part)) for part in batched(self.patients, digest_count, strict=False))
        yield from (Erasures(records=set(part)) for part in batched(self.records, digest_count, strict=False))
        identities: set[ErasedPatient] = set()
        size = 0
        for identity in self.identities:
            identities.add(identity)
            size += len(identity.pseudonyms) + 3 * len(identity.identifiers) + 2 * len(identity.records)
            if size >= digest_count:
                yield Erasures(identities=identities)
                identities, size = set(), 0
        if identities:
            yield Erasures(identities=identities)


class _BlocklistFile(Erasures):
    format: int = Field(_FORMAT, le=_FORMAT)
    restored_count: int = 0


class ErasureBlocklist:
    """The blocklist of the node whose home directory is `home`. It only grows.

    Attributes:
        erasures: Its content. Each change replaces the object, so a reader on another thread needs no lock.
        patient_count: The number of erased patients and blocked numbers.
        restored_count: `patient_count` in the backup from which this home was last restored.
    """

    def __init__(self, home: Path) -> None:
        self._path = home / ERASED_FILE
        stored = (
            _BlocklistFile.model_validate_json(self._path.read_bytes()) if self._path.exists() else _BlocklistFile()
        )
        self.restored_count = stored.restored_count
        self._set_erasures(stored)

    def add_erasures(self, erasures: Erasures) -> None:
        """Add `erasures`, and save the blocklist before returning. The caller serializes changes."""
        if erasures.subtract_erasures(self.erasures):
            updated = Erasures()
            updated.add_erasures(self.erasures)
            updated.add_erasures(erasures)
            self._save_erasures(updated)

    def mark_restored(self) -> None:
        """Save `patient_count` as `restored_count`."""
        self.restored_count = self.patient_count
        self._save_erasures(self.erasures)

    def blocks_unidentified_case(self, pseudonym: str, record_id: str, source: str, content: str) -> bool:
        """Return whether a case that names no patient, and has these digests, is an erased patient's."""
        keys = (pseudonym, (record_id, source), (record_id, None), content)
        return pseudonym in self.erasures.patients or not self._unidentified_keys.isdisjoint(keys)

    def blocks_content(self, content: str) -> bool:
        """Return whether `content` is the digest of an erased case that named no patient."""
        return content in self._unidentified_keys or content in self.erasures.records

    def _save_erasures(self, erasures: Erasures) -> None:
        stored = _BlocklistFile.model_construct(
            patients=erasures.patients,
            records=erasures.records,
            identities=erasures.identities,
            restored_count=self.restored_count,
        )
        write_atomically(self._path, stored.model_dump_json().encode())
        self._set_erasures(stored)

    def _set_erasures(self, erasures: Erasures) -> None:
        identities = erasures.identities
        self.erasures = erasures
        self.patient_count = len(erasures.patients.union(*(identity.pseudonyms for identity in identities)))
        self._unidentified_keys: set[object] = {
            key for identity in identities for key in (*identity.pseudonyms, *identity.records, *identity.contents)
        }

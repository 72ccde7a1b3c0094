"""Persistent training state: content-addressed adapters and manifests, finished rounds, releases and the run."""

import hashlib
from pathlib import Path
from statistics import fmean
from typing import Literal

from fedbridge.errors import ConflictError, DamagedFileError, GoneError, InputError, NotFoundError
from fedbridge.federation.adapters import Adapter, read_adapter, sum_adapters
from fedbridge.federation.plan import Plan
from fedbridge.federation.recipe import Recipe
from fedbridge.federation.status import RoundStatus
from fedbridge.models.hub import DEFAULT_SOURCE, ModelRef
from fedbridge.protocol.releases import Release, ReleaseLineage, ReleaseList, ReleaseSummary
from fedbridge.protocol.rounds import RunStatus
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.database import Database
from fedbridge.runtime.files import write_atomically

DEFAULT_KEPT_RELEASES = 5

_DAMAGED_BLOB_FIX = "restore the server from a backup, or use 'fedbridge releases rollback'"
_SCHEMA = """
CREATE TABLE manifests (id TEXT PRIMARY KEY, json BLOB NOT NULL);
CREATE TABLE rounds (number INTEGER PRIMARY KEY, json TEXT NOT NULL, plan TEXT NOT NULL);
CREATE TABLE releases (
    id TEXT NOT NULL UNIQUE, replaced TEXT, validation_loss REAL, pruned INTEGER NOT NULL DEFAULT 0,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))
);
CREATE TABLE pointers (name TEXT PRIMARY KEY, value TEXT NOT NULL)
"""

type _Pointer = Literal["current", "head", "run"]


class ReleaseStore:
    """The releases and rounds in `home`.

    Args:
        home: The directory of the database and the adapter files.
        base_model: The model of the first release. Later it must name that, the current or the head release's model.
        kept_count: How many of the latest releases keep their adapter files.
    """

    def __init__(self, home: Path, base_model: str, kept_count: int = DEFAULT_KEPT_RELEASES) -> None:
        self._blob_directory = home / "blobs"
        self._kept_count = kept_count
        self._database = Database(home / "rounds.sqlite", [_SCHEMA])
        if not (first_row := self._database.fetch_row("SELECT id FROM releases ORDER BY rowid")):
            with self._database.open_transaction():
                self._publish_release(self.create_root_release(DEFAULT_SOURCE.pin_model(base_model)), None)
            return
        release_ids = (first_row["id"], self.current_id, self.head_id)
        if not any(self.get_manifest(release_id).base_model.is_named(base_model) for release_id in release_ids):
            raise InputError("base_model is for the first start; set it back, and use 'rounds start --base-model'")

    @property
    def current_id(self) -> str:
        """The release that is served."""
        return self._require_pointer("current")

    @property
    def head_id(self) -> str:
        """The release that training continues from. It differs from `current_id` only after a restart from a base."""
        return self._require_pointer("head")

    @property
    def finished_round_count(self) -> int:
        return int(self._database.execute_sql("SELECT coalesce(max(number), 0) FROM rounds")[0][0])

    def store_blob(self, content: bytes) -> str:
        """Store an adapter file's `content`, and return its digest."""
        digest = compute_digest(content)
        write_atomically(self._blob_directory / digest, content)
        return digest

    def get_blob_path(self, digest: str) -> Path:
        """Return the path of the adapter file with `digest`, or raise `NotFoundError` or `DamagedFileError`."""
        if not (path := self._blob_directory / digest).exists():
            raise NotFoundError(f"the server has no file with the digest {digest}; it may have been pruned")
        if not _matches_digest(path):
            raise DamagedFileError(path, _DAMAGED_BLOB_FIX)
        return path

    def find_damaged_blobs(self) -> list[DamagedFileError]:
        """Return an error for each adapter file that doesn't match its digest."""
        paths = sorted(self._blob_directory.glob("[!.]*"))
        return [DamagedFileError(path, _DAMAGED_BLOB_FIX) for path in paths if not _matches_digest(path)]

    def find_content(self, digest: str) -> bytes | Path:
        """Return the bytes of the manifest with `digest`, or else the path of the adapter file, for streaming."""
        row = self._database.fetch_row("SELECT json FROM manifests WHERE id = ?", digest)
        return bytes(row["json"]) if row else self.get_blob_path(digest)

    def read_blob(self, digest: str) -> bytes:
        """Return the bytes of the manifest or adapter file with `digest`."""
        content = self.find_content(digest)
        return content if isinstance(content, bytes) else content.read_bytes()

    def store_manifest(self, release: Release) -> str:
        """Store the manifest of `release`, and return its id.

        Manifests are never pruned, because a hospital that was offline follows their parents to its local adapter.
        """
        content = release.model_dump_json().encode()
        release_id = compute_digest(content)
        self._database.execute_sql("REPLACE INTO manifests VALUES (?, ?)", release_id, content)
        return release_id

    def get_manifest(self, release_id: str) -> Release:
        rows = self._database.execute_sql("SELECT json FROM manifests WHERE id = ?", release_id)
        return Release.model_validate_json(rows[0]["json"])

    def create_root_release(self, base_model: ModelRef) -> str:
        """Store a manifest for `base_model` without an adapter, and return its id."""
        DEFAULT_SOURCE.read_config(base_model)  # Raises if the model is unsupported.
        root = Release(round=self.finished_round_count, base_model=base_model, targets=Recipe().targets)
        return self.store_manifest(root)

    def load_adapter(self, release: Release) -> Adapter:
        """Return the global adapter of `release`, including the retriever's layers."""
        return sum_adapters(read_adapter(self.get_blob_path(digest)) for digest in release.files)

    def record_round(self, status: RoundStatus, plan: Plan, is_discarded: bool = False) -> None:
        """Commit a finished round's `status` and `plan`, and serve its candidate if it was released.

        Training never continues from a held candidate that `is_discarded`. A round that is interrupted before this
        commit is run again.
        """
        assert status.release
        with self._database.open_transaction():
            insert = "INSERT INTO rounds VALUES (?, ?, ?)"
            self._database.execute_sql(insert, status.number, status.model_dump_json(), plan.model_dump_json())
            if status.outcome == "released":
                self._publish_release(status.release, _compute_mean_validation_loss(status))
            elif self.head_id != self.current_id and not is_discarded:
                # A model that restarted from a base needs several rounds to match the serving one.
                self._set_pointer("head", status.release)
        self.prune_releases()

    def list_rounds(self) -> list[RoundStatus]:
        """Return the finished rounds, oldest first."""
        rows = self._database.execute_sql("SELECT json FROM rounds ORDER BY number")
        return [RoundStatus.model_validate_json(row["json"]) for row in rows]

    def get_last_plan(self) -> Plan | None:
        """Return the plan of the last finished round, if there is one."""
        row = self._database.fetch_row("SELECT plan FROM rounds ORDER BY number DESC LIMIT 1")
        return Plan.model_validate_json(row["plan"]) if row else None

    def get_lineage(self, release_id: str) -> ReleaseLineage:
        """Return the release `release_id`, with the rounds that produced it."""
        rounds = []
        release = ancestor = self.get_manifest(release_id)
        while ancestor.parent:
            row = self._database.execute_sql("SELECT json, plan FROM rounds WHERE number = ?", ancestor.round)[0]
            rounds.append((RoundStatus.model_validate_json(row["json"]), Plan.model_validate_json(row["plan"])))
            ancestor = self.get_manifest(ancestor.parent)
        return ReleaseLineage(id=release_id, release=release, rounds=rounds[::-1])

    def list_releases(self) -> ReleaseList:
        """Return every release that has been served, newest first."""
        summaries = []
        for row in self._database.execute_sql("SELECT * FROM releases ORDER BY rowid DESC"):
            manifest = self.get_manifest(row["id"])
            summaries.append(
                ReleaseSummary(
                    id=row["id"],
                    state="serving" if row["id"] == self.current_id else "pruned" if row["pruned"] else "kept",
                    time=row["time"],
                    round=manifest.round,
                    base_model=manifest.base_model.name,
                    strategy=manifest.strategy,
                    validation_loss=row["validation_loss"],
                )
            )
        return ReleaseList(releases=summaries)

    def list_kept_ids(self) -> list[str]:
        """Return the ids of the releases that are not pruned, oldest first."""
        rows = self._database.execute_sql("SELECT id FROM releases WHERE NOT pruned ORDER BY rowid")
        return [row["id"] for row in rows]

    def resolve_release_id(self, prefix: str | None) -> str:
        """Return the release id that starts with `prefix`, or without one, the id that the current release replaced.

        Raises:
            ConflictError: There is no `prefix`, and the current release is the first.
            NotFoundError: `prefix` matches no release, or several.
            GoneError: The release was pruned.
            DamagedFileError: One of its adapter files is damaged.
        """
        if not prefix:
            prefix = self._database.execute_sql("SELECT replaced FROM releases WHERE id = ?", self.current_id)[0][0]
        if not prefix:
            raise ConflictError("the current release is the first one, so there is nothing to go back to")
        rows = self._database.execute_sql("SELECT id, pruned FROM releases WHERE instr(id, ?) = 1", prefix)
        if len(rows) != 1:
            raise NotFoundError(f"{len(rows)} releases begin with {prefix[:64]}; 'fedbridge releases list' shows them")
        if rows[0]["pruned"]:
            raise GoneError(f"release {prefix[:12]} has been pruned; 'fedbridge releases list' shows those kept")
        for digest in self.get_manifest(rows[0]["id"]).files:
            self.get_blob_path(digest)
        return str(rows[0]["id"])

    def roll_back(self, release_id: str) -> None:
        """Serve `release_id`, and continue training from it."""
        with self._database.open_transaction():
            self._set_pointer("current", release_id)
            self._set_pointer("head", release_id)

    def prune_releases(self) -> None:
        """Delete all adapters but the latest releases'. Never call this while a round has an unrecorded candidate."""
        kept_ids = self.list_kept_ids()
        retained_ids = {*kept_ids[-self._kept_count :], self.current_id, self.head_id}
        for release_id in set(kept_ids) - retained_ids:
            if self.get_manifest(release_id).files:  # A base model's release uses no disk space, so it stays.
                self._database.execute_sql("UPDATE releases SET pruned = 1 WHERE id = ?", release_id)
        retained_digests = {digest for release_id in retained_ids for digest in self.get_manifest(release_id).files}
        for path in self._blob_directory.glob("*"):
            if path.name not in retained_digests:
                path.unlink()

    def load_run(self) -> RunStatus | None:
        """Return the latest run, or None if none was ever started."""
        return RunStatus.model_validate_json(content) if (content := self._get_pointer("run")) else None

    def save_run(self, run: RunStatus, head_id: str | None = None) -> None:
        """Store `run`, and in the same transaction move the head to `head_id`, if there is one."""
        with self._database.open_transaction():
            self._set_pointer("run", run.model_dump_json(exclude={"protocol"}))
            self._set_pointer("head", head_id or self.head_id)

    def _publish_release(self, release_id: str, validation_loss: float | None) -> None:
        insert = "INSERT INTO releases (id, replaced, validation_loss) VALUES (?, ?, ?)"
        self._database.execute_sql(insert, release_id, self._get_pointer("current"), validation_loss)
        self._set_pointer("current", release_id)
        self._set_pointer("head", release_id)

    def _get_pointer(self, name: _Pointer) -> str | None:
        row = self._database.fetch_row("SELECT value FROM pointers WHERE name = ?", name)
        return str(row["value"]) if row else None

    def _require_pointer(self, name: _Pointer) -> str:
        value = self._get_pointer(name)
        assert value, f"the constructor sets the pointer {name!r}"
        return value

    def _set_pointer(self, name: _Pointer, value: str) -> None:
        self._database.execute_sql("REPLACE INTO pointers VALUES (?, ?)", name, value)


def _matches_digest(path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == path.name


def _compute_mean_validation_loss(status: RoundStatus) -> float | None:
    losses = [p.scores.validation.global_ for p in status.parts.values() if p.scores and p.scores.validation]
    return fmean(losses) if losses else None

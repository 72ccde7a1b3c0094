"""A hospital's cached releases: download them, derive its own adapters for each, and repair damaged files."""

import logging
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from fedbridge.client.adapter_checksums import get_checksum_path, is_intact_adapter, read_checksum, save_checksum
from fedbridge.client.cached_release import (
    GLOBAL_FILE,
    LOCAL_FILE,
    MANIFEST_FILE,
    OFFERED_FILE,
    PERSONAL_FILE,
    RETRIEVER_FILE,
    CachedRelease,
)
from fedbridge.client.update_checkpoint import UpdateCheckpoint
from fedbridge.errors import DamagedFileError, FedBridgeError, InputError
from fedbridge.federation import adapters
from fedbridge.federation.adapters import PEFT_WEIGHTS_FILE, Adapter
from fedbridge.federation.strategies import registry
from fedbridge.federation.strategies.base import Strategy
from fedbridge.protocol.releases import PROMPT_VERSION, Release
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.files import build_directory_once, sync_tree, write_atomically

log = logging.getLogger(__name__)

_ACTIVE_RELEASE_COUNT = 3  # A round needs the release that it trains from, the candidate, and the serving release.


class ReleaseCache:
    """Downloads releases, and derives this hospital's adapters for each.

    Args:
        home: The hospital's directory.
        download: Returns the manifest or adapter file that has the given digest.
        find_strategy: Returns the strategy that has the given name, or raises `InputError`.
    """

    def __init__(
        self,
        home: Path,
        download: Callable[[str], bytes],
        find_strategy: Callable[[str], Strategy] = registry.load_strategy,
    ) -> None:
        self._directory = home / "releases"
        self._download = download
        self._find_strategy = find_strategy
        self._repair_lock = threading.Lock()  # A repair must not write an adapter that an erasure has deleted.
        self.checkpoint = UpdateCheckpoint(home / "latest")

    def get_current(self) -> CachedRelease | None:
        """Return the release that was served last, if any was and the pointer to it is intact."""
        if not (pointer_path := self._directory / "current").exists():
            return None
        release_id = pointer_path.read_bytes()
        return next((release for release in self.list_releases() if release.id.encode() == release_id), None)

    def set_current(self, release: CachedRelease) -> None:
        """Record `release` as the one to serve, after a restart too."""
        write_atomically(self._directory / "current", release.id.encode())

    def list_releases(self) -> list[CachedRelease]:
        """Return the cached releases, least recently used first."""
        directories = [path for path in self._directory.glob("[!.]*") if path.is_dir()]
        return [CachedRelease(path) for path in sorted(directories, key=lambda path: path.stat().st_mtime_ns)]

    def get_manifest(self, release_id: str) -> Release:
        """Return the manifest of `release_id`. If no intact copy is cached, only the manifest is downloaded."""
        if (cached := CachedRelease(self._directory / release_id)).has_intact_manifest:
            return cached.manifest
        return Release.model_validate_json(self._download(release_id))

    def fetch_release(self, release_id: str) -> CachedRelease:
        """Return the release `release_id`, downloaded or repaired as needed, and mark it as recently used."""
        directory = build_directory_once(self._directory / release_id, partial(self._assemble_release, release_id))
        directory.touch()
        self.repair_release(release := CachedRelease(directory))
        return release

    def find_damaged_files(self) -> list[Path]:
        """Return the damaged files of every cached release, and of the last update."""
        paths = [path for release in self.list_releases() for path in sorted(release.find_damaged_files())]
        if (pointer_path := self._directory / "current").exists() and not self.get_current():
            paths.append(pointer_path)
        return paths + self.checkpoint.find_damaged_files()

    def repair_release(self, release: CachedRelease) -> None:
        """Download the damaged files of `release` again. Rebuild this hospital's own exactly, or else delete them.

        Raises:
            DamagedFileError: A file must be downloaded, and the server can't supply it.
        """
        with self._repair_lock:
            if not (damaged := release.find_damaged_files()):
                return
            for path in sorted(damaged):
                log.warning("%s is damaged, and will be downloaded or rebuilt", path)
            entries = {path.relative_to(release.directory).parts[0]: path for path in damaged}
            if shared := [entries[name] for name in ("global", RETRIEVER_FILE, MANIFEST_FILE) if name in entries]:
                try:
                    self._download_files(release.id, release.directory)
                except FedBridgeError as error:
                    raise DamagedFileError(shared[0], f"the server must supply it again, but {error}") from None
            for name in (LOCAL_FILE, OFFERED_FILE, PERSONAL_FILE):
                if Path(name).parts[0] in entries:
                    _restore_adapter(release, name, self._derive_adapters(release, name))
            for path in release.find_damaged_files():  # Only recorded losses remain, which evaluation measures again.
                path.unlink(missing_ok=True)
            sync_tree(release.directory)

    def repair_cache(self) -> None:
        """Repair every cached release that can be repaired now, and delete the last update if it is damaged."""
        if self.checkpoint.find_damaged_files():
            self.checkpoint.delete_update()
        for release in self.list_releases():
            with suppress(DamagedFileError):  # It was logged, and is tried again if the release is used.
                self.repair_release(release)

    def prune_releases(self, retained_ids: Collection[str]) -> None:
        """Delete every release but those in `retained_ids`, the current one, and those that a round may be using."""
        for release in self.list_releases()[:-_ACTIVE_RELEASE_COUNT]:
            if release.id not in retained_ids and release != self.get_current():
                # Rename first, so that a kill never leaves a partial release under its id.
                shutil.rmtree(release.directory.rename(self._directory / f".{release.id}.draft"))
                (self._directory / f".{release.id}.lock").unlink(missing_ok=True)

    def delete_local_adapters(self) -> None:
        """Delete the last update, and the local and personal adapters of every release, partial releases too."""
        with self._repair_lock:
            self.checkpoint.delete_update()
            for partial_directory in self._directory.glob(".*.draft"):
                shutil.rmtree(partial_directory)
            for release in self.list_releases():
                for name in (LOCAL_FILE, OFFERED_FILE, PERSONAL_FILE):
                    _delete_adapter(release.directory / name)

    def _assemble_release(self, release_id: str, directory: Path) -> None:
        manifest, generator = self._download_files(release_id, directory)
        with suppress(InputError):  # A hospital that lacks the strategy never trained with it, and serves only G.
            strategy = self._find_strategy(manifest.strategy)
            local_adapter, ancestor = self._find_local_adapter(manifest, strategy)
            _write_adapter(local_adapter, directory / LOCAL_FILE, manifest)
            _write_adapter(_combine_adapters(strategy, generator, local_adapter), directory / OFFERED_FILE, manifest)
            if ancestor and ancestor.personal_path:
                shutil.copytree(ancestor.personal_path.parent, directory / "personal")

    def _download_files(self, release_id: str, directory: Path) -> tuple[Release, Adapter]:
        """Write the files that every hospital shares, and return the manifest and the language model's adapter."""
        manifest = Release.model_validate_json(manifest_bytes := self._download(release_id))
        if manifest.prompt_version != PROMPT_VERSION:
            raise FedBridgeError(f"the release needs prompt version {manifest.prompt_version}; upgrade FedBridge")
        global_adapter = adapters.sum_adapters(adapters.decode_adapter(self._download(name)) for name in manifest.files)
        generator, retriever = adapters.split_adapter(global_adapter)
        write_atomically(directory / MANIFEST_FILE, manifest_bytes)
        _write_adapter(generator, directory / GLOBAL_FILE, manifest)
        _write_adapter(retriever, directory / RETRIEVER_FILE, manifest)
        return manifest, generator

    def _find_local_adapter(self, manifest: Release, strategy: Strategy) -> tuple[Adapter, CachedRelease | None]:
        """Return P and the nearest ancestor that this hospital knows. It may have missed the releases in between.

        An update that the round left out is ignored, because it may be the one that failed validation.
        """
        while manifest.parent:
            ancestor = CachedRelease(self._directory / manifest.parent)
            if (record := self.checkpoint.get_record(manifest.parent)) and record.update in manifest.weights:
                return strategy.keep(self.checkpoint.read_adapter(record), manifest.weights[record.update]), ancestor
            if ancestor.directory.exists():
                return _read_if_intact(ancestor.local_path), ancestor
            manifest = self.get_manifest(manifest.parent)
        return {}, None

    def _derive_adapters(self, release: CachedRelease, name: str) -> Iterator[Adapter]:
        """Yield the adapters that the damaged file `name` of `release` may have held."""
        with suppress(FedBridgeError):  # The strategy is not installed, or an ancestor's manifest is unavailable.
            strategy = self._find_strategy(release.manifest.strategy)
            if name == LOCAL_FILE:
                yield self._find_local_adapter(release.manifest, strategy)[0]
                return
            yield _combine_adapters(strategy, _read_if_intact(release.global_path), _read_if_intact(release.local_path))
        yield from (_read_if_intact(other.personal_path) for other in self.list_releases())


def _combine_adapters(strategy: Strategy, generator: Adapter, local_adapter: Adapter) -> Adapter:
    """Return the personal model that `strategy` offers, or the empty adapter if there is no `local_adapter`."""
    return strategy.personal(generator, adapters.split_adapter(local_adapter)[0]) if local_adapter else {}


def _read_if_intact(path: Path | None) -> Adapter:
    return adapters.read_adapter(path) if path and is_intact_adapter(path) else {}


def _write_adapter(adapter: Adapter, path: Path, manifest: Release) -> None:
    """Write `adapter` and its checksum, unless it is empty. A language model's adapter gets PEFT's layout."""
    if not adapter:
        return
    if path.name == PEFT_WEIGHTS_FILE:
        adapters.write_peft_adapter(adapter, path.parent, manifest.base_model.name, manifest.base_model.revision)
    else:
        path.write_bytes(adapters.encode_adapter(adapter))
    save_checksum(path)


def _restore_adapter(release: CachedRelease, name: str, candidates: Iterable[Adapter]) -> None:
    """Rewrite the file `name` of `release` from the one of `candidates` that matches its checksum, or delete it."""
    path = release.directory / name
    checksum = read_checksum(path)
    for adapter in filter(None, candidates):
        stored_form = adapters.pad_adapter(adapter) if path.name == PEFT_WEIGHTS_FILE else adapter
        if compute_digest(adapters.encode_adapter(stored_form)) == checksum:
            _write_adapter(adapter, path, release.manifest)
            return
    log.warning("%s can't be rebuilt, and was deleted; the next round trains a new one", path)
    _delete_adapter(path)


def _delete_adapter(path: Path) -> None:
    if path.name == PEFT_WEIGHTS_FILE:
        shutil.rmtree(path.parent, ignore_errors=True)
    path.unlink(missing_ok=True)
    get_checksum_path(path).unlink(missing_ok=True)

"""The `backup` and `restore` commands of each service that has state."""

import os
import stat
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click
from typer import Argument, Option

from fedbridge.cli.options import ServiceHomeOption
from fedbridge.cli.output import log_progress
from fedbridge.errors import InputError

if TYPE_CHECKING:
    from fedbridge.runtime.backup import BackupLayout


def create_commands(service: str) -> dict[str, Callable[..., None]]:
    """Return the `backup` and `restore` commands of `service`, by name."""

    def back_up_service(
        out: Annotated[Path, Option(help="The output file; - for standard output.")], home: ServiceHomeOption
    ) -> None:
        """Write an encrypted backup, whether or not the service is running. Reads FEDBRIDGE_PASSPHRASE, or prompts."""
        from fedbridge.runtime.backup import write_backup
        from fedbridge.runtime.files import stage_file

        layout, passphrase = _load_layout(service), _read_passphrase(confirm=True)
        os.umask(0o077)
        try:
            if str(out) == "-":
                write_backup(layout, home, passphrase, sys.stdout.buffer)
                sys.stdout.flush()
                if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
                    os.fsync(sys.stdout.fileno())
                return
            # An earlier backup at `out` is kept until this one is complete.
            with stage_file(out) as temporary_path, temporary_path.open("wb") as file:
                write_backup(layout, home, passphrase, file)
        except OSError as error:
            raise InputError(f"can't back up {home} to {out}: {error.strerror}") from None
        log_progress(f"Wrote {out}. Without the passphrase, nobody can restore it.")

    def restore_service(
        file: Annotated[Path, Argument(help="The backup file; - for standard input.")],
        home: ServiceHomeOption,
        replace: Annotated[bool, Option("--replace", help="Overwrite the state in the home directory.")] = False,
        revoked: Annotated[
            list[str] | None, Option(help="A key or hospital that was revoked after the backup. Repeatable.")
        ] = None,
        none_revoked: Annotated[
            bool, Option("--none-revoked", help="Accept every key and hospital that is in the backup.")
        ] = False,
    ) -> None:
        """Restore a backup while the service is stopped. Reads FEDBRIDGE_PASSPHRASE, or prompts."""
        from fedbridge.runtime.backup import restore_backup

        os.umask(0o077)
        revoked = revoked or ([] if none_revoked else None)
        try:
            with click.open_file(file, "rb") as backup:
                restore_backup(_load_layout(service), home, _read_passphrase(confirm=False), backup, replace, revoked)
        except OSError as error:
            raise InputError(f"can't restore {file} to {home}: {error.strerror}") from None
        log_progress(f"Restored {home}. Start it with 'fedbridge {service} run --home {home}'.")

    return {"backup": back_up_service, "restore": restore_service}


def _load_layout(service: str) -> BackupLayout:
    layout: BackupLayout = import_module(f"fedbridge.{service}.backup").LAYOUT
    return layout


def _read_passphrase(confirm: bool) -> str:
    if passphrase := os.environ.get("FEDBRIDGE_PASSPHRASE"):
        return passphrase
    if not sys.stdin.isatty():
        raise InputError("a backup needs a passphrase; set FEDBRIDGE_PASSPHRASE")
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))

"""The privacy officer's commands: stored cases, erasure, the ledger, the access log and the memorisation audit."""

import sys
import textwrap
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, prompt

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.options import HomeOption, JsonOption, UrlOption, validate_options
from fedbridge.cli.output import log_progress
from fedbridge.errors import FedBridgeError, InputError

if TYPE_CHECKING:
    from fedbridge.protocol.client import ApiClient
    from fedbridge.protocol.node_admin import EntryPage, ErasureCandidate, ErasureMatch, ErasureReport, NumberedEntry

_MAX_LISTED_VALUES = 20


def list_cases(
    limit: Annotated[int, Option(min=1, max=1_000, help="The maximum number of cases.")] = 50,
    after: Annotated[int, Option(min=0, help="Start after the case with this number.")] = 0,
    home: HomeOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the cases as they are stored. The access log records this."""
    from fedbridge.cli.tables import print_table
    from fedbridge.protocol.node_admin import EntryPage, StoredCase

    node = connect_to_service(home, url, "administrator")
    page = node.get("/v1/cases", EntryPage[StoredCase], after=after, limit=limit)
    if as_json:
        print(page.model_dump_json())
        return
    rows = [
        (
            case.number,
            case.id,
            case.patient[:8],
            case.split,
            "yes" if case.question else "no",
            textwrap.shorten(case.question or case.note, 60),
        )
        for case in page.entries
    ]
    print_table(None, ["No.", "Id", "Patient", "Split", "Trainable", "Begins"], rows)


def erase_patients(
    patient: Annotated[list[str] | None, Option(help="A record number. Repeatable.")] = None,
    case: Annotated[list[str] | None, Option(help="A case's id, whose patient is erased. Repeatable.")] = None,
    opt_outs: Annotated[Path | None, Option("--list", help="A file of record numbers.")] = None,
    pseudonym: Annotated[
        list[str] | None, Option(help="A patient's pseudonym, to choose among those who share a number. Repeatable.")
    ] = None,
    record_numbers_only: Annotated[
        bool, Option("--record-numbers-only", help="Ignore patients who have a number only as a database key.")
    ] = False,
    home: HomeOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase patients permanently, and list the global releases that may have learned from them.

    If a number is ambiguous, it lists the candidates and asks. Without a terminal it erases nothing, and exits 2.
    """
    from fedbridge.ingest.opt_outs import read_record_numbers
    from fedbridge.protocol.node_admin import ErasurePreview, ErasureReport, ErasureRequest

    record_numbers = [*(patient or ()), *(read_record_numbers(opt_outs) if opt_outs else ())]
    request = validate_options(
        ErasureRequest,
        patients=record_numbers,
        cases=case or [],
        pseudonyms=pseudonym or [],
        record_numbers_only=record_numbers_only,
    )
    identifiers = [*request.patients, *request.cases, *request.pseudonyms]
    if not identifiers or not all(map(str.strip, identifiers)):
        raise InputError("specify the patients to erase, with --patient, --case or --list")
    node = connect_to_service(home, url, "administrator")
    preview = node.send("POST", "/v1/erasures/preview", request.encode(), ambiguous_only="true")
    request.pseudonyms += _choose_candidates(ErasurePreview.model_validate_json(preview).matches)
    report = node.post("/v1/erasures", request, ErasureReport)
    if as_json:
        print(report.model_dump_json())
    else:
        _print_erasure(report)


def show_ledger(
    verify: Annotated[bool, Option("--verify", help="Verify the hash chain, and print its last link.")] = False,
    anchor: Annotated[str, Option(help="Also verify that the chain contains this previously recorded link.")] = "",
    out: Annotated[Path | None, Option(help="Export the ledger to this file, as JSON Lines.")] = None,
    home: HomeOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """List, verify or export the record of everything that this node has sent."""
    from fedbridge.cli.tables import print_table
    from fedbridge.privacy.hash_chain import verify_chain
    from fedbridge.protocol.node_admin import EntryPage, LedgerEntry

    ledger = _fetch_all_entries(connect_to_service(home, url, "administrator"), "/v1/ledger", EntryPage[LedgerEntry])
    entries = ledger.entries
    if out:
        try:
            out.write_text("".join(entry.model_dump_json() + "\n" for entry in entries), "utf-8")
        except OSError as error:
            raise InputError(f"can't write {out}: {error.strerror}; choose another --out") from None
    if verify or anchor:
        verify_chain(entries, anchor)
        last_link = entries[-1].chain if entries else "none"
        print_summary = log_progress if as_json else print
        print_summary(f"The ledger's {len(entries):,} entries are intact. Its last link is {last_link}")
    if as_json:
        print(ledger.model_dump_json())
    elif not (out or verify or anchor):
        rows = [
            (entry.number, entry.time, entry.kind, entry.size, entry.digest[:12], entry.recipient) for entry in entries
        ]
        print_table(None, ["No.", "Time", "Kind", "Bytes", "Digest", "Recipient"], rows)


def show_access_log(home: HomeOption = None, url: UrlOption = None, as_json: JsonOption = False) -> None:
    """List who read which case, in an answer, a list, a search or a report."""
    from fedbridge.cli.tables import print_table
    from fedbridge.protocol.node_admin import AccessLogEntry, EntryPage

    node = connect_to_service(home, url, "administrator")
    access_log = _fetch_all_entries(node, "/v1/reads", EntryPage[AccessLogEntry])
    if as_json:
        print(access_log.model_dump_json())
        return
    rows = [(entry.time, entry.reader, entry.how, entry.case_id) for entry in access_log.entries]
    print_table(None, ["Time", "Reader", "In", "Case"], rows)


def run_audit(
    examples: Annotated[int, Option(min=1, help="The number of real cases to mix with the canaries.")] = 256,
    epochs: Annotated[int, Option(min=1, help="The number of epochs; more simulate a longer run.")] = 1,
    home: HomeOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a trial adapter with synthetic secrets (canaries), and report how far it memorises them."""
    from fedbridge.cli.tables import print_table
    from fedbridge.privacy.canaries import CANDIDATE_COUNT
    from fedbridge.protocol.node_admin import AuditStatus

    node = connect_to_service(home, url, "administrator")
    node.send("POST", "/v1/audit", examples=examples, epochs=epochs)
    log_progress("Training a trial adapter, which takes about as long as a round")
    while (status := node.get("/v1/audit", AuditStatus)).state == "running":
        time.sleep(1)
    if status.state != "done":
        raise FedBridgeError(f"the audit failed: {status.detail or 'the node restarted'}")
    if as_json:
        print(status.model_dump_json())
        return
    rows = [
        (exposure.repeats, f"{exposure.guessed} of {exposure.canaries}", f"{exposure.bits:.1f}")
        for exposure in status.exposures
    ]
    print_table(status.detail, ["Times planted", f"Picked out of {CANDIDATE_COUNT}", "Exposure, in bits"], rows)
    print("Chance gives about 1.4 bits, as at 0 times. At 6, the adapter has memorised the secret.")


def _choose_candidates(matches: list[ErasureMatch]) -> list[str]:
    """List the candidates of each of the ambiguous `matches`, and return the pseudonyms that the user chooses."""
    pseudonyms: list[str] = []
    for match in matches:
        choices = {str(number): candidate for number, candidate in enumerate(match.candidates, start=1)}
        log_progress(f"{match.value!r} is ambiguous. It matches:")
        for number, candidate in choices.items():
            log_progress(f"  {number}. {_format_candidate(candidate)}")
        if sys.stdin.isatty():
            answers = prompt("Erase which (such as 1, or 1 2)", err=True).replace(",", " ").split()
            if not answers or not choices.keys() >= set(answers):
                raise InputError(f"nothing was erased; answer with numbers from 1 to {len(choices)}")
            pseudonyms += [choices[answer].pseudonym for answer in answers]
    if matches and not pseudonyms:
        has_keys = any(candidate.is_internal_key for match in matches for candidate in match.candidates)
        key_hint = ", or --record-numbers-only if no database key is meant" if has_keys else ""
        raise InputError(f"nothing was erased; add --pseudonym for each candidate that you mean{key_hint}")
    return pseudonyms


def _format_candidate(candidate: ErasureCandidate) -> str:
    """Imported text is formatted with `repr`, which escapes a terminal's control characters."""
    systems = ", ".join(repr(system) if system else "not stated" for system in candidate.systems)
    details = [
        f"pseudonym {candidate.pseudonym}",
        f"system {systems or 'not stated'}",
        "only as a database key" if candidate.is_internal_key else "",
        "already erased" if candidate.is_erased else f"cases: {candidate.cases:,}",
        candidate.excerpt and f"latest: {candidate.excerpt!r}",
    ]
    return "; ".join(filter(None, details))


def _print_erasure(report: ErasureReport) -> None:
    print(f"Erased {report.patients:,} patients, with {report.cases:,} cases.")
    if report.unknown:
        listed = ", ".join(map(repr, report.unmatched[:_MAX_LISTED_VALUES]))
        rest = ", and more, which --json lists" if report.unknown > _MAX_LISTED_VALUES else ""
        print(f"{report.unknown:,} of those named have no case here. No later import will store them: {listed}{rest}.")
    if report.rounds:
        rounds = ", ".join(map(str, report.rounds))
        print(f"This hospital trained on them in rounds {rounds}; its own adapter starts again.")
    releases = ", ".join(f"{entry.release[:12]} (round {entry.round})" for entry in report.releases)
    print(f"Global releases that may have learned from them: {releases or 'none'}.")
    if report.rounds:
        print("So may later ones, until the operator runs 'rounds start --from-base'.")


def _fetch_all_entries[Entry: NumberedEntry](
    node: ApiClient, path: str, page_type: type[EntryPage[Entry]]
) -> EntryPage[Entry]:
    """Fetch every page of `path`, and return their entries as one page."""
    entries: list[Entry] = []
    while page := node.get(path, page_type, after=entries[-1].number if entries else 0).entries:
        entries += page
    return page_type(entries=entries)

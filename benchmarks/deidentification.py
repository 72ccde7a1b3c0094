"""What de-identification removes and what it spares, on public data. Presidio is measured by the same code.

Each set is cut into two seeded halves. The rules were written against the first, so the second is the fair figure.
The notes in deidentification_notes.txt are model-written and held out: never tune on them.
"""

import argparse
import csv
import json
import random
import re
import time
from collections.abc import Callable
from pathlib import Path

Find = Callable[[str], list[tuple[int, int]]]

ANSWERS = 500  # from each half of MedQuAD
NOTES_PATH = Path(__file__).with_name("deidentification_notes.txt")
ANNOTATION = re.compile(r"<(.*?)>|\{(.*?)\}")  # <an identifier>, {a clinical term}


def load_fedbridge() -> Find:
    from fedbridge.privacy.deidentify import Deidentifier

    deidentifier = Deidentifier()
    return lambda text: [(start, end) for start, end, _ in deidentifier.spans(text)]


def load_presidio() -> Find:
    """Presidio as it comes: en_core_web_lg, every recogniser, and no threshold."""
    import tldextract
    from presidio_analyzer import AnalyzerEngine

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # It would download a list.
    analyzer = AnalyzerEngine()
    return lambda text: [(result.start, result.end) for result in analyzer.analyze(text, language="en")]


def mask_identifiers(find: Find, text: str) -> str:
    """The text with NUL for each character that is removed, so that positions still line up."""
    characters = list(text)
    for start, end in find(text):
        characters[start:end] = "\0" * (end - start)
    return "".join(characters)


def check_identifiers_removed(find: Find, queries: list[dict]) -> list[bool]:
    """An identifier is removed whole if no letter or digit of it is left, wherever it appears."""
    removed = []
    for query in queries:
        masked = mask_identifiers(find, query["text"]) if query["identifiers"] else ""
        for identifier in query["identifiers"]:
            value = re.escape(normalize_apostrophes(identifier["value"]))
            spans = [match.span() for match in re.finditer(value, normalize_apostrophes(query["text"]))]
            removed.append(bool(spans) and not any(re.search(r"\w", masked[start:end]) for start, end in spans))
    return removed


def check_clean_queries_altered(find: Find, queries: list[dict]) -> list[bool]:
    return [bool(find(query["text"])) for query in queries if not query["identifiers"]]


def check_patient_names_removed(find: Find, visits: list[dict]) -> list[bool]:
    """A given or family name that a dialogue uses is removed if no mention of it is left."""
    removed = []
    for visit in visits:
        masked = mask_identifiers(find, visit["dialogue"])
        for name in filter(None, (visit["patient_firstname"].strip(), visit["patient_familyname"].strip())):
            mention = re.compile(rf"\b{re.escape(name)}\b", re.IGNORECASE)
            if mention.search(visit["dialogue"]):
                removed.append(not mention.search(masked))
    return removed


def check_words_kept(find: Find, consultations: list[dict]) -> list[bool]:
    kept = []
    for consultation in consultations[:ANSWERS]:
        masked = mask_identifiers(find, consultation["answer"])
        kept += [masked[slice(*word.span())] == word[0] for word in re.finditer(r"\S+", consultation["answer"])]
    return kept


def report_notes(find: Find) -> None:
    """Print the share of identifiers removed whole and of clinical terms kept whole, and each error."""
    outcomes: dict[str, list[tuple[str, bool]]] = {"identifiers removed": [], "clinical terms kept": []}
    for note in NOTES_PATH.read_text("utf-8").strip().split("\n\n"):
        masked = mask_identifiers(find, ANNOTATION.sub(r"\1\2", note))
        for index, annotation in enumerate(ANNOTATION.finditer(note)):
            start, (identifier, term) = annotation.start() - 2 * index, annotation.groups()
            remainder = masked[start : start + len(identifier or term)]
            if identifier:
                outcomes["identifiers removed"].append((identifier, not re.search(r"\w", remainder)))
            else:
                outcomes["clinical terms kept"].append((term, remainder == term))
    for measure, results in outcomes.items():
        errors = [text for text, is_correct in results if not is_correct]
        correct_count = len(results) - len(errors)
        print(f"notes, {measure}: {correct_count / len(results):.1%} ({correct_count} of {len(results)}), not {errors}")


def normalize_apostrophes(text: str) -> str:
    return text.replace("\u2019", "'")


def split_halves(rows: list[dict]) -> tuple[list[dict], list[dict]]:
    rows = rows.copy()
    random.Random(0).shuffle(rows)
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def read_lines(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_visits(directory: Path) -> list[dict]:
    visits: dict[str, dict] = {}
    for name in ("train", "train_metadata", "valid", "valid_metadata"):
        with (directory / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                visits.setdefault(row["encounter_id"], {}).update(row)
    return list(visits.values())


def report_speed(consultations: list[dict]) -> None:
    """Clean every consultation as an import does."""
    import psutil

    from fedbridge.privacy.deidentify import Deidentifier
    from fedbridge.records import Case

    cases = [Case(question=row["question"], answer=row["answer"]) for row in consultations]
    deidentifier, process = Deidentifier(), psutil.Process()
    before, started, cpu = process.memory_info(), time.perf_counter(), time.process_time()
    words = changed = 0
    for case in cases:
        changed += deidentifier.deidentify_case(case) != case
        words += len(case.question.split()) + len(case.answer.split())
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(f"{len(cases):,} consultations ({changed:,} changed), {words:,} words: {seconds:.0f} s, {cpu:.0f} s of CPU")
    after = process.memory_info()
    shared = getattr(after, "shared", 0) - getattr(before, "shared", 0)  # Only Linux says what is mapped from files.
    print(f"memory: {(after.rss - before.rss - shared) / 1e6:.0f} MB of its own, and {shared / 1e6:.0f} MB mapped")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--presidio", action="store_true", help="measure Presidio, with a Python that has it")
    parser.add_argument("--speed", action="store_true", help="time all of MedQuAD's consultations instead")
    options = parser.parse_args()

    consultations = read_lines(options.data / "medquad" / "consultations.jsonl")
    if options.speed:
        report_speed(consultations)
        return
    queries = read_lines(options.data / "privacy" / "identifiers.jsonl")
    visits = read_visits(options.data / "visits" / "aci-bench")
    find = load_presidio() if options.presidio else load_fedbridge()
    print(f"{'Presidio' if options.presidio else 'FedBridge':24}{'first half':>30}{'second half':>30}")
    for measure, rows in (
        (check_identifiers_removed, queries),
        (check_clean_queries_altered, queries),
        (check_patient_names_removed, visits),
        (check_words_kept, consultations),
    ):
        outcomes = [measure(find, half) for half in split_halves(rows)]
        cells = [f"{sum(half) / len(half):.2%} ({sum(half):,} of {len(half):,})" for half in outcomes]
        print(f"{measure.__name__.removeprefix('check_').replace('_', ' '):24}{cells[0]:>30}{cells[1]:>30}")
    report_notes(find)


if __name__ == "__main__":
    main()

"""Classify the section headings of clinical notes."""

import re
from typing import Literal

type SectionRole = Literal["complaint", "background", "answer", "transcript", "other"]

_HEADINGS_BY_ROLE: dict[SectionRole, str] = {
    "complaint": r"""cc | c/c | hpi | genhx | s | subjective | (chief|presenting|main)\ (complaint|concern|problem)s?
        | complaints? | symptoms | reason\ for\ \w+(\ chief\ complaint)? | chief\ complaint\ reason\ for\ visit
        | (brief\ )?history(\ of\ (the\ )?present(ing)?\ (illness|complaint))? | present\ illness | hpc
        | (clinical|interval)\ (history|information) | (clinical\ )?indications?(\ for\ \w+)? | findings""",
    "background": r"""pmh | pmhx | pastmedicalhx | (past\ )?medical\ history | past\ history | problems | problem\ list
        | (admission|admitting)\ diagnos[ie]s""",
    "answer": r"a | p | a/p | a&p | ap | medical\ decision\ making | mdm",
    "transcript": r"transcript | dialogue | conversation",
    "other": r"""o | objective | ros | review\ of\ systems | pe | (physical\ )?exam(ination)?(\ findings)?
        | vitals(\ reviewed)? | vital\ signs | results | labs | lab(oratory)?\ (data|results|studies) | imaging
        | diagnostic\ studies
        | ((current|home|discharge)\ )?(medications|meds) | allerg(y|ies)(\ adverse\ reactions)? | immunizations
        | (family|social|(past\ )?surgical)\ history | fam\ sochx | pastsurgical | gynhx | other\ history | procedures?
        | (brief\ )?(hospital|ed)\ course | edcourse | technique | comparison | mental\ status(\ exam(ination)?)?
        | signature | ((electronically\ )?signed|dictated|transcribed)(\ by)? | attestation""",
}
_PATTERNS_BY_ROLE = {role: re.compile(pattern, re.VERBOSE) for role, pattern in _HEADINGS_BY_ROLE.items()}
# A heading also starts the answer if it combines any of these nouns, with or without these qualifiers.
_ANSWER_NOUN = re.compile(
    r"\b(?:(?:assessment|impression|plan|recommendation|conclusion|instruction|treatment|next step)s?"
    r"|management|advice|disposition|diagnos[ie]s|follow ?up)\b"
)
_ANSWER_QUALIFIERS = frozenset(
    {
        *("clinical", "diagnostic", "medical", "final", "primary", "differential", "working", "provisional", "overall"),
        *("proposed", "suggested", "recommended", "agreed", "further", "ongoing", "action", "therapeutic", "given"),
        *(
            "patient",
            "gp",
            "hospital",
            "discharge",
            "care",
            "summary",
            "discussion",
            "options",
            "of",
            "for",
            "to",
            "on",
        ),
    }
)


def classify_heading(heading: str) -> SectionRole | None:
    """Return the role of the section that `heading` starts, or None if it isn't a known heading."""
    lowercase = heading.strip().lower()
    normalized = " ".join(word for word in re.findall(r"[a-z0-9]+", lowercase) if word not in ("and", "section"))
    for role, pattern in _PATTERNS_BY_ROLE.items():
        if pattern.fullmatch(lowercase) or pattern.fullmatch(normalized):
            return role
    qualifiers, noun_count = _ANSWER_NOUN.subn("", normalized)
    return "answer" if noun_count and _ANSWER_QUALIFIERS.issuperset(qualifiers.split()) else None

"""Cues that name a person by their relation to the patient or by their role."""

from fedbridge.privacy.deidentify.tokenized_text import compile_left_cue, compile_right_cue

RELATIVE = r"""(?:(?:great|step|ex|half)[ -]?)?(?:wife|husband|spouse|partner|son|daughter|dtr|mother|father|m[ou]m|dad
    |brother|sister|aunt(?:ie|y)?|uncle|niece|nephew|cousin|grand(?:son|daughter|mother|father|[mp]a|d?ad|child)
    |nan+a?|gran(?:ny)?|twin|(?:boy|girl)friend|fiancee?)(?:-in-law)?"""
_ROLE = r"""friend|(?:room|flat|house)?mate|caregiver|carer|neighbou?r|guardian|boss|teacher|coach|nanny|babysitter
    |interpreter|chaplain|worker|co-?ordinator|manager|midwife|pharmacist|dietitian|physio|therapist|registrar
    |consultant|surgeon|resident|student|paramedic|officer|escort|chaperone|cpn|hca|rn|cna|pcp|nok|poa"""

RELATION_BEFORE = compile_left_cue(
    rf"""(?:{RELATIVE}|{_ROLE}|baby|patient|pt|re|[sdwbh]/o|smt|shri|sri)(?:\ is)?\ ?[,:(]?
    |(?:spoke|spoken|discussed|met|lives)\ with|d/w|spoke\ to|(?:accompanied|seen|referred|examined|reviewed)\ by
    |this\ is|i'm|i\ am|seeing"""
)
RELATION_AFTER = compile_right_cue(
    rf"""\ ?\((?:(?:his|her|their|the|(?:pt|patient)'?s)\ )?(?:\w{{2,10}}\ )?(?:{RELATIVE}|{_ROLE}|nurse|gp)\)
    |,?\ (?:is\ )?(?:his|her|their|(?:the\ )?(?:pt|patient)'?s)\ (?:{RELATIVE}|{_ROLE})(?!'s)"""
)

"""Patterns for units, which show that the preceding number is a measurement and not an identifier."""

from fedbridge.privacy.deidentify.tokenized_text import compile_pattern

# A unit before a colon is the next field's label, as in "CC:".
DOSE = r"\ ?(?:%|(?:[mnpuk\u00b5\u03bc]g|g(?!-)|mcg|[md]l|cc|mmol|meq|m?iu|units|tabs?|tablets?|puffs?)\b(?!\ ?:))"
UNIT = rf"""(?:{DOSE}|\ ?/\ ?(?:[mudc]?l|mm|kg|min|hpf)
    |\ ?(?:[cm]m|mmhg|copies|cells|cfu|k?cal|calories|lbs?|pounds|bpm|times|doses|people|births|base\ pairs|steps
        |(?:minute|min|hour|hr|day|week|month|year)s)\b(?!\ ?:))"""

DOSE_PATTERN = compile_pattern(DOSE)
UNIT_PATTERN = compile_pattern(UNIT)

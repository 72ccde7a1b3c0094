"""Decode text in symbol fonts, whose character codes aren't Unicode: an "m" in the font Symbol is a micro sign."""

# ruff: noqa: RUF001, RUF003

import re
from functools import lru_cache

from fedbridge.ingest.formats.notation import Unreadable

PRIVATE_USE_OFFSET = 0xF000
"""Windows maps the code n of a symbol font to this code point plus n."""

_SYMBOL = {
    **dict(
        enumerate(
            " !∀#∃%&∋()*+,-./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}~", 0x20
        )
    ),
    **dict(
        enumerate(
            "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\ufffd⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭", 0xA0
        )
    ),
}
# Of the pictographic fonts, only bullets, arrows, ticks and boxes are decoded.
_WINGDINGS = {
    **dict.fromkeys(b"\x6c\x6e\x73\x74\x75\x76\x77\x9e\x9f\xa0\xa7\xd8", "•"),
    **dict.fromkeys(b"\x6f\x70\x71\x72\xa8", "☐"),
    **dict(zip(b"\xdf\xe0\xe1\xe2\xe7\xe8\xe9\xea\xef\xf0\xf1\xf2", "←→↑↓" * 3, strict=True)),
    **dict(zip(b"\x28\x4a\x4c\x78\xa1\xfb\xfc\xfd\xfe", "☎☺☹☒○✗✓☒☑", strict=True)),
}
_WINGDINGS_2 = dict(zip(b"\x4f\x50\x51\x52\x53\x54\x97\x98\x99\xa3", "✗✓☒☑☒☒•●○☐", strict=True))
_ENCODINGS_BY_FONT_PATTERN = {
    r"symbol(?:mt|ps|std|itali\w*|bold\w*|regular|identityh)*|standardsym\w*|euclidsymbol\w*": _SYMBOL,
    r"wingdings(?:regular)?": _WINGDINGS,
    r"wingdings2\w*": _WINGDINGS_2,
    r"wingdings3\w*|webdings\w*|mtextra\w*|(?:itc)?zapfdingbats\w*|monotypesorts\w*": {},
}
_BULLETS = "\uf0b7\uf0a7"  # Word's default list bullets, which keep these codes when they lose their font.
_UNDEFINED_CHARACTER = re.compile("[\ue000-\uf8ff\ufffd]")


def is_symbol_font(font: str) -> bool:
    """Return whether the font named `font` has its own encoding."""
    return _build_translation(font) is not None


def decode_symbols(text: str, font: str) -> str:
    """Return the characters that `font` displays for `text`. A character with no Unicode meaning is marked."""
    if translation := _build_translation(font):
        text = text.translate(translation)
    return _UNDEFINED_CHARACTER.sub(lambda match: "•" if match[0] in _BULLETS else Unreadable.CHARACTER, text)


@lru_cache(maxsize=256)
def _build_translation(font: str) -> dict[int, str] | None:
    name = re.sub(r"^[A-Z]{6}\+|[\W_]", "", font).lower()  # A PDF prefixes the name of a font subset.
    for pattern, encoding in _ENCODINGS_BY_FONT_PATTERN.items():
        if re.fullmatch(pattern, name):
            characters = {code: encoding.get(code, "\ufffd") for code in range(0x21, 0x100)} | {0x20: " "}
            # A Latin-1 character that the font has at another code, such as µ or ×, is already decoded.
            decoded = {*encoding.values(), "\xa0"}
            return {
                **{code: character for code, character in characters.items() if chr(code) not in decoded},
                **{PRIVATE_USE_OFFSET + code: character for code, character in characters.items()},
            }
    return None

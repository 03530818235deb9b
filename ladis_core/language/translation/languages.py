"""The rules of each supported language, and the normalization and tokenization that all of them share."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

UNSPACED_LETTER = "[\u3005\u3040-\u30ff\u3400-\u9fff]"  # kana and Han characters, each of which is a token
# A word, or any other character. Quotes and hyphens are skipped, except for the minus sign before a figure.
TOKEN_PATTERN = re.compile(rf"(?:(?!{UNSPACED_LETTER})[^\W\d_])+|-(?=[\ue000-\ue0ff])|[^\s'\"\-]")

_PUNCTUATION_TABLE = str.maketrans(
    "\u3001\u3002()\n\u2019\u2018\u00b4`\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\u00bf\u00a1\u2013\u2014\u00d7\u2044",
    ',.,,;\'\'\'\'"""""""""--x/',
)
# In Portuguese and Italian, an accent is all that tells the word "is" from "and". In German, it is all that tells
# "shelves" from "shelf".
_ACCENT = re.compile(r"(?<=\we)[\u0300-\u036f]|(?<=e)[\u0300-\u036f](?=\w)|(?<!e)(?!(?<=bo).den)[\u0300-\u036f]")


@dataclass(frozen=True, eq=False)
class Language:
    """One table of `languages.toml`. Unless stated otherwise, a string is a regular expression.

    Attributes:
        code: The ISO 639-1 code.
        name: The English name.
        numerals: "word=value" for each morpheme of a number. An underscore stands for a space.
        ratios: "word=value" for each word that is a factor or a fraction by itself.
        ordinals: A pattern for each of "first", "second" and so on, and finally for "last", separated by spaces.
        units: The spellings of each unit, besides its symbol.
        purpose: A stated purpose, up to the next clause boundary.
        continuation: The adverb of "even thinner".
        beneficiary: A phrase such as "for the guests", which is ignored if its words are unknown.
        boundary: The position of a clause boundary without punctuation, as before "without changing".
        script: The first word of the Unicode names of its letters.
        is_spaced: Whether spaces separate its words.
        markers: Words that mark a prompt as this language, even if the English lexicon has them. They break ties.
        ordinal_number: An ordinal that is written with a number, for which "{}" stands.
        conjunction: The word for "and" inside a number.
        point: The word for the decimal separator.
        counter: What may directly follow a count.
        idiom: Phrases that contain a numeral, but no figure.
        plural_pronoun: What refers to several members, as "them" does.
        variants: Pairs of a character and its replacement, such as a traditional and a simplified one.
        compound_head: The last part of a compound word, which becomes a token of its own.
        synonyms: A replacement for each ambiguous wording, such as a stem that another language also has.
    """

    code: str
    name: str
    numerals: str
    ratios: str
    ordinals: str
    units: dict[str, str] = field(repr=False)
    purpose: str
    continuation: str
    beneficiary: str = "(?!)"
    boundary: str = "(?!)"
    script: str = "LATIN"
    is_spaced: bool = True
    markers: str = ""
    ordinal_number: str = "(?!){}"
    conjunction: str = "(?!)"
    point: str = "(?!)"
    counter: str = "(?!)"
    idiom: str = "(?!)"
    plural_pronoun: str = "(?!)"
    variants: str = ""
    compound_head: str = "(?!)"
    synonyms: dict[str, str] = field(default_factory=dict)

    def normalize_text(self, text: str) -> str:
        """Return the result of `fold_text` with the characters and the word boundaries of the training patterns."""
        text = re.sub(self.compound_head, r" \g<0>", fold_text(text))
        return text.translate({ord(pair[0]): pair[1] for pair in self.variants.split()})


@cache
def load_table(stem: str) -> dict[str, Any]:
    """Return the contents of this package's TOML file called `stem`."""
    return tomllib.loads(Path(__file__).with_name(f"{stem}.toml").read_text(encoding="utf-8"))


@cache
def load_languages() -> tuple[Language, ...]:
    """Return the supported languages, in the order of the network's language embedding."""
    return tuple(Language(code, **table) for code, table in load_table("languages").items() if code != "other")


def fold_text(text: str) -> str:
    """Return `text` in lower case with ASCII digits and punctuation, and without accents, which typists often omit."""
    text = re.sub(r"(?<=\d)(?=[\u00bc-\u00be])", " ", text.replace("\u00ba", "°").translate(_PUNCTUATION_TABLE))
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed)).translate(_PUNCTUATION_TABLE)


def get_script(letter: str) -> str:
    """Return the first word of the Unicode name of `letter`, such as "LATIN", "CYRILLIC" or "CJK"."""
    return re.split("[ -]", unicodedata.name(letter, "UNKNOWN"))[0].replace("IDEOGRAPHIC", "CJK")

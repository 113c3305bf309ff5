"""How a language writes numbers: the patterns that every kind of figure is built from."""

import re
from collections.abc import Callable

from babel import Locale, numbers

from hearsee.tts.text.numbers import Speller

Rule = tuple[str, Callable[[re.Match[str]], str]]  # a pattern and its words. No words leave it to the next rule

START, END = r"(?<![A-Za-zÀ-ž\d])", r"(?![A-Za-zÀ-ž\d])"
SIGN = r"(?P<sign>(?<![^\s(\[{=])[-−])?"
_BILLION = 10**9


class Notation:
    def __init__(self, speller: Speller) -> None:
        self.say, self.language, self.locale = speller, speller.language, Locale.parse(speller.language)
        self.is_english = self.language == "en"
        point = "," if numbers.get_decimal_symbol(self.locale) == "," else "."
        gaps = (". " if point == "," else ",") + "\u00a0\u202f\u2009\u066c"
        groupings = [
            r"[1-9]\d{0,2}(?:,\d{3}){2,}(?!\d)",  # two commas cannot be a point
            rf"[1-9]\d{{0,2}}(?:[{gaps}]\d{{3}})+(?!\d)",
            r"[1-9]\d{0,2}(?:(?: \d{3}){2,}| 000)(?! ?\d)",  # but 5 100 may be two numbers
            r"[1-9]\d?(?:,\d\d)+,\d{3}(?!\d)",  # lakhs and crores
        ]
        self.grouped = "|".join(groupings)
        # Where a comma is the point, a full stop is one too unless it groups thousands.
        self.number = rf"(?:(?:{self.grouped}|\d+)(?:[.\u066b{point}]\d+)?|(?<![^\s$€£])\.\d+)"
        self._parts = re.compile(rf"({self.grouped}|\d*)(?:[.\u066b{point}](\d+))?")

    def split(self, number: str) -> tuple[str, str]:
        """The digits before and after the point."""
        parts = self._parts.fullmatch(number)
        assert parts
        return re.sub(r"\D", "", parts[1]), parts[2] or ""

    def words(self, number: str) -> str:
        return self.say.decimal(*self.split(number))

    def before_noun(self, whole: str, fraction: str = "") -> str:
        words = self.say.decimal(whole, fraction)
        return re.sub("eins$", "ein", words) if self.language == "de" and not fraction else words

    def signed(self, found: re.Match[str], words: str) -> str:
        return f"{self.say.minus} " * bool(found["sign"]) + words


def plural_count(whole: str, fraction: str = "") -> float:
    """A number of a size that Babel takes, with the same plural."""
    if fraction.strip("0"):
        return 2.5
    count = int(whole or 0)
    return min(count, _BILLION + count % _BILLION)


def text_before(found: re.Match[str]) -> str:
    """Enough for the few words that decide a reading."""
    return found.string[max(found.start() - 24, 0) : found.start()]

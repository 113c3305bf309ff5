"""Numbers in words. The words come from Unicode's CLDR, through unicode-rbnf and Babel."""

import unicodedata
from functools import cache, lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine

_MOST_DIGITS = 15  # of a number that is read as one; longer ones are codes
_POINTS = {"ru": "запятая", "ja": "点", "ko": "점"}  # where CLDR's rules have no word of their own for it
_YEARS_IN_PAIRS = ("da", "de", "en", "nl", "sv")  # nineteen eighty-four


@cache
def speller_for(language: str) -> "Speller | None":
    return Speller(language) if language in RbnfEngine.get_supported_languages() else None


class Speller:
    def __init__(self, language: str) -> None:
        self.language, self._engine = language, RbnfEngine.for_language(language)
        self._words = lru_cache(1024)(self._spelled)
        self.minus = self._words(-7).removesuffix(self._words(7)).strip()
        # The library gets some fractions wrong (3.05 in Polish), so it gives only the word for the point.
        self.point = _POINTS.get(language) or " ".join(self._spelled("7.7").split()[1:-1])

    def _spelled(self, number: int | str, purpose: FormatPurpose = FormatPurpose.CARDINAL) -> str:
        return str(self._engine.format_number(number, purpose).text)

    def digits(self, digits: str) -> str:
        return " ".join(self._words(unicodedata.decimal(one)) for one in digits if one.isdecimal())

    def whole(self, digits: str) -> str:
        """One with a zero in front is read digit by digit."""
        is_code = len(digits) > _MOST_DIGITS or (digits[1:] and not int(digits[0]))
        return self.digits(digits) if is_code else self._words(int(digits))

    def decimal(self, whole: str, fraction: str) -> str:
        return " ".join([self.whole(whole or "0"), *([self.point, self.digits(fraction)] if fraction else [])])

    def year(self, year: int) -> str:
        return self._words(year, FormatPurpose.YEAR if self.language in _YEARS_IN_PAIRS else FormatPurpose.CARDINAL)

    def ordinal(self, number: int) -> str:
        try:
            return self._words(number, FormatPurpose.ORDINAL)
        except ValueError:  # CLDR has none for this language
            return self._words(number)

"""Finds dates, times, money, measures and other figures in a sentence, and says them in words. No digit is left out."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from babel.units import format_unit

from hearsee.tts.text import german
from hearsee.tts.text.dates import Dates
from hearsee.tts.text.money import CURRENCY, Money
from hearsee.tts.text.notation import END, SIGN, Notation, Rule, plural_count, text_before
from hearsee.tts.text.numbers import Speller, speller_for

Reading = tuple[int, int, str]  # where a figure starts and ends, and its words

_UNITS = {
    **{"%": "percent", "°C": "celsius", "°F": "fahrenheit", "km/h": "kilometer-per-hour", "mph": "mile-per-hour"},
    **{"km": "kilometer", "cm": "centimeter", "mm": "millimeter", "kg": "kilogram", "mg": "milligram"},
    **{"ml": "milliliter", "kWh": "kilowatt-hour", "MB": "megabyte", "GB": "gigabyte", "TB": "terabyte"},
    **{"℃": "celsius", "℉": "fahrenheit", "µm": "micrometer", "µg": "microgram"},
}
_ORDINAL_ENDINGS = {"en": "st|nd|rd|th", "fr": "re|ème|e", "nl": "ste|de|e", "es": r"\.?ª", "pt": r"\.?ª"}
_PHONE = r"(?:\+\d[\d ()-]{6,}\d|\(\d{2,4}\) ?\d[\d -]{4,}\d|\d+(?:-\d+){2,}|\d{3}-\d{4}|0\d{1,4}(?: \d{2,8})+)(?!\d)"
_RAISED = "[²³¹⁰⁴-⁹₀-₉¼-¾⅐-⅞①-⑳]"  # normalising would join these to the digits before them
_ZIP_CODE = r"(?<=\d{5})-\d{4}(?!\d)"
_RANGE_DASH = rf"(?:(?<=[\d%])|(?<=\d[kKMB]))(?:–|(?!{_ZIP_CODE})-(?!\d+-|0\d))(?=[$€£]?\d)"
_STARTS = re.compile(rf"\d|{_RAISED}|[-−–+(.](?=[\d$€£])|{CURRENCY}")


def figures_in(text: str, language: str | None) -> Iterator[Reading]:
    """In order. Nothing is found if the language is unknown."""
    if language and re.search(rf"\d|{_RAISED}", text) and (speller := speller_for(language)):
        yield from _reader(speller).readings(text)


def spelled_out(text: str, language: str | None) -> str:
    for start, end, words in reversed(list(figures_in(text, language))):
        before, after = (
            " " * (one.isascii() and one.isalnum()) for one in (text[start - 1 : start], text[end : end + 1])
        )
        text = text[:start] + before + words + after + text[end:]
    return text


@cache
def _reader(speller: Speller) -> "_Reader":
    return _Reader(speller)


class _Reader:
    def __init__(self, speller: Speller) -> None:
        self._say, self._notation = speller, (notation := Notation(speller))
        amount, endings = f"{SIGN}(?P<amount>{notation.number})", _ORDINAL_ENDINGS.get(speller.language, "(?!)")
        own_rules: dict[str, list[Rule]] = {
            "de": [(r"(?<!\d)(\d{1,3})\.", self._german_ordinal)],
            "en": [
                (rf"(?:(\d\d?) )?([1-9])/(10|[2-9])(?![/.,]?\d){END}", self._fraction),
                (_RANGE_DASH, lambda _: " to "),
            ],
            "fr": [(f"1er{END}", lambda _: "premier")],
        }
        rules: list[Rule] = [  # the first that gives words wins
            *Dates(notation, lambda text: spelled_out(text, speller.language)).rules(),
            (_PHONE, self._phone),
            (f"{_RAISED}+", self._raised),
            *Money(notation).rules(),
            (rf"{amount}\s?(?P<unit>{'|'.join(_UNITS)}){END}", self._measure),
            (rf"(\d{{1,3}}(?:,\d{{3}}){{1,4}}|\d{{1,15}})(?:{endings}){END}", self._ordinal),
            (rf"(?!(?:{notation.grouped})(?!\.\d))\d+(?:\.\d+){{2,}}", self._version),
            *own_rules.get(speller.language, []),
            (r"(?:1[1-9]|20)\d\d(?![.,]?\d)", lambda found: speller.year(int(found[0]))),
            (amount, lambda found: notation.signed(found, notation.words(found["amount"]))),
        ]
        self._rules = [(re.compile(pattern), read) for pattern, read in rules]

    def readings(self, text: str) -> Iterator[Reading]:
        position = 0
        while start := _STARTS.search(text, position):
            position = start.start() + 1
            for pattern, read in self._rules:
                if (found := pattern.match(text, start.start())) and (words := read(found)):
                    position = found.end()
                    yield found.start(), position, words.replace(" ", "") if self._say.language == "ja" else words
                    break

    def _ordinal(self, found: re.Match[str]) -> str:
        return self._say.ordinal(int(found[1].replace(",", "")))

    def _german_ordinal(self, found: re.Match[str]) -> str:
        before, after = text_before(found), found.string[found.end() :]
        return self._ordinal(found) + german.ordinal_ending(before) if german.is_ordinal(before, after) else ""

    def _fraction(self, found: re.Match[str]) -> str:
        parts, of = int(found[2]), int(found[3])
        if parts >= of:
            return ""
        name = ({2: "half", 4: "quarter"}.get(of) or self._say.ordinal(of)) + "s" * (parts > 1)
        if not found[1]:
            return f"{self._say.whole(found[2])} {name}"
        count = self._say.whole(found[2]) if parts > 1 else "an" if of == 8 else "a"
        return f"{self._say.whole(found[1])} and {count} {name}"

    def _raised(self, found: re.Match[str]) -> str:
        plain, is_english = unicodedata.normalize("NFKD", found[0]).replace("\u2044", "/"), self._notation.is_english
        power = {"²": "squared", "³": "cubed"}.get(found[0]) if is_english else None
        is_mixed = is_english and "/" in plain and text_before(found)[-1:].isdecimal()
        return " and" * is_mixed + " " + (power or " ".join(words for _, _, words in self.readings(plain)))

    def _version(self, found: re.Match[str]) -> str:
        return f" {self._say.point} ".join(map(self._say.whole, found[0].split(".")))

    def _phone(self, found: re.Match[str]) -> str:
        if _is_range(found):
            return ""
        plus = "plus " * (found[0][0] == "+" and self._say.language in ("en", "de", "fr", "nl", "sv", "da", "pl", "cs"))
        return plus + ", ".join(map(self._say.digits, re.findall(r"\d+", found[0])))

    def _measure(self, found: re.Match[str]) -> str:
        """CLDR's pattern has the unit's plural and its place."""
        notation, unit = self._notation, _UNITS[found["unit"]]
        digits = notation.split(found["amount"])
        written = format_unit(plural_count(*digits), unit, "long", "#", notation.locale, numbering_system="latn")
        return notation.signed(found, re.sub(r"\d+", notation.before_noun(*digits), written, count=1))


def _is_range(found: re.Match[str]) -> bool:
    """Rather than a short phone number: both ends are round, in tens or in binary, or a plural follows."""
    if not (ends := re.fullmatch(r"([1-9]\d\d)-([1-9]\d{3})", found[0])):
        return False
    is_round = any(int(ends[1]) % step == int(ends[2]) % step == 0 for step in (10, 32))
    return is_round or bool(re.match(r" [a-z]{3,}s\b", found.string[found.end() :]))

"""Finds dates, times, money, measures and other figures in a sentence, and says them in words. No digit is left out."""

import datetime
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache

from babel import Locale, dates, numbers, units

from hearsee.tts.text.numbers import Speller, speller_for

Reading = tuple[int, int, str]  # where a figure starts and ends, and its words

_SYMBOLS = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₩": "KRW", "₹": "INR", "₽": "RUB", "₺": "TRY", "₴": "UAH"}
_CURRENCY = "|".join([*map(re.escape, _SYMBOLS), *(rf"\b{one}\b" for one in [*_SYMBOLS.values(), "CHF", "CAD", "AUD"])])
_ENGLISH_MONEY = {  # CLDR has no cents, and would make every dollar American
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
}
_SCALES = {"k": "thousand", "K": "thousand", "M": "million", "m": "million", "B": "billion", "bn": "billion"}
_UNITS = {
    **{"%": "percent", "°C": "celsius", "°F": "fahrenheit", "km/h": "kilometer-per-hour", "mph": "mile-per-hour"},
    **{"km": "kilometer", "cm": "centimeter", "mm": "millimeter", "kg": "kilogram", "mg": "milligram"},
    **{"ml": "milliliter", "kWh": "kilowatt-hour", "MB": "megabyte", "GB": "gigabyte", "TB": "terabyte"},
}
_CLOCKS = {"de": "{} Uhr {}", "fr": "{} heures {}", "nl": "{} uur {}", "ja": "{}時{}分", "ko": "{}시 {}분"}
_ORDINAL_ENDINGS = {"en": "st|nd|rd|th", "fr": "re|ème|e", "nl": "ste|de|e", "es": r"\.?ª", "pt": r"\.?ª"}
_PHONE = r"(?:\+\d[\d ()-]{6,}\d|\(\d{2,4}\) ?\d[\d -]{4,}\d|\d+(?:-\d+){2,}|\d{3}-\d{4}|0\d{1,4}(?: \d{2,8})+)(?!\d)"
_RAISED = "[²³¹⁰⁴-⁹₀-₉¼-¾⅐-⅞①-⑳]"  # normalising would join these to the digits before them
_END = r"(?![A-Za-zÀ-ž\d])"
_TIME = r"([012]?\d):([0-5]\d)(?::([0-5]\d))?(?![\d:]\d|\d)(?: Uhr)?"
_TIME += rf"(?: ?([ap])(?:\.m\.(?=,| (?-i:[a-z]))|\.?m{_END}))?"
_START = r"(?<![A-Za-zÀ-ž\d])"


def figures_in(text: str, language: str | None) -> Iterator[Reading]:
    """In order. Nothing is found if the language is unknown."""
    if language and re.search(rf"\d|{_RAISED}", text) and (speller := speller_for(language)):
        yield from _reader(speller).readings(text)


@cache
def _reader(speller: Speller) -> "_Reader":
    return _Reader(speller)


class _Reader:
    def __init__(self, speller: Speller) -> None:
        self._say, self._locale, self._is_english = speller, Locale.parse(speller.language), speller.language == "en"
        point = "," if numbers.get_decimal_symbol(self._locale) == "," else "."
        gaps = ("." if point == "," else ",") + "\u00a0\u202f\u2009\u066c" + " " * (point == ",")
        # Where a comma is the point, a full stop is one too unless it groups thousands.
        grouped = rf"[1-9]\d{{0,2}}(?:[{gaps}]\d{{3}})+(?!\d)|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!\d)"
        self._parts = re.compile(rf"({grouped}|\d*)(?:[.\u066b{point}](\d+))?")
        number = rf"(?:(?:{grouped}|\d+)(?:[.\u066b{point}]\d+)?|(?<![^\s$€£])\.\d+)"
        sign = r"(?P<sign>(?<![^\s(])[-−])?"
        months = "|".join(
            one for kind in ("format", "stand-alone") for one in self._locale.months[kind]["wide"].values()
        )
        months += (
            "".join(rf"|{one}\.?" for one in self._locale.months["format"]["abbreviated"].values()) * self._is_english
        )
        scale = r"(?P<scale> (?:thousand|[mb]illion|trillion)|bn|[kKMmB])?" if self._is_english else "(?P<scale>)"
        rules: list[tuple[str, Callable[[re.Match[str]], str]]] = [
            (r"(?P<y>\d{4})(?P<mark>[-/])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)(?![-\d])", self._date),
            (r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})(?!\.?\d)", self._date),
            (r"(?P<d>\d\d?)/(?P<m>\d\d?)/(?P<y>\d{4})(?!\d)", self._date_in_either_order),
            (_TIME, self._time),
            (_PHONE, self._phone),
            (f"{_RAISED}+", self._raised),
            (rf"{sign}(?P<currency>{_CURRENCY}) ?(?P<amount>{number}){scale}{_END}", self._money),
            (rf"{sign}(?P<amount>{number})(?P<scale>)\s?(?P<currency>{_CURRENCY})(?! ?\d)", self._money),
            (rf"{sign}(?P<amount>{number})\s?(?P<unit>{'|'.join(_UNITS)}){_END}", self._measure),
            (rf"(\d{{1,15}})(?:{_ORDINAL_ENDINGS.get(speller.language, '(?!)')}){_END}", self._ordinal),
            (rf"(?!(?:{grouped})(?!\.\d))\d+(?:\.\d+){{2,}}", self._version),
        ]
        if speller.language == "fr":
            rules.append((f"1er{_END}", lambda _: "premier"))
        if speller.language == "de":
            rules.append((rf"(\d\d?)\.(?= (?:{months})\b)", self._german_day))
        if self._is_english:
            rules += [
                (
                    rf"{_START}((?:{months}) )([1-9]|[12]\d|3[01])(?![\w:%]|[.,]\d)",
                    lambda one: one[1] + self._ordinal(one, 2),
                ),
                (rf"([1-9]|[12]\d|3[01])(?= (?:{months})\b)", lambda one: f"{self._ordinal(one)} of"),
                (r"([1-9]\d0|[1-9]\d\d0|[2-9]0)s\b", self._decade),
                (rf"([1-9])/(10|[2-9])(?![/.,]?\d){_END}", self._fraction),
                (r"(?<=\d)(?:–|(?<![-\d]{5})-(?!\d+-|0))(?=\d)", lambda _: "to"),
            ]
        rules += [
            (r"(?:1[1-9]|20)\d\d(?![.,]?\d)", lambda one: speller.year(int(one[0]))),
            (f"{sign}(?P<amount>{number})", self._signed),
        ]
        self._rules = [
            (re.compile(pattern, re.IGNORECASE if read == self._time else 0), read) for pattern, read in rules
        ]
        self._starts = re.compile(rf"\d|{_RAISED}|[-−–+(.](?=[\d$€£])|{_CURRENCY}" + rf"|{months}" * self._is_english)

    def readings(self, text: str) -> Iterator[Reading]:
        position = 0
        while start := self._starts.search(text, position):
            position = start.start() + 1
            for pattern, read in self._rules:
                if (found := pattern.match(text, start.start())) and (words := read(found)):
                    position = found.end()
                    yield found.start(), position, words.replace(" ", "") if self._say.language == "ja" else words
                    break

    def _split(self, number: str) -> tuple[str, str]:
        parts = self._parts.fullmatch(number)
        assert parts
        return re.sub(r"\D", "", parts[1]), parts[2] or ""

    def _signed(self, found: re.Match[str], words: str = "") -> str:
        return f"{self._say.minus} " * bool(found["sign"]) + (words or self._say.decimal(*self._split(found["amount"])))

    def _count(self, found: re.Match[str]) -> float:
        """It picks the plural."""
        whole, fraction = self._split(found["amount"])
        return 2.5 if fraction.strip("0") else int(whole[-9:] or 0)

    def _ordinal(self, found: re.Match[str], group: int = 1) -> str:
        return self._say.ordinal(int(found[group]))

    def _german_day(self, found: re.Match[str]) -> str:
        is_dative = re.search(r"\b(?:[Aa]m|[Vv]om|[Zz]um|de[mns]) $", found.string[: found.start()])
        return self._ordinal(found) + "n" * bool(is_dative)

    def _decade(self, found: re.Match[str]) -> str:
        words = self._say.year(int(found[1]))
        return f"{words[:-1]}ies" if words.endswith("y") else f"{words}s"

    def _fraction(self, found: re.Match[str]) -> str:
        parts, whole = int(found[1]), int(found[2])
        name = {2: "half", 4: "quarter"}.get(whole) or self._say.ordinal(whole)
        return f"{self._say.whole(found[1])} {name}{'s' * (parts > 1)}" if parts < whole else ""

    def _raised(self, found: re.Match[str]) -> str:
        plain = unicodedata.normalize("NFKD", found[0]).replace("\u2044", "/")
        power = {"²": "squared", "³": "cubed"}.get(found[0]) if self._is_english else None
        is_mixed = self._is_english and "/" in plain and found.string[found.start() - 1 : found.start()].isdecimal()
        return " and" * is_mixed + " " + (power or " ".join(words for _, _, words in self.readings(plain)))

    def _version(self, found: re.Match[str]) -> str:
        return f" {self._say.point} ".join(map(self._say.whole, found[0].split(".")))

    def _phone(self, found: re.Match[str]) -> str:
        if re.fullmatch(r"[1-9]\d0-[1-9]\d\d0", found[0]):  # a range of round numbers
            return ""
        plus = "plus " * (found[0][0] == "+" and self._say.language in ("en", "de", "fr", "nl", "sv", "da", "pl", "cs"))
        return plus + ", ".join(map(self._say.digits, re.findall(r"\d+", found[0])))

    def _date(self, found: re.Match[str], order: str = "ymd") -> str:
        try:
            day = datetime.date(*(int(found[one]) for one in order))
        except ValueError:
            return ""
        written = dates.format_date(day, "long", self._locale)
        if self._say.language == "de":  # the word before it decides the ending
            written = found.string[: found.start()][-5:].translate(_NO_DIGITS) + written
        skipped = len(written) - len(dates.format_date(day, "long", self._locale))
        for start, end, words in reversed(list(self.readings(written))):
            written = written[:start] + words + written[end:]
        return re.sub(r"\s\w\.|\.", "", written[skipped:])  # without the letters that stand for year and day

    def _date_in_either_order(self, found: re.Match[str]) -> str:
        """English has both, so 01/02/2024 is read as its three numbers."""
        if not self._is_english or int(found["d"]) > 12 or found["d"] == found["m"]:
            return self._date(found)
        plain = [self._say.whole(str(int(found[one]))) for one in "dm"]
        return (
            self._date(found, "ydm") if int(found["m"]) > 12 else ", ".join([*plain, self._say.year(int(found["y"]))])
        )

    def _time(self, found: re.Match[str]) -> str:
        hour, minute, second = (self._say.whole(str(int(one))) if one else "" for one in found.groups()[:3])
        is_sharp, half = not int(found[2]), f" {found[4].upper()} M" if found[4] else ""
        if self._is_english:
            sharp = "" if half else "hundred" if int(found[1]) > 12 else "o'clock"
            words = f"{hour} {sharp if is_sharp else 'oh ' * (int(found[2]) < 10) + minute}"
        elif form := _CLOCKS.get(self._say.language):
            words = (
                form.partition("{}")[2].partition("{}")[0].join([hour, ""]) if is_sharp else form.format(hour, minute)
            )
            words = words.replace("eins Uhr", "ein Uhr").replace("un heures", "une heure")
        else:
            words = f"{hour} {self._say.whole(found[2])}"
        return ", ".join(filter(None, [words.strip(), second])) + half

    def _money(self, found: re.Match[str]) -> str:
        (whole, cents), scale, symbol = self._split(found["amount"]), found["scale"], found["currency"]
        names = _ENGLISH_MONEY.get(symbol) if self._is_english else None
        is_split = len(cents) == 2 and not scale
        count = 2 if scale else int(whole[-9:] or 0) if is_split else self._count(found)
        name = (
            names[count != 1] if names else numbers.get_currency_name(_SYMBOLS.get(symbol, symbol), count, self._locale)
        )
        if not is_split:
            words = [self._say.decimal(whole, cents), _SCALES.get(scale, scale or "").strip(), name]
        elif names and int(cents):
            small = [self._say.whole(str(int(cents))), names[2 + (int(cents) != 1)]]
            words = [self._say.whole(whole), name, "and", *small] if count else small
        else:
            words = [self._say.whole(whole or "0"), name, self._say.whole(cents) if int(cents) else ""]
        return self._signed(found, " ".join(filter(None, words)))

    def _measure(self, found: re.Match[str]) -> str:
        """CLDR's pattern has the unit's plural and its place."""
        written = units.format_unit(
            self._count(found), _UNITS[found["unit"]], "long", "#", self._locale, numbering_system="latn"
        )
        words = self._say.decimal(*self._split(found["amount"]))
        return self._signed(found, re.sub(r"\d+", words, written, count=1) if re.search(r"\d", written) else written)


_NO_DIGITS = str.maketrans("0123456789", " " * 10)

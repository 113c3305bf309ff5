"""Sums of money in words."""

import re

from babel.numbers import get_currency_name

from hearsee.tts.text.notation import END, SIGN, Notation, Rule, plural_count

_SYMBOLS = {
    **{"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₩": "KRW", "₹": "INR", "₽": "RUB", "₺": "TRY", "₴": "UAH"},
    **{"R$": "BRL", "US$": "USD", "MX$": "MXN", "CA$": "CAD", "C$": "CAD", "AU$": "AUD", "A$": "AUD"},
    **{"NZ$": "NZD", "HK$": "HKD"},
}
_CODES = sorted({*_SYMBOLS.values(), "CHF"})
CURRENCY = "|".join(
    ["(?<![A-Z])" * one[0].isalpha() + re.escape(one) for one in _SYMBOLS] + [rf"\b{one}\b" for one in _CODES]
)
_NAMED = re.compile(r" (?:pesos?|dollars?|d[oó]lar(?:es)?|euros?|reais)\b", re.IGNORECASE)
_ENGLISH_NAMES = {  # CLDR has no cents, and would make every dollar American
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
}
_SCALES = {
    **{"k": "thousand", "m": "million", "mn": "million", "mm": "million"},
    **{"b": "billion", "bn": "billion", "t": "trillion", "tn": "trillion"},
}
_ENGLISH_SCALE = rf"(?i:[ -]?(?:thousand|[mb]illion|trillion|[mbt]n)|{'|'.join(_SCALES)}){END}"


class Money:
    def __init__(self, notation: Notation) -> None:
        self._notation = notation

    def rules(self) -> list[Rule]:
        notation = self._notation
        amount, currency = f"(?P<amount>{notation.number})", f"(?P<currency>{CURRENCY})"
        scale = f"(?P<scale>{_ENGLISH_SCALE if notation.is_english else ''})?"
        # A symbol between two numbers, as in `5 € 10`, goes with the one that it usually does in the language.
        gap = " ?" if notation.locale.currency_formats["standard"].pattern.startswith("¤") else ""
        rules: list[Rule] = [
            (rf"{SIGN}{currency}\s?{amount}{scale}", self._sum),
            (rf"{SIGN}{amount}(?P<scale>)(?:\s(?!(?:{CURRENCY}){gap}\d))?{currency}", self._sum),
        ]
        span = rf"{currency}(?P<low>{notation.number})[-–](?P<again>(?P=currency))?(?!0\d){amount}{scale}"
        return [(span, self._range), *rules] if notation.is_english else rules

    def _range(self, found: re.Match[str]) -> str:
        """The currency and the scale are said once, after both numbers."""
        if found["again"] and not found["scale"]:
            return ""
        return f"{self._notation.words(found['low'])} to {self._unsigned(found)}"

    def _sum(self, found: re.Match[str]) -> str:
        return self._notation.signed(found, self._unsigned(found))

    def _unsigned(self, found: re.Match[str]) -> str:
        notation, symbol = self._notation, found["currency"]
        whole, fraction = notation.split(found["amount"])
        if symbol == "$" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", found["amount"]):  # as all of North America writes it
            whole, fraction = whole + fraction, ""
        scale = (found["scale"] or "").strip(" -").lower()
        is_named = _NAMED.match(found.string, found.end())
        if len(fraction) == 2 and not (scale or is_named):
            words = self._with_cents(whole, fraction, symbol)
        else:
            name = "" if is_named else self._name(symbol, 2 if scale else plural_count(whole, fraction))
            words = [notation.before_noun(whole, fraction), _SCALES.get(scale, scale), name]
        return " ".join(filter(None, words))

    def _with_cents(self, whole: str, cents: str, symbol: str) -> list[str]:
        say, count = self._notation.say, plural_count(whole)
        large = [self._notation.before_noun(whole), self._name(symbol, count)]
        if not int(cents):
            return large
        if not (self._notation.is_english and symbol in _ENGLISH_NAMES):
            return [*large, say.whole(cents)]
        small = [say.whole(str(int(cents))), _ENGLISH_NAMES[symbol][2 + (int(cents) != 1)]]
        return [*large, "and", *small] if count else small

    def _name(self, symbol: str, count: float) -> str:
        if self._notation.is_english and symbol in _ENGLISH_NAMES:
            return _ENGLISH_NAMES[symbol][count != 1]
        return get_currency_name(_SYMBOLS.get(symbol, symbol), count, self._notation.locale)

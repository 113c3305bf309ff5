"""German writes an ordinal with a full stop, so the words around it must tell it from the end of a sentence."""

import re

_MONTHS = "Januar|Jänner|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"
_COUNTED = re.compile(rf"\s+(?:{_MONTHS}|Jahrhunderts?|Jahrtausends?)\b")
_INFLECTING = r"(?:am|im|vom|beim|zu[mr]|de[mns]|(?:[mds]ein|ihr)e[mn]|(?:an|auf|aus|bei|in|mit|nach|seit|vo[nr]) der)"
_INFLECTED = re.compile(rf"\b{_INFLECTING}\s+$", re.IGNORECASE)
_ARTICLE = re.compile(rf"\b(?:{_INFLECTING}|der|die|das|ins)\s+$", re.IGNORECASE)


def is_ordinal(before: str, after: str) -> bool:
    """Given the text before a number, and that after its full stop."""
    return bool(_COUNTED.match(after) or (_ARTICLE.search(before) and re.match(r"\s+[^\W\d]", after)))


def ordinal_ending(before: str) -> str:
    return "n" if _INFLECTED.search(before) else ""

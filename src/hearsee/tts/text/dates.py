"""Dates and times of day in words."""

import datetime
import re
from collections.abc import Callable

from babel.dates import format_date

from hearsee.tts.text.german import ordinal_ending
from hearsee.tts.text.notation import END, START, Notation, Rule, text_before

_CLOCKS = {"de": (" Uhr ", ""), "fr": (" heures ", ""), "nl": (" uur ", ""), "ja": ("時", "分"), "ko": ("시 ", "분")}
_TIME = (
    rf"(?P<hour>[012]?\d)(?::|\.(?=\d\d(?: Uhr| ?(?i:[ap]\.?m){END})))(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
    rf"(?![\d:]\d|\d)(?: Uhr)?(?: ?(?P<half>[apAP])(?:\.[mM]\.(?=,| [a-z])|\.?[mM]{END}))?"
)
_DAY = r"(?P<day>[1-9]|[12]\d|3[01])"
_MONTH = (
    "(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\.?)"
)
_BEFORE_DECADE = re.compile(
    r"(?:['’]|\b(?:the|my|your|his|her|our|their|early|mid|late|\d0s,?(?: \w+)?)[ -])$", re.IGNORECASE
)


class Dates:
    """`spelled` spells out the figures of a text."""

    def __init__(self, notation: Notation, spelled: Callable[[str], str]) -> None:
        self._notation, self._say, self._spelled = notation, notation.say, spelled

    def rules(self) -> list[Rule]:
        return [
            (r"(?P<y>\d{4})(?P<mark>[-/])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)(?![-\d])", self._date),
            (r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})(?!\.?\d)", self._date),
            (r"(?P<d>\d\d?)/(?P<m>\d\d?)/(?P<y>\d{4})(?!\d)", self._date_in_either_order),
            (_TIME, self._time),
            *(self._english_rules() if self._notation.is_english else []),
        ]

    def _english_rules(self) -> list[Rule]:
        return [
            (rf"{_DAY}(?![\w:%]|[-–.,]\d| \d{{3}}\b)", self._day_after_month),
            (rf"{_DAY}(?= {_MONTH}\b)", lambda found: f"{self._say.ordinal(int(found['day']))} of"),
            (r"((?:1\d|20)\d0|[2-9]0)s\b", self._decade),
        ]

    def _day_after_month(self, found: re.Match[str]) -> str:
        """A number before a word may count it, as in `In March 20 people died`."""
        month = re.search(rf"(\b[Oo]n )?{START}{_MONTH} $", text_before(found))
        may_count = re.match(r" [^\W\d]", found.string[found.end() :])
        return self._say.ordinal(int(found["day"])) if month and (month[1] or not may_count) else ""

    def _decade(self, found: re.Match[str]) -> str:
        if len(found[1]) == 2 and not _BEFORE_DECADE.search(text_before(found)):  # 30s may be seconds
            return ""
        words = self._say.year(int(found[1]))
        return f"{words[:-1]}ies" if words.endswith("y") else f"{words}s"

    def _date(self, found: re.Match[str], order: str = "ymd") -> str:
        try:
            day = datetime.date(*(int(found[one]) for one in order))
        except ValueError:
            return ""
        written = format_date(day, "long", self._notation.locale)
        if self._notation.language == "de":  # the word before it decides the ending
            written = self._say.ordinal(day.day) + ordinal_ending(text_before(found)) + written.partition(".")[2]
        return re.sub(r"\s\w\.|\.", "", self._spelled(written))  # without the letters that stand for year and day

    def _date_in_either_order(self, found: re.Match[str]) -> str:
        """English has both, so 01/02/2024 is read as its three numbers."""
        if not self._notation.is_english or int(found["d"]) > 12 or found["d"] == found["m"]:
            return self._date(found)
        if int(found["m"]) > 12:
            return self._date(found, "ydm")
        return ", ".join([self._plain(found["d"]), self._plain(found["m"]), self._say.year(int(found["y"]))])

    def _time(self, found: re.Match[str]) -> str:
        half = f" {found['half'].upper()} M" if found["half"] else ""
        if self._notation.is_english:
            return self._english_time(found, half)
        hour, minute = self._plain(found["hour"]), found["minute"]
        if marks := _CLOCKS.get(self._notation.language):
            words = hour + marks[0] + (self._plain(minute) + marks[1] if int(minute) else "")
            words = words.strip().replace("eins Uhr", "ein Uhr").replace("un heures", "une heure")
        else:
            words = f"{hour} {self._say.whole(minute)}"
        return words + (f", {self._plain(found['second'])}" if int(found["second"] or 0) else "") + half

    def _english_time(self, found: re.Match[str], half: str) -> str:
        hour, minute, second = (int(found[one] or 0) for one in ("hour", "minute", "second"))
        if minute:
            past = " oh" * (minute < 10) + f" {self._plain(found['minute'])}"
        else:
            past = "" if half else " hundred" if hour > 12 else " o'clock"
        seconds = f" and {self._plain(found['second'])} second{'s' * (second > 1)}" if second else ""
        return self._plain(found["hour"]) + past + half + seconds

    def _plain(self, digits: str) -> str:
        """Without the zero in front."""
        return self._say.whole(str(int(digits)))

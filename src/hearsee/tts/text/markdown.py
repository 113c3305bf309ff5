"""Takes out the marks of Markdown that are not meant to be heard."""

import re

# A line that starts a list item, a heading, a code fence or a table's row
BLOCK_START = r"[^\S\n]*(?:(?:[-*•–]|\#{1,6}|[0-9]{1,3}[.)])[^\S\n]|```|~~~|\|)"

_ADDRESS = r"\((?:[^\s()]|\([^\s()]*\))+(?: \"[^\"]*\")?\)"
_REPLACEMENTS = [
    (re.compile(r"^[^\S\n]*(?:```+|~~~+)[^`\n]*$", re.MULTILINE), ""),  # a fence, with the name of its language
    (re.compile(r"^[-=_|: \t]{3,}$", re.MULTILINE), ""),  # a rule
    (re.compile(rf"(?:!?\[([^\[\]]*))?\]{_ADDRESS}"), r"\1"),  # a link, which may have begun a sentence earlier
    (re.compile(r"^\s*\|\s|\s\|\s*$|`"), ""),
    (re.compile(r"(?<=\S)\s+\|(?=\s)"), ","),  # between the cells of a row
    (re.compile(r"^\s*(?:[-*•]|#{1,6})\s+|(?<![\w*])\*{1,3}(?=[^\s*])|(?<=[^\s*])\*{1,3}(?![\w*])"), ""),
]


def without_markdown(sentence: str) -> str:
    for pattern, replacement in _REPLACEMENTS:
        sentence = pattern.sub(replacement, sentence)
    return sentence

"""Wording for messages and reports."""

import re

_ADDRESS_SIGNS = re.compile(
    r"""\w\w:+//
    | (rtsps?|rtmps?|https?|srt) (\s*[:;]+\s*[/\\] | //)  # a slip after the scheme
    | ^[^/\\:]{2,}:.*@ | [\s,'][^/\\:\s]{2,}:\S*@  # user:password@, with no scheme
    | ^\w[\w.-]+:\d+/  # host:port/
    | [?&/_](pass\w*|pwd|token|key)=""",
    re.IGNORECASE | re.VERBOSE,
)


def printable(text: str) -> str:
    """File names and tags may hold line breaks, terminal escapes, and bytes that are no text."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def looks_like_address(name: object) -> bool:
    """True of mistyped ones too, and of any text with one in it."""
    return _ADDRESS_SIGNS.search(str(name)) is not None


def quoted(value: object) -> str:
    """How a message names what a user gave. Until an address is parsed, any part of it may be secret."""
    return "an address" if looks_like_address(value) else repr(value)


def without_passwords(message: str) -> str:
    """For the messages of libraries, which may quote an address that was given in the wrong place."""
    with_login = r"(?:rtsp|rtmp|http)s?(?=:/+(?:\S*@|\S*[?=]))"
    with_key = r"rtmps?(?=:/+[^/\s]+/(?!\.\.\.))"
    return re.sub(rf"(?i)({with_login}|{with_key})\S*", r"\1://...", message)


def first_few(names: list[str], most: int) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"

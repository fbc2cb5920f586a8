"""Wording for messages and reports."""

import re


def printable(text: str) -> str:
    """File names and tags may hold line breaks, terminal escapes, and bytes that are no text."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def without_passwords(message: str) -> str:
    """For text that may quote an address which was given in the wrong place."""
    return re.sub(r"(?i)\b((?:rtsp|rtmp|http)s?):/+(?:\S*@|(?=\S*[?=]))\S*", r"\1://...", message)


def first_few(names: list[str], most: int) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"

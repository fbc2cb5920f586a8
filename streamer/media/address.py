"""Network addresses, whose passwords go to FFmpeg and nowhere else."""

import os
import re
import ssl
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, unquote_to_bytes

from streamer.errors import UsageError

_PARTS = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+]+)://"
    r"(?:(?P<user>[^:/?]*)(?::(?P<password>[^/?]*))?@)?"
    r"(?P<host>(?:[\w.-]+|\[[\w:.%]+\])(?::\d{1,5})?)"
    r"(?P<rest>[/?][^@\x00-\x1f]*)?",
    re.IGNORECASE,
)
FORM = "an address is written like rtsp://host:554/path, with any user:password@ before the host"
_VARIABLE = re.compile(r"\{([A-Z_][A-Z0-9_]*)\}")


def is_address(name: object) -> bool:
    return isinstance(name, str) and re.match(r"[A-Za-z][A-Za-z0-9+]+://", name) is not None


def looks_like_address(name: object) -> bool:
    """True of mistyped ones too, such as those with one slash or no scheme."""
    return re.match(r"(?i)(rtsp|rtmp|http)s?[:/;]+[^/]*[:@]|[^/\\:]{2,}:.*@", str(name)) is not None


@dataclass(frozen=True)
class Address:
    scheme: str
    name: str  # fit to show
    url: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        """`{NAME}` as the user, as the password, or after the host stands for an environment variable."""
        parts = _PARTS.fullmatch(text)
        if not parts:
            raise UsageError(f"{FORM}; write / and ? in a password as %2F and %3F, and @ in a path as %40")
        scheme, host, rest = parts["scheme"].lower(), parts["host"], parts["rest"] or ""
        login = ":".join(_escaped(part) for part in parts.group("user", "password") if part is not None)
        url = f"{scheme}://{login}{'@' * bool(login)}{host}{_VARIABLE.sub(_value, rest)}"
        return cls(scheme, f"{scheme}://{host}{_harmless(rest, scheme)}", url)

    def __str__(self) -> str:
        return self.name


def tls_options(insecure: bool) -> dict[str, str]:
    """Unless it is told to, FFmpeg sends the password to whoever answers."""
    authorities = ssl.get_default_verify_paths().cafile
    return {"tls_verify": str(int(not insecure))} | ({"ca_file": authorities} if authorities else {})


def _escaped(typed: str) -> str:
    variable = _VARIABLE.fullmatch(typed)
    return _value(variable) if variable else quote(unquote_to_bytes(os.fsencode(typed)), safe="")


def _value(variable: re.Match[str]) -> str:
    if variable[1] not in os.environ:
        raise UsageError(f"an address names the environment variable {variable[1]}, which is not set")
    return quote(os.fsencode(os.environ[variable[1]]), safe="")


def _harmless(rest: str, scheme: str) -> str:
    """Some cameras take the password in the query or the path, and RTMP's second part is a key."""
    path = rest.partition("?")[0]
    plain = r"/[\w.-]*" if scheme.startswith("rtmp") else r"(/[\w.{}-]*)*"
    return path if not path or re.fullmatch(plain, path) else "/..."

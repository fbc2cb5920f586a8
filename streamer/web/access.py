"""Who may ask. These are pictures of people's homes."""

import base64
import logging
import os
import re
import secrets
from collections.abc import Container
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import quote, unquote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamer.errors import UsageError

log = logging.getLogger("streamer")

PAGE = Path(__file__).with_name("page")
TOKEN_VARIABLE = "STREAMER_TOKEN"
SHORTEST_TOKEN = 16
HOW_TO_MAKE_ONE = "`python -c 'import secrets; print(secrets.token_urlsafe())'` makes one"

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    # Over plain HTTP a browser does not say who is asking for an image, and this makes it refuse for us.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def read_token(address: str) -> str | None:
    """The token for a server that is to listen on this IP address."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and not _is_loopback(address):
        raise UsageError(
            f"other machines can reach {address}, so it needs a token in {TOKEN_VARIABLE}: {HOW_TO_MAKE_ONE}"
        )
    if token and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token):
        raise UsageError(
            f"{TOKEN_VARIABLE} should be {SHORTEST_TOKEN} or more ASCII characters with no spaces: "
            + HOW_TO_MAKE_ONE
        )
    if reserved := sorted(set(token) & set("/?#@%")):
        escapes = ", ".join(f"{each} as {quote(each, safe='')}" for each in reserved)
        log.warning("in an address such as http://me:TOKEN@host/, write the token's %s", escapes)
    return token or None


def guard(token: str | None, public: Container[str]) -> Middleware:
    """The `public` paths need no token: the page's code and style, which the sign-in form uses too."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A site can point its own name at 127.0.0.1, and is then of our origin. It cannot learn a token.
        if token is None and not _is_loopback(re.sub(r":\d+$", "", request.host).strip("[]")):
            raise web.HTTPForbidden(text=f"Only localhost is served, unless {TOKEN_VARIABLE} is set.\n")
        if _is_from_another_site(request):
            raise web.HTTPForbidden(text="Other sites may not use this one.\n")
        if token and request.path not in public:
            offered = _offered(request)
            if not any(secrets.compare_digest(each, token.encode()) for each in offered):
                return _refusal(request, is_wrong=any(offered))
        return await handler(request)

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _refusal(request: web.Request, is_wrong: bool) -> web.Response:
    # Challenged again with Basic, a browser would show its own box, which cannot say what was wrong.
    challenge = 'Bearer error="invalid_token"' if is_wrong else 'Basic realm="streamer"'
    text = "That token is wrong." if is_wrong else "This server needs its token."
    if request.path == "/":
        text, kind = (PAGE / "sign-in.html").read_text("utf-8").replace("{reason}", text), "text/html"
    else:
        text += " Add ?token=... to the URL, or give it as the password, with any user name.\n"
        kind = "text/plain"
    return web.Response(status=401, text=text, content_type=kind, headers={"WWW-Authenticate": challenge})


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _is_from_another_site(request: web.Request) -> bool:
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2].lower() != request.host.lower():
        return True
    is_followed_link = request.headers.get("Sec-Fetch-Dest") == "document"
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_followed_link


def _offered(request: web.Request) -> list[bytes]:
    """Never a cookie, which the browser would also hand to every other port of this host."""
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    # Escaped as it should be, or pasted as it is with its +, & and %.
    pasted = request.raw_path.partition("?token=")[2]
    in_query = [request.query.get("token", "").replace(" ", "+"), pasted, unquote(pasted)]
    offered = [each.encode(errors="replace") for each in in_query]
    if scheme.lower() == "bearer":
        offered.append(credentials.encode(errors="replace"))
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            offered.append(base64.b64decode(credentials).partition(b":")[2])
    return offered

"""A viser server that only its own page can drive, and whose page reaches no other host."""

import http
import ipaddress
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import viser
from viser import _messages
from websockets.asyncio import server as websocket_server
from websockets.http11 import Request, Response

from linkwright.core.errors import InputError

USUAL_PORT = 8080

# viser's page is one file, which unpacks its own scripts. Its address could name another server to take orders from,
# and those can include scripts, so the page may connect only to its own.
_PAGE_POLICY = (
    "default-src blob: data:; script-src 'unsafe-inline' 'unsafe-eval' blob: data:; style-src 'unsafe-inline'; "
    "connect-src 'self' blob: data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
)
_START_LOCK = threading.Lock()


def listen(host: str, port: int | None) -> socket.socket:
    """Open a listening socket. Without a `port`, it is the usual one if that is free, and otherwise any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except (OSError, TypeError, UnicodeError) as error:
        if port is None:
            return listen(host, 0)
        raise InputError(
            f"cannot listen on '{host}', port {port}: {error}; give an address of this machine as --host, "
            "and a free --port or none"
        ) from None


def is_loopback(listener: socket.socket) -> bool:
    """Return whether only this machine can reach a socket."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def page_address(listener: socket.socket) -> str:
    """Return the URL at which a browser on this machine finds the page."""
    host, port, *_ = listener.getsockname()
    if ipaddress.ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


@contextmanager
def guarded_server(listener: socket.socket, host: str) -> Iterator[viser.ViserServer]:
    """Serve viser's page on a socket. `host` is the name or address with which the user asked for that socket."""
    own_names = {"localhost", host.lower()}
    if not is_loopback(listener):
        own_names.add(socket.gethostname().lower())
    serve = websocket_server.serve

    def guarded_serve(handler: Any, _host: str, _port: int, process_request: Callable, **options: Any) -> Any:
        def answer(connection: websocket_server.ServerConnection, request: Request) -> Response | None:
            if refusal := _refusal(request, own_names):
                return connection.respond(http.HTTPStatus.FORBIDDEN, refusal + "\n")
            response = process_request(connection, request)
            if response:
                response.headers["Content-Security-Policy"] = _PAGE_POLICY
            return response

        return serve(handler, sock=listener, process_request=answer, **options)

    # viser checks no origin and has no hook for that, so the one call with which it starts listening is replaced.
    with _START_LOCK, patch.object(websocket_server, "serve", guarded_serve), redirect_stdout(StringIO()):
        server = viser.ViserServer(host, listener.getsockname()[1], verbose=False)
    try:
        if server.get_port() != listener.getsockname()[1]:
            raise RuntimeError(f"viser {viser.__version__} started a server without Linkwright's guards")
        server._websock_server.unregister_handler(_messages.ShareUrlRequest)  # it would open a public tunnel
        yield server
    finally:
        with redirect_stdout(StringIO()):
            server.stop()


def _refusal(request: Request, own_names: set[str]) -> str | None:
    """Return why a request is refused, or None if it comes from the page itself or from no page at all."""
    hosts = request.headers.get_all("Host")
    if len(hosts) != 1 or not _is_own_host(hosts[0], own_names):
        return "Linkwright does not answer to this host name. Use the address that it printed, or give --host."
    if any(origin.partition("://")[2].lower() != hosts[0].lower() for origin in request.headers.get_all("Origin")):
        return "Linkwright answers only its own page."
    if request.path != "/":
        return "Linkwright serves one page, at /."
    return None


def _is_own_host(host: str, own_names: set[str]) -> bool:
    """Return whether a Host header is an IP address or one of our names. Its port may differ, as through SSH.

    Any other name could be another site's, made to resolve to this machine so that its pages share our origin.
    """
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in own_names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False

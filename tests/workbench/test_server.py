"""Who may reach the workbench. Every request goes to a server that the test has started on this machine."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest
import viser
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect
from workbench_driver import Server

import linkwright as lw
from linkwright.viewer.displays.web.server import guarded_server, is_loopback, listen, page_address


@pytest.fixture(scope="module")
def server():
    with closing(listen("127.0.0.1", 0)) as listener, guarded_server(listener, "127.0.0.1") as started:
        yield started


def fetch(server, path="/", **headers):
    with closing(HTTPConnection("127.0.0.1", server.get_port(), timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, dict(response.headers), response.read()


def opens_a_socket(server, host, origin):
    try:
        with (
            socket.create_connection(("127.0.0.1", server.get_port())) as own,
            connect(f"ws://{host}", sock=own, origin=origin, subprotocols=[f"viser-v{viser.__version__}"]),
        ):
            return True
    except InvalidStatus as refusal:
        assert refusal.response.status_code == 403
        return False


def test_the_page_may_reach_no_other_host_and_be_in_no_frame(server):
    status, headers, page = fetch(server)
    assert status == 200 and b"<html" in page
    assert "connect-src 'self' blob: data:;" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize("path", ["/../../__init__.py", "/index.html/..", "/?websocket=ws://other.invalid"])
def test_nothing_but_the_page_is_served(server, path):
    assert fetch(server, path)[0] == 403


@pytest.mark.parametrize(
    ("host", "origin", "is_allowed"),
    [
        ("127.0.0.1:8080", "http://127.0.0.1:8080", True),
        ("localhost:9000", "http://localhost:9000", True),  # through a tunnel
        ("[::1]:8080", "http://[::1]:8080", True),
        ("127.0.0.1:8080", "http://other.invalid", False),
        ("127.0.0.1:8080", "http://127.0.0.1:8081", False),
        ("127.0.0.1:8080", "null", False),  # a file, or a sandboxed frame
        ("other.invalid:8080", "http://other.invalid:8080", False),  # a name that was made to resolve to us
        ("localhost.other.invalid:8080", "http://localhost.other.invalid:8080", False),
    ],
)
def test_only_its_own_page_opens_a_socket(server, host, origin, is_allowed):
    assert opens_a_socket(server, host, origin) == is_allowed


def test_the_page_cannot_ask_for_a_public_tunnel(server):
    assert viser._messages.ShareUrlRequest not in server._websock_server._incoming_handlers
    assert viser._messages.ShareUrlDisconnect in server._websock_server._incoming_handlers


def test_a_port_that_is_taken_is_refused_by_name():
    with closing(listen("127.0.0.1", 0)) as first:
        port = first.getsockname()[1]
        assert is_loopback(first) and page_address(first) == f"http://127.0.0.1:{port}/"
        with pytest.raises(lw.InputError, match=f"port {port}.*--port"):
            listen("127.0.0.1", port)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["pendulum", "--port", 1], "add --web"),
        ([], "add --web"),
        (["pendulun", "--web"], "did you mean 'pendulum'"),
        (["missing.toml", "--web"], "missing.toml"),
        (["pendulum", "--web", "--point", 0], "only with the folder of a sweep"),
        (["pendulum", "--web", "--set", "durtion=1"], "durtion"),
        (["some.npz", "--web", "--set", "duration=1"], "is a finished run"),
    ],
)
def test_wrong_arguments_start_no_server(command, arguments, complaint):
    status, _, errors = command("gui", *arguments)
    assert status == 2 and complaint in errors and "is at http" not in errors


@pytest.mark.slow
def test_once_needs_no_browser_and_prints_what_run_does(command):
    status, output, errors = command("gui", "two-link-snake", "--web", "--port", 0, "--speed", 50, "--json")
    assert status == 0 and "http://127.0.0.1:" in errors and "warning" not in errors
    assert json.loads(output) == json.loads(command("run", "two-link-snake", "--json")[1])


@pytest.mark.slow
def test_another_host_gets_a_warning(tmp_path):
    server = Server(tmp_path, "pendulum", "--host", "0.0.0.0")
    server.interrupt()
    assert "warning: --host 0.0.0.0 lets anyone" in server.errors

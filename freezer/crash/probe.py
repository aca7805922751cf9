"""Asks an app that is a server until it answers."""

import codecs
import contextlib
import http.client
import ipaddress
import json
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from freezer.base.errors import UsageError
from freezer.crash.model import Reply

if TYPE_CHECKING:  # supervisors run on a bare Python
    from freezer.manifest.model import Server

_STILL_STARTING = (502, 503, 504)
_LONGEST_REPLY = 1 << 20
_PAUSE_SECONDS = 0.05


def loopback_address(url: str) -> tuple[str, int]:
    """The host and port of a URL, which must lead to this machine."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        host = parts.hostname or ""
        if parts.scheme == "http" and (host == "localhost" or ipaddress.ip_address(host).is_loopback):
            return host, parts.port or 80
    raise UsageError(
        f"The server's URL {url!r} is not an http:// address on this machine.",
        "Use a URL such as http://127.0.0.1:8000/health.",
    )


class Probe(threading.Thread):
    """`is_foreign(host, port)` tells whether a process that is not the app's listens there."""

    def __init__(self, server: "Server", is_foreign: Callable[[str, int], bool] = lambda *_: False) -> None:
        super().__init__(daemon=True)
        codecs.lookup("idna")  # sockets load it late, when freezer's own Python may be out of sight
        self._server = server
        self._address = loopback_address(server.url)
        self.reply: Reply | None = None  # the latest
        self.answered = False
        self.port_taken = False
        self._is_foreign = is_foreign
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True

    def run(self) -> None:
        while not (self._stopped or self.answered or self.port_taken):
            time.sleep(_PAUSE_SECONDS)
            with contextlib.suppress(OSError, http.client.HTTPException):
                if reply := self._ask():
                    self.reply = reply
                    has_failed = bool(self._server.error and self._server.error in reply.text)
                    self.answered = (
                        has_failed or reply.status == self._server.status or reply.status not in _STILL_STARTING
                    )

    def _ask(self) -> Reply | None:
        parts = urlsplit(self._server.url)
        target = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), safe="%/?&=:;,+@!$'()*")
        with contextlib.closing(http.client.HTTPConnection(*self._address)) as connection:
            connection.connect()
            if self._is_foreign(*connection.sock.getpeername()[:2]):
                self.port_taken = True
                return None
            if (body := self._server.body) is None:
                connection.request("GET", target)
            else:
                connection.request("POST", target, body.encode(), {"Content-Type": _content_type(body)})
            response = connection.getresponse()
            content = response.read(_LONGEST_REPLY)
            is_complete = len(content) == _LONGEST_REPLY or not response.length
            return Reply(response.status, content.decode(errors="replace"), is_complete)


def _content_type(body: str) -> str:
    try:
        json.loads(body)
    except ValueError:
        return "text/plain; charset=utf-8"
    return "application/json"

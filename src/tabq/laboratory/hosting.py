"""Running the server on loopback, in a thread of its own."""

import socket
import threading
from contextlib import suppress

import uvicorn

from tabq.errors import TabqError, whole_number
from tabq.laboratory.engine import Engine
from tabq.laboratory.server import HEADERS, create_app

HOST = "127.0.0.1"
STOP_SECONDS = 10
USUAL_PORTS = range(8765, 8785)


class Server:
    def __init__(self, engine: Engine, port: int | str | None = None) -> None:
        listeners = [_listen(port)]
        self.port: int = listeners[0].getsockname()[1]
        self.url = f"http://{HOST}:{self.port}/"
        with suppress(OSError):  # not every machine has IPv6
            listeners.append(_listen_on(self.port, "::1", socket.AF_INET6))
        config = uvicorn.Config(
            create_app(engine),
            headers=list(HEADERS.items()),
            log_config=None,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=(listeners,), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        try:
            while self._thread.is_alive():
                self._thread.join(0.2)
        finally:
            self.stop()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join(STOP_SECONDS)  # a shutdown that stalls must not hold the program up


def _listen(port: int | str | None) -> socket.socket:
    if port is not None:
        port = whole_number("port", port, 0, 65535)
        try:
            return _listen_on(port)
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0].lower()
            raise TabqError(
                f"Cannot serve on port {port}: {reason}. Choose another --port, or leave it out."
            ) from None
    for usual in USUAL_PORTS:
        with suppress(OSError):
            return _listen_on(usual)
    return _listen_on(0)


def _listen_on(port: int, host: str = HOST, family: int = socket.AF_INET) -> socket.socket:
    listener = socket.create_server((host, port), family=family)
    # Without this, each answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

"""A proxy on 127.0.0.1 that is slow, cuts connections, or answers some requests itself."""

import random
import re
import socket
import socketserver
import ssl
import struct
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE|CONNECT) \S+ HTTP/1\.[01]\r\n")


def response(status, code=None, headers=""):
    """An S3 error with this code, or without one a proxy's own page."""
    body = f"<Error><Code>{code}</Code><Message>No.</Message></Error>" if code else "<html><hr>No.</html>"
    kind = "application/xml" if code else "text/html"
    head = f"HTTP/1.1 {status} No\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n"
    return f"{head}{headers}\r\n{body}".encode()


class Proxy(socketserver.ThreadingTCPServer):
    """Relays every connection to the loopback server at `target`, whatever host a request names.

    `rule` gets the head of each request that is not encrypted, and may return a response.
    `upload_rate` is in bytes a second, for all connections together, and `download_rate` for each. `cuts` is the
    chance that a block of bytes ends its connection halfway.
    With `tls`, a (certificate, key) pair, the proxy itself speaks TLS.
    """

    daemon_threads = True

    def __init__(self, target, *, rule=lambda _: None, upload_rate=None, download_rate=None, cuts=0, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        self.rule, self.requests, self.cut = rule, [], 0
        self._port, self._rate, self._cuts = urlsplit(target).port, upload_rate, cuts
        self._download_rate = download_rate
        self._random, self._link = random.Random(0), threading.Lock()
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"{'https' if tls else urlsplit(target).scheme}://{self.address}"
        self._tls = tls and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if tls:
            self._tls.load_cert_chain(*tls)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._tls.wrap_socket(client, server_side=True) if self._tls else client as client:
                threading.Thread(target=self._relay, args=(server, client, False), daemon=True).start()
                self._relay(client, server, True)

    def _relay(self, source, sink, upward):
        with suppress(OSError):
            while block := source.recv(2**16):
                if upward and _REQUEST.match(block):
                    self.requests.append(head := block.partition(b"\r\n\r\n")[0].decode())
                    if answer := self.rule(head):
                        source.sendall(answer.partition(b"<")[0] if head.startswith("HEAD") else answer)
                        break
                    if head.startswith("CONNECT"):
                        source.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                        continue
                if upward and self._rate:
                    with self._link:
                        time.sleep(len(block) / self._rate)
                if not upward and self._download_rate:
                    time.sleep(len(block) / self._download_rate)
                if self._random.random() < self._cuts:
                    self.cut += 1
                    sink.sendall(block[: len(block) // 2])
                    if self.cut % 2:  # A reset, and not an orderly end.
                        sink.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    break
                sink.sendall(block)
        for each in (source, sink):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

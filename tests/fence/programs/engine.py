"""Stands in for a forwarded Docker socket, and answers each POST with the body that it got."""

import http.server
import socketserver
import sys


class Engine(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, body: bytes) -> None:
        head = b"HTTP/1.1 200 OK\r\nApi-Version: 1.47\r\nContent-Length: %d\r\n\r\n" % len(body)
        self.wfile.write(head + body)

    def do_GET(self) -> None:
        self.answer(b'{"Options": {"o": "bind", "device": "%s"}}' % sys.argv[2].encode())

    def do_POST(self) -> None:
        self.answer(self.rfile.read(int(self.headers["Content-Length"])))


socketserver.ThreadingUnixStreamServer(sys.argv[1], Engine).serve_forever()

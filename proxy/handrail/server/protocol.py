"""Lets a request with `Upgrade: h2c` through as plain HTTP/1.1.

Java's HttpClient and `curl --http2` send that offer, and uvicorn's parser then drops the request's body.
"""

import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_OFFER = re.compile(rb"\r\nupgrade:[ \t]*h2c[ \t]*(?=\r\n)", re.IGNORECASE)


class Protocol(HttpToolsProtocol):
    def data_received(self, data: bytes) -> None:
        starts_request = self.cycle is None or (self.cycle.response_complete and not self.cycle.more_body)
        if starts_request and data.find(b"h2c", 0, 8192) >= 0:
            head, blank, body = data.partition(b"\r\n\r\n")
            data = _OFFER.sub(b"", head + blank) + body
        super().data_received(data)

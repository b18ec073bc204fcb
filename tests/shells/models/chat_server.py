"""A chat endpoint on loopback that sends exactly what a test scripts."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple

import pytest

KEY = "sk-CANARY-0123456789abcdef"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 200}}


class Sent(NamedTuple):
    status: int
    body: object


class Drip(NamedTuple):
    """After its `start`, a response that never ends. `hung_up` is set when the client closes the connection."""

    start: bytes
    hung_up: Event


def completion(content, finish_reason="stop", usage=USAGE, **in_choice):
    choice = {"message": {"content": content}, "finish_reason": finish_reason, **in_choice}
    return Sent(200, {"choices": [choice], "usage": usage})


def error(status, message, **details):
    return Sent(status, {"error": {"message": message, **details}})


@contextmanager
def serving(*script):
    """Yields the requests so far. Each gets the next item of the script, and the last item repeats.

    An item is a status, a reply's text, a `Sent`, a `Drip`, or a function from the request to one of those.
    """
    requests, closing = [], Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(request | {"key": self.headers["Authorization"]})
            item = script[min(len(requests), len(script)) - 1]
            if callable(item):
                item = item(request)
            if isinstance(item, int):
                item = error(item, f"no, {KEY}")
            elif isinstance(item, str):
                item = completion(item)
            if isinstance(item, Drip):
                self.drip(item)
            else:
                self.send(item)

        def send(self, item):
            data = item.body if isinstance(item.body, bytes) else json.dumps(item.body).encode()
            self.send_response(item.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(data))
            self.send_header("Retry-After", 0)
            self.end_headers()
            self.wfile.write(data)

        def drip(self, item):
            with suppress(ConnectionError):
                self.wfile.write(item.start)
                while not closing.wait(0.01):
                    self.wfile.write(b" ")
                return
            item.hung_up.set()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        patch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        patch.setenv("OPENAI_API_KEY", KEY)
        try:
            yield requests
        finally:
            closing.set()
            server.shutdown()

"""A stand-in for an OpenAI-compatible server, on loopback. It judges by shared words, and misbehaves as it is told."""

import json
import math
import re
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def likeness(question):
    texts = re.findall(r"^Record [AB]: (.*)$", question, re.MULTILINE)
    left, right = (set(str(next(iter(json.loads(text).values()), "")).lower().split()) for text in texts)
    return (len(left & right) + 0.1) / (len(left | right) + 0.2)


def completion(text, probability=None):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    if probability is not None:
        listed = [
            {"token": "Yes", "logprob": math.log(probability)},
            {"token": " no", "logprob": math.log(1 - probability)},
        ]
        choice["logprobs"] = {"content": [{"token": text, "logprob": -1, "top_logprobs": listed}]}
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 1}}


class StandIn(ThreadingHTTPServer):
    """`fault(number, body)` may return a status, headers and a body to send in place of the answer, or sleep."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, fault=lambda number, body: None, delay=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fault, self.delay, self.lock = fault, delay, threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.times, self.answered, self.keys, self.in_flight, self.most_in_flight = [], [], set(), 0, 0
        self.received = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def handle_error(self, request, client_address):
        """A client that timed out or was killed is gone when its answer comes."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.times.append(time.monotonic())
            server.received.append(f"{self.path}\n{self.headers}\n{body}")
            server.keys.add(self.headers["Authorization"])
            number, server.in_flight = len(server.times), server.in_flight + 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        time.sleep(server.delay)
        with server.lock:
            server.in_flight -= 1
        chance = likeness(body["messages"][-1]["content"])
        usual = completion("Yes" if chance > 0.5 else "No", chance if body.get("logprobs") else None)
        status, headers, reply = server.fault(number, body) or (200, {}, usual)
        if status == 200:
            server.answered.append(json.dumps(body))
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


shared_server = cache(StandIn)

"""A stand-in for an OpenAI-compatible server, on loopback. It judges by shared words, and misbehaves as it is told.

The providers' manners at the end follow the replies that are quoted in public issue threads and source code.
"""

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


def _openai_error(status, message, code=None, headers=None):
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return status, headers or {}, {"error": error}


def gemini_error(status, message, *details):
    return status, {}, [{"error": {"code": status, "message": message, "details": list(details)}}]


def gemini_quota(period, delay):
    violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
    return gemini_error(
        429,
        "You exceeded your current quota.",
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    )


THOUGHT_TOKENS = 300
NO_CREDIT = _openai_error(429, "You exceeded your current quota, please check your plan.", "insufficient_quota")
AZURE_FILTER = _openai_error(400, "The response was filtered due to the prompt.", "content_filter")
GEMINI_FILTER = 200, {}, {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}
MODEL_REFUSAL = 200, {}, {"choices": [{"message": {"content": None, "refusal": "I can't."}, "finish_reason": "stop"}]}


def _word(body):
    return "Yes" if likeness(body["messages"][-1]["content"]) > 0.5 else "No"


def _reply(message, ending, **usage):
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": ending}
    return 200, {}, {"choices": [choice], "usage": {"prompt_tokens": 100} | usage}


def openai_reasoning(number, body):
    """It refuses one field at a time, and counts its thinking among the completion's tokens."""
    if "max_tokens" in body:
        said = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
        return _openai_error(400, said, "unsupported_parameter")
    if body.get("temperature", 1) != 1:
        said = "Unsupported value: 'temperature' does not support 0 with this model."
        return _openai_error(400, said, "unsupported_value")
    if "logprobs" in body or "top_logprobs" in body:
        return _openai_error(403, "You are not allowed to request logprobs from this model")
    if (limit := body["max_completion_tokens"]) <= THOUGHT_TOKENS:
        return _reply({"content": ""}, "length", completion_tokens=limit, total_tokens=100 + limit)
    return _reply({"content": _word(body)}, "stop", completion_tokens=301, total_tokens=401)


def openai_reasoning_without_room(number, body):
    if body.get("max_completion_tokens", math.inf) <= THOUGHT_TOKENS:
        return _openai_error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    return openai_reasoning(number, body)


def gemini(number, body):
    """Its errors come in a list, and its thinking is counted only in the total."""
    if "logprobs" in body:
        return gemini_error(400, "Logprobs is not enabled for models/stand-in")
    if (limit := body["max_tokens"]) <= THOUGHT_TOKENS:
        return _reply({}, "length", completion_tokens=0, total_tokens=100 + limit)
    return _reply({"content": _word(body)}, "stop", completion_tokens=1, total_tokens=401)


def thinking_aloud(number, body):
    """An open model whose server leaves the thought in the text."""
    if (limit := body["max_tokens"]) <= THOUGHT_TOKENS:
        return _reply({"content": "<think>\nYes, so"}, "length", completion_tokens=limit)
    return _reply({"content": f"<think>\nYes, so ...</think>\n{_word(body)}"}, "stop", completion_tokens=301)


def thinking_apart(number, body):
    """An open model whose server moves the thought to a field of its own, but lists the thought's tokens."""
    has_room = body["max_tokens"] > THOUGHT_TOKENS
    message = {"content": _word(body) if has_room else "", "reasoning": "Yes"}
    status, headers, reply = _reply(message, "stop" if has_room else "length", completion_tokens=301 if has_room else 4)
    reply["choices"][0]["logprobs"] = completion("Yes", 0.9)["choices"][0]["logprobs"]
    return status, headers, reply


def ollama(context):
    """It drops the oldest messages but the system's, and then half of what is still too long. It says nothing."""

    def manner(number, body):
        system, *sizes = (len(re.findall(r"\w+|\S", each["content"])) + 4 for each in body["messages"])
        while len(sizes) > 1 and system + sum(sizes) > context:
            sizes.pop(0)
        read = system + sum(sizes)
        return _reply({"content": _word(body)}, "stop", prompt_tokens=read if read <= context else context // 2 + 2)

    return manner


def counting(number, body):
    """Its count of tokens grows with the prompt, as that of a server which reads all of it does."""
    chance = likeness(body["messages"][-1]["content"])
    reply = completion(_word(body), chance if body.get("logprobs") else None)
    reply["usage"]["prompt_tokens"] = sum(len(each["content"]) for each in body["messages"]) // 4
    return 200, {}, reply


@cache
def shared_server():
    return StandIn(counting)

"""A stand-in for an OpenAI-compatible chat server."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler

from loopback import LoopbackServer

KEY = "sk-the-operators-own"


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content} | message, "finish_reason": finish_reason}
    return json.dumps({"choices": [choice], "usage": {"prompt_tokens": 900, "completion_tokens": 100}})


def in_form(description):
    return f"integrated_multimodal_description: {description}\n\noverall_soundscape: Wind.\n\nnon_diegetic_music: N/A"


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with model.lock:
            model.asked.append((self.path, self.headers["authorization"], body))
            number = len(model.asked)
        model.answering.wait()
        request = body["messages"][-1]["content"].rpartition("The request:\n")[2]
        status, reply = model.replies.pop(0) if model.replies else (200, None)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write((reply or completion(in_form(f"[Shot 1] {request} Draft {number}."))).encode())

    def log_message(self, *_):
        pass


class LanguageModel(LoopbackServer):
    """It gives its `replies`, and then puts each request in H3's form, in words that differ every time."""

    def __init__(self):
        self.asked = []
        self.replies = []
        self.lock = threading.Lock()
        self.answering = threading.Event()
        self.answering.set()
        super().__init__(ChatHandler)
        self.flags = ["--rewrite-url", self.url + "/v1/", "--rewrite-model", "poet", "--rewrite-key", KEY]

    def __exit__(self, *error):
        self.answering.set()
        super().__exit__(*error)

    def will_say(self, *answers):
        self.replies += [(200, completion(answer)) for answer in answers]

    @property
    def tasks(self):
        return [body["messages"][-1]["content"] for _, _, body in self.asked]

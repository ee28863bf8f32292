"""Keeps other people's clients to the server under test, which is at $ONLY_ADDRESS. Python loads this by itself."""

import os
import sys

HOST, PORT = os.environ["ONLY_ADDRESS"].split(":")


def keep_to_the_server(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        allowed = arguments[1] == (HOST, int(PORT))
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        allowed = arguments[0] == HOST
    else:
        return
    if not allowed:
        # A client would catch an exception, and the test would not hear of it.
        print(f"the client strayed: {event}{arguments}", file=sys.stderr, flush=True)
        os._exit(1)


sys.addaudithook(keep_to_the_server)

"""Runs a function in a process of its own, so that all of its memory, on a GPU too, comes back."""

import importlib
import multiprocessing
import signal
from multiprocessing.connection import Connection
from typing import Any

from verify.case import CannotVerify


def call(answer: Connection, module: str, function: str, *arguments: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The caller ends it.
    try:
        answer.send(getattr(importlib.import_module(module), function)(*arguments))
    except CannotVerify as error:
        answer.send(error)


def run_apart(module: str, function: str, *arguments: object) -> Any:
    """By name, so that the caller need not import torch."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("spawn").Process(target=call, args=(theirs, module, function, *arguments))
    with theirs:
        process.start()
    try:
        result = ours.recv()
    except EOFError:
        raise CannotVerify(
            "diffusers did not finish; if memory ran out, free the GPU or pass a smaller --size"
        ) from None
    finally:
        process.kill()
        process.join()
        ours.close()
    if isinstance(result, CannotVerify):
        raise result
    return result

import sys
import time


def say(text: str) -> None:
    """On stderr, since stdout has the report."""
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)

"""Shortens Ninja's output for a log: one line of progress a minute, and all else as it is."""

import re
import sys
import time

due = 0.0
for line in sys.stdin:
    if re.match(r"ninja: Entering directory|\[\d+/\d+\] Re-", line):
        continue
    step = re.match(r"\[(\d+)/(\d+)\] ", line)
    if not step:
        print(line, end="", flush=True)
    elif time.monotonic() >= due:
        due = time.monotonic() + 60
        print(f"Building blockdsl: step {step[1]} of {step[2]}", flush=True)

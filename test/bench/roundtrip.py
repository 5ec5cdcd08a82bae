"""Prints how many tasks a second go from asker to worker and back: roundtrip.py URL WORKERS WAITING TASKS"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from keepword import Agent

url = sys.argv[1]
workers, waiting, tasks = map(int, sys.argv[2:])
for n in range(workers):
    threading.Thread(target=Agent(f"worker-{n}", url).serve, args=(lambda _: "It swings again.", ["repairs"]), daemon=True).start()

asker = Agent("asker", url)
began = time.monotonic()
with ThreadPoolExecutor(waiting) as askers:
    outcomes = list(askers.map(lambda _: asker.command("role:repairs", "Repair the north gate"), range(tasks)))
took = time.monotonic() - began
if not all(outcome.kept for outcome in outcomes):
    sys.exit("a task was not kept")
print(tasks / took)

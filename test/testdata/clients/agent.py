"""The Python agent of clients_test.go. main.go and agent.mts do the same."""

import asyncio
import functools
import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from keepword import Agent, Result

agent = Agent(os.environ["NAME"], channel=os.environ["CHANNEL"], version="v7")


async def awaited(task):
    await asyncio.sleep(0)
    return "awaited"


async def failing(task):
    raise ValueError("out of gas")


def steps(task):
    yield "one"
    yield "two"
    return "three"


async def async_steps(task):
    yield "one"
    await task.progress_async("two")
    yield Result("three")


def failing_steps(task):
    yield "one"
    raise ValueError("out of gas")


def wait(task):
    task.progress("waiting")
    task.stopped.wait()
    try:
        task.progress("too late")
    except Exception as e:
        print("stopped:", e)
    return "too late"


async def async_wait(task):
    await task.progress_async("waiting")
    try:
        await asyncio.Event().wait()
    finally:
        print("stopped: cancelled")


def deploy(task):
    task.tool("deploy", arguments={"to": "prod"}, result="x" * 300_000)
    task.attach(f"{task.channel}/report.txt", "all well")
    return Result("deployed", token="sesame")


async def delegate(task):
    outcome = await task.subtask_async(f"helper of {task.channel}", "part")
    if not outcome.kept:
        outcome = await task.subtask_async(f"helper of {task.channel}", "part")
    return outcome.content


async def gathered(task):
    return await asyncio.gather(awaited(task), failing(task), return_exceptions=True)


async def upload(task, name):
    task.attach_async(name, "body").close()
    return "ok"


async def second_upload(task):
    try:
        await task.attach_async("no://where", "body")
    except Exception:
        return await upload(task, f"{task.channel}/a.txt")


class Response:
    status_code = 500

    def raise_for_status(self):
        raise OSError(self.status_code)


HANDLERS = {
    "upload": lambda task: upload(task, f"{task.channel}/a.txt"),
    "lost upload": lambda task: upload(task, "no://where"),
    "second upload": second_upload,
    "error": lambda task: RuntimeError("out of gas"),
    "held error": gathered,
    "bad response": lambda task: Response(),
    "function": lambda task: functools.partial(print, "never"),
    "bytes": lambda task: {"a": "héllo".encode(), "b": bytearray(b"\xffok")},
    "map": lambda task: {"a": [1, 2]},
    "object": lambda task: Decimal("1.50"),
    "huge": lambda task: "x" * (8 << 20) + "needle",
    "large JSON": lambda task: {"rows": "x" * 300_000 + "needle"},
    "async": awaited,
    "async failure": failing,
    "future": lambda task: ThreadPoolExecutor().submit(lambda copy: copy.content, pickle.loads(pickle.dumps(task))),
    "unrun": lambda task: [steps(task)],
    "stream": lambda task: map(print, ["never"]),
    "steps": steps,
    "async steps": async_steps,
    "failing steps": failing_steps,
    "wait": wait,
    "async wait": async_wait,
    "hang": lambda task: threading.Event().wait(),
    "deploy": deploy,
    "large": lambda task: "é" * 200_000 + "needle",
    "delegate": delegate,
    "question": lambda task: "painted " + task.ask("Which colour?").content,
}


def serve(lease, limit, form="blocking"):
    def handle(task):
        return HANDLERS[task.content](task)

    options = {"roles": [agent.channel], "lease": float(lease), "limit": float(limit) or float("inf")}
    if form == "async":
        asyncio.run(agent.serve_async(handle, **options))
    agent.serve(handle, **options)


def ask(kind, target, content, min_trust="0"):
    request = agent.command if kind == "COMMAND" else agent.query
    outcome = request(target, content, min_trust=float(min_trust) or None,
                      on_progress=lambda status: print("progress:", status.tool.name if status.tool else status.content))
    print(f"kept: {str(outcome.kept).lower()}, {outcome.judgement}: {outcome.why}")
    for name in outcome.artefacts:
        print("artefact of", len(agent.get_artefact(name)), "bytes")


def trust():
    for available in agent.available(role=agent.channel):
        print(f"{available.agent} has {agent.trust(available.agent).score:.2f}")


def record():
    @agent.recorded(requester="caller")
    async def halve(n):
        await asyncio.sleep(0)
        if n % 2:
            raise ValueError("odd")
        return n // 2

    @agent.recorded(requester="caller")
    def lazy(n):
        return (i for i in range(n))

    print("half:", asyncio.run(halve(6)))
    try:
        asyncio.run(halve(7))
    except ValueError as e:
        print("error:", e)
    lazy(1)
    for result in map(print, [1, 2]), ValueError("returned"), [None, ValueError("held")], [None], b"hello":
        @agent.recorded(requester="caller")
        def give(n):
            return result

        give(1)


sys.stdout.reconfigure(line_buffering=True)
{"serve": serve, "ask": ask, "trust": trust, "record": record}[sys.argv[1]](*sys.argv[2:])

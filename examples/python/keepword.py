"""A keepword client in one file: Python 3.10 or later, the standard library, and HTTP.

Copy it beside your agent. Run by itself, it plays a short scene:

    python3 keepword.py [http://127.0.0.1:7420]
"""

from __future__ import annotations

import contextlib
import functools
import http.client
import inspect
import json
import logging
import os
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, ParamSpec, TypeVar

Word = Literal["COMMAND", "QUERY", "RESPONSE", "DONE", "FAILURE", "DECLINE",
               "HANDOFF", "STATUS", "CANCEL", "REVIEW", "REFUSAL", "EVENT"]
Kind = Literal["COMMAND", "QUERY"]
JSON = dict[str, Any]
P = ParamSpec("P")
R = TypeVar("R")

POLL_SECONDS = 20
MAX_CONTENT = 16_000  # Characters of a call's arguments or an error's text.
log = logging.getLogger("keepword")


class Error(Exception):
    """keepword refused a request, or could not be reached."""


class Decline(Exception):
    """Raise it in a handler to say DECLINE. Its text is the reason."""


class HandOff(Exception):
    """Raise it in a handler to pass the task to an agent, or a pool such as role:welder."""

    def __init__(self, target: str, note: str = "") -> None:
        super().__init__(note)
        self.target = target


@dataclass(frozen=True)
class Task:
    kind: Kind
    requester: str
    channel: str
    correlation_id: str
    content: str


@dataclass(frozen=True)
class Outcome:
    kept: bool  # Fulfilled, by DONE if it was a COMMAND, with no evidence against it.
    state: str
    obligor: str
    content: str
    findings: list[str]


class Agent:
    """Speaks in one name. It is safe to share between threads."""

    def __init__(self, name: str, url: str = "", channel: str = "main", patience: float = 60, token: str = "") -> None:
        """patience is for how many seconds a request is tried again while keepword is down.

        token is from `keepword agent add`, and KEEPWORD_TOKEN by default.
        """
        self.token = token or os.environ.get("KEEPWORD_TOKEN", "").strip()
        self.name, self.channel, self.patience = name, channel, patience
        self.url = (url or os.environ.get("KEEPWORD_URL") or "http://127.0.0.1:7420").rstrip("/")

    def send(self, word: Word, content: object = "", *, re: str = "", channel: str = "", id: str = "", **fields: Any) -> None:
        """Says any word about the correlation id re. Fields are the word's own, such as target."""
        event = {"specversion": "1.0", "id": id or str(uuid.uuid4()), "source": self.name, "subject": channel or self.channel,
                 "type": f"io.keepword.message.{word.lower()}", "correlationid": re or None, "data": {"content": content, **fields}}
        self._post("/v1/events", event)  # A repeat is dropped by its id, so trying again is safe.

    def command(self, target: str, content: object, **fields: Any) -> Outcome:
        """Sends a COMMAND and waits for its outcome, through any hand-offs."""
        return self._ask("COMMAND", target, content, fields)

    def query(self, target: str, content: object, **fields: Any) -> Outcome:
        """Sends a QUERY and waits for its answer, through any hand-offs."""
        return self._ask("QUERY", target, content, fields)

    def inbox(self, after: str = "", roles: Sequence[str] = (), capabilities: Sequence[str] = ()) -> Iterator[JSON]:
        """Yields the agent's messages, findings and rejections for ever, from the beginning or after="now"."""
        while True:
            page = self._call("inbox", after=after, roles=roles, capabilities=capabilities, wait=POLL_SECONDS)
            yield from page["items"]
            after = page["next"]

    def serve(self, handle: Callable[[Task], object], roles: Sequence[str] = (), capabilities: Sequence[str] = (), lease: float = 30) -> NoReturn:
        """Does each task, and says the word that fits what handle returns or raises.

        Any number of workers may serve the same name or pool, and each task goes to one. If that
        one is silent for lease seconds, the task goes to another of the same name.
        """
        me, worker = Agent(self.name, self.url, self.channel, patience=float("inf"), token=self.token), str(uuid.uuid4())
        while True:
            for offer in me._call("tasks", roles=roles, capabilities=capabilities, limit=8, wait=POLL_SECONDS)["tasks"]:
                c = offer["commitment"]
                claim = functools.partial(me._call, "claim", commitment=c["id"], worker=worker, lease=lease)
                if claim()["held"]:
                    task = Task(c["kind"], c["requester"], c["channel"], c["correlation_id"], offer["request"].get("content", ""))
                    with _heartbeat(claim, min(lease, _seconds(c.get("timeout")) or lease) / 3):
                        word, content, fields = _attempt(handle, task)
                    me._reply(task, f"reply/{c['id']}/{worker}", word, content, fields)

    def recorded(self, requester: str, kind: Kind = "COMMAND") -> Callable[[Callable[P, R]], Callable[P, R]]:
        """A decorator that puts a function on the record, as this agent's work for requester.

        Each call is a request with its arguments, then DONE or RESPONSE with its result, or FAILURE
        with its exception. If keepword is down, the call still goes through, with a warning.
        It speaks in both names, so a token must be that of a relay for both.
        """
        asker, doer = (Agent(name, self.url, self.channel, patience=0, token=self.token) for name in (requester, self.name))

        def say(agent: Agent, word: Word, content: object, **fields: Any) -> bool:
            try:
                agent.send(word, str(content)[:MAX_CONTENT], **fields)
            except Error as e:
                log.warning("keepword did not record a %s: %s", word, e)
                return False
            return True

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
                raise TypeError("recorded needs a function that has done its work when it returns")

            @functools.wraps(function)
            def call(*args: P.args, **kwargs: P.kwargs) -> R:
                re, name = str(uuid.uuid4()), function.__name__
                arguments = ", ".join([*map(repr, args), *(f"{k}={v!r}" for k, v in kwargs.items())])
                if not say(asker, kind, f"{name}({arguments})", re=re, target=self.name, capability=name):
                    return function(*args, **kwargs)
                try:
                    result = function(*args, **kwargs)
                except BaseException as e:
                    say(doer, "DECLINE" if isinstance(e, Decline) else "FAILURE", _describe(e), re=re)
                    raise
                say(doer, _success(kind), "" if result is None else result, re=re)
                return result

            return call

        return decorate

    def _ask(self, kind: Kind, target: str, content: object, fields: JSON) -> Outcome:
        id = fields.pop("id", "") or str(uuid.uuid4())
        re, channel = fields.pop("re", id), fields.pop("channel", self.channel)
        self.send(kind, content, re=re, channel=channel, id=id, target=target, **fields)
        while True:
            o = self._call("outcome", channel=channel, correlation_id=re, message_id=id, wait=POLL_SECONDS)
            state, reply, findings = o["commitment"]["state"], o.get("reply", {}), [f["kind"] for f in o["findings"]]
            if state not in ("OPEN", "ACKNOWLEDGED"):
                kept = state == "FULFILLED" and "false_done" not in findings and (kind == "QUERY" or reply.get("word") != "RESPONSE")
                return Outcome(kept, state, o["commitment"]["obligor"], reply.get("content", ""), findings)

    def _reply(self, task: Task, id: str, word: Word, content: object, fields: JSON) -> None:
        send = functools.partial(self.send, re=task.correlation_id, channel=task.channel, id=id)
        try:
            send(word, content, **fields)
        except Error as e:
            send("FAILURE", f"the {word} could not be sent: {e}")

    def _call(self, call: str, **request: Any) -> JSON:
        return self._post(f"/v1/agents/{urllib.parse.quote(self.name, safe='')}/{call}", request, request.get("wait", 0))

    def _post(self, path: str, body: JSON, wait: float = 0) -> JSON:
        request = urllib.request.Request(self.url + path, json.dumps(body, default=str).encode(), {"Content-Type": "application/json"})
        if self.token:
            request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        give_up = time.monotonic() + self.patience
        while True:
            try:
                with urllib.request.urlopen(request, timeout=wait + 15) as response:
                    answer: JSON = json.load(response)
                    return answer
            except urllib.error.HTTPError as e:
                why = json.load(e)["detail"] if "problem+json" in e.headers.get("Content-Type", "") else str(e)
                if e.code < 500 and e.code != 429:
                    raise Error(why) from None
            except (OSError, http.client.HTTPException) as e:
                why = f"nothing answers at {self.url}: {e}"
            if time.monotonic() >= give_up:
                raise Error(why)
            time.sleep(0.5)


def _success(kind: Kind) -> Word:
    return "DONE" if kind == "COMMAND" else "RESPONSE"


def _describe(e: BaseException) -> str:
    return (str(e) if isinstance(e, (Decline, HandOff)) else f"{type(e).__name__}: {e}")[:MAX_CONTENT]


def _attempt(handle: Callable[[Task], object], task: Task) -> tuple[Word, object, JSON]:
    try:
        return _success(task.kind), handle(task), {}
    except HandOff as e:
        return "HANDOFF", _describe(e), {"target": e.target}
    except Decline as e:
        return "DECLINE", _describe(e), {}
    except Exception as e:
        return "FAILURE", _describe(e), {}


def _seconds(timeout: str | None) -> float:
    """Reads a timeout under a minute, such as "1.5s". A longer one counts as a minute."""
    if timeout is None:
        return 0
    return 60 if any(unit in timeout for unit in "dhm") else float(timeout.removesuffix("s"))


@contextlib.contextmanager
def _heartbeat(claim: Callable[[], JSON], every: float) -> Iterator[None]:
    """Renews a claim while the block runs, and stores the last STATUS before the block's reply."""
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(every) and claim()["held"]:
            pass

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _scene(url: str) -> None:
    planner, foreman, welder = (Agent(name, url, channel="shop") for name in ("planner", "foreman", "welder"))

    def delegate(task: Task) -> NoReturn:
        raise HandOff("role:repairs", "not my trade")

    def weld(task: Task) -> str:
        if "gold" in task.content:
            raise Decline("I only weld steel")
        return "two metres" if task.kind == "QUERY" else "welded"

    threading.Thread(target=foreman.serve, args=(delegate,), daemon=True).start()
    threading.Thread(target=welder.serve, args=(weld, ["repairs"]), daemon=True).start()
    print(planner.command("foreman", "Repair the gate", timeout="5m", expect={"contains": "welded"}))
    print(planner.query("welder", "How wide is the gate?"))
    print(planner.command("welder", "Repair the gold ring"))

    @Agent("calculator", url, channel="shop").recorded(requester="planner")
    def divide(a: float, b: float) -> float:
        return a / b

    print(divide(6, b=3))
    with contextlib.suppress(ZeroDivisionError):
        divide(1, 0)


if __name__ == "__main__":
    _scene(sys.argv[1] if len(sys.argv) > 1 else "")

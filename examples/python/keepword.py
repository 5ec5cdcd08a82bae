"""A keepword client: Python 3.10 or later, the standard library, and HTTP.

It is one file, so that it can be copied beside an agent as well as installed. Run by itself, it plays a short scene:

    python3 keepword.py [http://127.0.0.1:7420]
"""

from __future__ import annotations

import asyncio
import atexit
import base64
import collections
import concurrent.futures
import contextlib
import contextvars
import copy
import dataclasses
import functools
import hashlib
import http.client
import inspect
import io
import json
import logging
import math
import os
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator, Sequence, Set, ValuesView
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NoReturn, ParamSpec, TypeVar, cast

Word = Literal["COMMAND", "QUERY", "RESPONSE", "DONE", "FAILURE", "DECLINE",
               "HANDOFF", "STATUS", "CANCEL", "REVIEW", "REFUSAL", "EVENT"]
Kind = Literal["COMMAND", "QUERY"]
Judgement = Literal["kept", "broken", "unverified", "not_judged"]
JSON = dict[str, Any]
P = ParamSpec("P")
R = TypeVar("R")

POLL_SECONDS = 20
MAX_CONTENT = 16_000  # Characters of progress, of a call's arguments or of an error's text.
_MAX_MESSAGE_BYTES = 256 << 10
_MAX_CHAINED_BYTES = 16 << 10  # The largest reply that a call for tasks takes.
_BYTES = (bytes, bytearray, memoryview)
_WATCH_SECONDS = 1  # The longest that a task in hand goes without a look at whether it is still owed.
_QUICK_SECONDS = 0.02  # How long a handler works before its task is watched. One that is done by then costs no such call.
_MAX_IDLE_CONNECTIONS = 64
_IDLE_SECONDS = 30  # After that, a firewall may have dropped a connection without a word.
log = logging.getLogger("keepword")


class Error(Exception):
    """keepword refused a request, or could not be reached."""


class Stopped(Error):
    """The task is no longer this handler's to work on. Let it propagate: nothing more is said."""


class _Denied(Error):
    """The agent is not let in, as when it is revoked."""


class Decline(Exception):
    """Raise it in a handler to say DECLINE. Its text is the reason."""


class HandOff(Exception):
    """Raise it in a handler to pass the task to an agent, or a pool such as role:welder."""

    def __init__(self, target: str, note: str = "") -> None:
        super().__init__(note)
        self.target = target


@dataclass(frozen=True)
class Result:
    """What a handler returns if its content is not all that it has to show."""

    content: object = ""
    artefacts: Sequence[str] = ()  # Names, beside those from Task.attach.
    token: str = ""  # For a COMMAND's expect.token_sha256.


@dataclass(frozen=True)
class Outcome:
    kept: bool  # A QUERY was answered, or a COMMAND's DONE was judged sound.
    state: str
    obligor: str
    content: str
    findings: list[str]
    judgement: Judgement = "not_judged"
    why: str = ""  # In plain words, if it was not kept.
    artefacts: Sequence[str] = ()  # The names that the reply cites.


@dataclass(frozen=True)
class ToolCall:
    name: str
    ok: bool = True
    arguments: object = None
    result: object = None


@dataclass(frozen=True)
class Progress:
    sender: str
    content: str
    tool: ToolCall | None


@dataclass(frozen=True)
class Trust:
    agent: str
    capability: str = ""
    score: float = 0
    recent: float = 0  # The score over the newest attestations only.
    attestations: int = 0
    unheard: bool = False  # The name has never spoken.
    likely: str = ""  # One that has, and is spelt much like it.
    person: bool = False  # It is not scored, so its numbers mean nothing.


def _spawn(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
    """Calls a function in a thread of its own, which does not keep the program from exiting."""
    future: Future[R] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as e:
            future.set_exception(e)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def _asynchronous(function: Callable[P, R]) -> Callable[P, Coroutine[Any, Any, R]]:
    """Returns the form of a blocking function that an event loop can await."""

    @functools.wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.wrap_future(_spawn(function, *args, **kwargs))

    return call


@dataclass(frozen=True)
class Task:
    """What a handler is asked to do. Once it is stopped, its methods raise Stopped.

    They block, so an async handler awaits the ones that end in _async.
    """

    kind: Kind
    requester: str
    channel: str
    correlation_id: str
    content: str
    traceparent: str = ""

    @property
    def stopped(self) -> threading.Event:
        """Is set on a cancel, an expiry, a lost claim, or at the handler's limit."""
        return self._job().stopped

    def progress(self, content: object) -> None:
        """Tells the requester how the work is going."""
        self._job().status(_clip(content))

    def tool(self, name: str, *, ok: bool = True, arguments: object = None, result: object = None) -> None:
        """Records a call of a tool that has been made, as expect.called asks."""
        self._job().status("", tool={"name": name, "ok": ok, "arguments": _clip(arguments), "result": _clip(result)})

    def subtask(self, target: str, content: object, *, on_progress: Callable[[Progress], object] | None = None, **fields: Any) -> Outcome:
        """Is Agent.command for a part of this task. To retry one that was not kept, ask the same target or give the same re."""
        return self._job().child("COMMAND", content, {"target": target, **fields}, on_progress)

    def ask(self, question: object, **fields: Any) -> Outcome:
        """Puts a QUERY to the requester, and waits for the answer."""
        return self._job().child("QUERY", question, {"target": self.requester, **fields}, None)

    def attach(self, name: str, body: bytes | str) -> None:
        """Stores an artefact, which the reply then cites."""
        self._job().attach(name, body)

    progress_async = _asynchronous(progress)
    tool_async = _asynchronous(tool)
    subtask_async = _asynchronous(subtask)
    ask_async = _asynchronous(ask)

    def attach_async(self, name: str, body: bytes | str) -> Coroutine[Any, Any, None]:
        """Starts attach at once. If it is not awaited, the reply waits for it, and is FAILURE if it fails."""
        return self._job().start_upload(name, body)

    def _job(self) -> _Job:
        raise Error("only the task that serve gives a handler can speak")


class _HeldTask(Task):
    """A task with the job that holds it. That is no field, so a copy or a pickle has none."""

    __slots__ = ("job",)
    job: _Job

    def _job(self) -> _Job:
        return self.job if hasattr(self, "job") else super()._job()

    def __reduce__(self) -> tuple[type[Task], tuple[object, ...]]:
        return Task, dataclasses.astuple(self)


class Agent:
    """Speaks in one name. It is safe to share between threads."""

    def __init__(self, name: str, url: str = "", channel: str = "main", patience: float = 60, token: str = "", version: str = "") -> None:
        """patience is for how many seconds a request is tried again while keepword is down.

        token is from `keepword agent add`, and KEEPWORD_TOKEN by default. version names the agent's build, prompt or model.
        """
        self.token = token or os.environ.get("KEEPWORD_TOKEN", "").strip()
        self.name, self.channel, self.patience, self.version = name, channel, patience, version
        self.url = (url or os.environ.get("KEEPWORD_URL") or "http://127.0.0.1:7420").rstrip("/")

    def send(self, word: Word, content: object = "", *, re: str = "", channel: str = "", id: str = "",
             inreplyto: str = "", traceparent: str = "", **fields: Any) -> None:
        """Says any word about the correlation id re. Fields are the word's own, such as target."""
        if fields.get("min_trust") and self._call("available")["rules"] < 2:
            raise Error("min_trust needs rules 2, and would be ignored here: run `keepword upgrade`")
        body = _encode(self._event(word, content, fields, re=re, channel=channel, id=id, inreplyto=inreplyto, traceparent=traceparent))
        if len(body) > _MAX_MESSAGE_BYTES:
            raise Error("a message is at most 256 KiB")
        self._request("POST", "/v1/events", body)  # A repeat is dropped by its id, so trying again is safe.

    def command(self, target: str, content: object, *, on_progress: Callable[[Progress], object] | None = None, **fields: Any) -> Outcome:
        """Sends a COMMAND and waits for its outcome, through any hand-offs, and for the verdict on a DONE."""
        return self._ask("COMMAND", content, {"target": target, **fields}, on_progress)

    def query(self, target: str, content: object, *, on_progress: Callable[[Progress], object] | None = None, **fields: Any) -> Outcome:
        """Sends a QUERY and waits for its answer, through any hand-offs."""
        return self._ask("QUERY", content, {"target": target, **fields}, on_progress)

    command_async = _asynchronous(command)
    query_async = _asynchronous(query)

    def inbox(self, after: str = "", roles: Sequence[str] = (), capabilities: Sequence[str] = ()) -> Iterator[JSON]:
        """Yields the agent's messages, findings and rejections for ever, from the beginning or after="now"."""
        while True:
            page = self._call("inbox", after=after, roles=roles, capabilities=capabilities, wait=POLL_SECONDS)
            yield from page["items"]
            after = page["next"]

    def trust(self, agent: str, capability: str = "") -> Trust:
        """Returns how far an agent has kept its word, overall or in one capability."""
        return _trust(self._call("trust", agent=agent, capability=capability))

    def available(self, *, role: str = "", capability: str = "") -> list[Trust]:
        """Returns the agents that take work for a role or a capability, best first."""
        return [_trust(agent) for agent in self._call("available", role=role, capability=capability)["agents"]]

    def put_artefact(self, name: str, body: bytes | str) -> str:
        """Stores a body under a name that is written once, and returns its SHA-256."""
        answer = self._request("PUT", f"/v1/artefacts/{_escape(name)}", body.encode() if isinstance(body, str) else body)
        return str(json.loads(answer)["sha256"])

    def get_artefact(self, name: str) -> bytes:
        """Returns the body that is stored under a name."""
        return self._request("GET", f"/v1/artefacts/{_escape(name)}")

    def serve(self, handle: Callable[[Task], object], roles: Sequence[str] = (), capabilities: Sequence[str] = (), lease: float = 30,
              *, limit: float = math.inf, concurrency: int = 1) -> NoReturn:
        """Does each task, and says the word that fits what handle returns or raises. Raises Error if the agent is revoked.

        An awaitable that handle returns is awaited, and a generator is run: what it yields is progress, and the result
        is what it returns, or else the last thing that it yielded.

        limit is how many seconds a handler may take, not counting its waits for subtasks and answers. Past it the word is
        FAILURE, and the handler is left behind. With no limit and a concurrency of 1, handle is called in this thread.

        Any number of workers may serve the same name or pool, and each task goes to one. If that
        one is silent for lease seconds, the task goes to another of the same name.
        """
        with _background_loop() as loop:
            _Worker(self, handle, loop, lease, limit, concurrency).run(roles, capabilities)

    async def serve_async(self, handle: Callable[[Task], object], roles: Sequence[str] = (), capabilities: Sequence[str] = (), lease: float = 30,
                          *, limit: float = math.inf, concurrency: int = 1) -> NoReturn:
        """Is serve for a program that has an event loop, on which async handlers then run. Cancel it to stop."""
        worker = _Worker(self, handle, asyncio.get_running_loop(), lease, limit, concurrency)
        try:
            await _asynchronous(worker.run)(roles, capabilities)
        finally:
            worker.stop()

    def recorded(self, requester: str, kind: Kind = "COMMAND") -> Callable[[Callable[P, R]], Callable[P, R]]:
        """A decorator that puts a function, async or not, on the record as this agent's work for requester.

        Each call is a request with its arguments, then DONE or RESPONSE with its result, or FAILURE
        with its exception. If keepword is down, the call still goes through, with a warning.
        It speaks in both names, so a token must be that of a relay for both.
        """
        asker, doer = Agent(requester, self.url, self.channel, patience=0, token=self.token), self._with_patience(0)

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError("recorded needs a function that has done its work when it returns, and a generator has not")

            @functools.wraps(function)
            def call(*args: P.args, **kwargs: P.kwargs) -> R:
                recording = _Recording(asker, doer, kind)
                recording.open(function.__name__, args, kwargs)
                try:
                    result = function(*args, **kwargs)
                except BaseException as e:
                    recording.raised(e)
                    raise
                return cast(R, recording.returned(result))

            @functools.wraps(function)
            async def call_async(*args: P.args, **kwargs: P.kwargs) -> object:
                async def work() -> object:
                    await asyncio.shield(asyncio.wrap_future(opening))
                    return await cast(Awaitable[object], function(*args, **kwargs))

                recording = _Recording(asker, doer, kind)
                opening = _spawn(recording.open, function.__name__, args, kwargs)
                return await recording.awaiting(work())

            return cast(Callable[P, R], call_async) if inspect.iscoroutinefunction(function) else call

        return decorate

    def _event(self, word: Word, content: object, fields: JSON, *, re: str, channel: str, id: str, inreplyto: str, traceparent: str) -> JSON:
        optional = {"correlationid": re, "inreplyto": inreplyto, "traceparent": traceparent, "agentversion": self.version}
        event = {"specversion": "1.0", "id": id or str(uuid.uuid4()), "source": self.name, "subject": channel or self.channel,
                 "type": f"io.keepword.message.{word.lower()}", "data": {"content": content, **fields}}
        return event | {key: value for key, value in optional.items() if value}

    def _ask(self, kind: Kind, content: object, fields: JSON, on_progress: Callable[[Progress], object] | None) -> Outcome:
        id = fields.pop("id", "") or str(uuid.uuid4())
        request = _Request(kind, fields.pop("channel", self.channel), fields.pop("re", id), id)
        self.send(kind, content, re=request.correlation_id, channel=request.channel, id=id, **fields)
        return self._follow(request, on_progress)

    def _follow(self, request: _Request, on_progress: Callable[[Progress], object] | None, job: _Job | None = None) -> Outcome:
        """Waits until a request is judged, or the job that it is for has stopped."""
        after = 0
        while True:
            answer = self._outcome(request, wait=_WATCH_SECONDS if job else POLL_SECONDS, progress=on_progress is not None, after=after)
            if job:
                job.raise_if_stopped()
            for status in answer.get("progress", ()):
                after = status["seq"]
                if on_progress:
                    on_progress(Progress(status["sender"], status.get("content", ""), ToolCall(**status["tool"]) if "tool" in status else None))
            if "judgement" not in answer:
                raise Error(f"the keepword at {self.url} is older than this client, and cannot say whether a request was kept")
            if answer["judgement"] not in ("open", "pending"):
                return _outcome(answer)

    def _outcome(self, request: _Request, **options: Any) -> JSON:
        return self._call("outcome", channel=request.channel, correlation_id=request.correlation_id, message_id=request.id, **options)

    def _with_patience(self, patience: float) -> Agent:
        other = copy.copy(self)
        other.patience = patience
        return other

    def _call(self, call: str, on_repeat: Callable[[], JSON] | None = None, **request: Any) -> JSON:
        """on_repeat is called before every try after the first, and what it returns is added to the request."""
        given = {key: value for key, value in request.items() if value}
        repeat = (lambda: _encode(given | on_repeat())) if on_repeat else None
        answer: JSON = json.loads(self._request("POST", f"/v1/agents/{_escape(self.name)}/{call}", _encode(given), request.get("wait", 0), repeat))
        return answer

    def _request(self, method: str, path: str, body: bytes | None = None, wait: float = 0, repeat: Callable[[], bytes] | None = None) -> bytes:
        content_type = "application/json" if method == "POST" else "application/octet-stream"
        give_up, tried = time.monotonic() + self.patience, False
        while True:
            body, tried = repeat() if repeat and tried else body, True
            request = urllib.request.Request(self.url + path, body, {"Content-Type": content_type}, method=method)
            if self.token:
                request.add_unredirected_header("Authorization", f"Bearer {self.token}")
            try:
                return _connections.exchange(request, wait + 15)
            except _StaleConnection:
                continue
            except urllib.error.HTTPError as e:
                why = json.load(e)["detail"] if "problem+json" in e.headers.get("Content-Type", "") else str(e)
                if e.code == 401 and self.token:
                    raise _Denied(f"{self.name}'s token is wrong or was revoked: {why}") from None
                if e.code in (401, 403):
                    raise _Denied(why) from None
                if e.code < 500 and e.code != 429:
                    raise Error(why) from None
            except (OSError, http.client.HTTPException) as e:
                why = f"nothing answers at {self.url}: {e}"
            if time.monotonic() >= give_up:
                raise Error(why)
            time.sleep(0.5)


class _StaleConnection(Exception):
    """The server had closed a connection that was kept. That says nothing of a new one."""


class _Connections:
    """Keeps HTTP connections open between requests, which urllib does not. It is safe to share between threads."""

    def __init__(self) -> None:
        # By process, since a forked child must leave its parent's alone, and then by scheme and host.
        self._idle: dict[tuple[int, str, str], collections.deque[tuple[float, http.client.HTTPConnection]]] = {}
        atexit.register(self._close)

    def exchange(self, request: urllib.request.Request, timeout: float) -> bytes:
        """Returns the body of an answer, or raises as urlopen does. That is left to deal with proxies and redirects."""
        if request.type in ("http", "https") and not _has_proxy(request.type, request.host):
            response, body = self._send(request, timeout)
            if response.status < 300:
                return body
            if response.status >= 400:
                raise urllib.error.HTTPError(request.full_url, response.status, response.reason, response.headers, io.BytesIO(body))
        with urllib.request.urlopen(request, timeout=timeout) as opened:
            return bytes(opened.read())

    def _send(self, request: urllib.request.Request, timeout: float) -> tuple[http.client.HTTPResponse, bytes]:
        idle = self._idle.setdefault((os.getpid(), request.type, request.host), collections.deque())
        kept = self._take(idle)
        connection = kept or (http.client.HTTPSConnection if request.type == "https" else http.client.HTTPConnection)(request.host, timeout=timeout)
        try:
            if connection.sock:
                connection.sock.settimeout(timeout)
            connection.request(request.get_method(), request.selector, request.data, dict(request.header_items()))
            response = connection.getresponse()
            body = response.read()
        except BaseException as e:
            connection.close()
            if kept and isinstance(e, OSError) and not isinstance(e, TimeoutError):
                raise _StaleConnection from e
            raise
        if connection.sock and len(idle) < _MAX_IDLE_CONNECTIONS:
            idle.append((time.monotonic(), connection))
        else:
            connection.close()
        return response, body

    @staticmethod
    def _take(idle: collections.deque[tuple[float, http.client.HTTPConnection]]) -> http.client.HTTPConnection | None:
        with contextlib.suppress(IndexError):
            while True:
                since, connection = idle.pop()
                if time.monotonic() - since < _IDLE_SECONDS:
                    return connection
                connection.close()
        return None

    def _close(self) -> None:
        for idle in list(self._idle.values()):
            while connection := self._take(idle):
                connection.close()


_connections = _Connections()


@functools.cache
def _has_proxy(scheme: str, host: str) -> bool:
    return scheme in urllib.request.getproxies() and not urllib.request.proxy_bypass(host)


@dataclass(frozen=True)
class _Request:
    kind: Kind
    channel: str
    correlation_id: str
    id: str


@dataclass(frozen=True)
class _Reply:
    word: Word
    content: object
    fields: JSON = dataclasses.field(default_factory=dict)


class _Worker:
    """One call of serve."""

    def __init__(self, agent: Agent, handle: Callable[[Task], object], loop: asyncio.AbstractEventLoop,
                 lease: float, limit: float, concurrency: int) -> None:
        if lease <= 0 or limit <= 0 or concurrency < 1:
            raise ValueError("the lease, the limit and the concurrency must be above 0")
        self.id = str(uuid.uuid4())
        self.agent, self.handle, self.loop = agent._with_patience(math.inf), handle, loop
        self.lease, self.limit, self.concurrency = lease, limit, concurrency
        self.slots = threading.Semaphore(concurrency)
        self.jobs: dict[int, _Job] = {}  # Those in hand, by commitment.
        self.stopped = False
        self.only_offers = False  # keepword is of a release that does not claim a task as it offers it.
        self.pools: JSON = {}
        # A worker with one task at a time asks for the next as it replies.
        self.ahead: JSON = {}  # What a reply was answered with.
        self.unsure = False  # That answer was lost, so it may hold a task that it does not know of.

    def run(self, roles: Sequence[str], capabilities: Sequence[str]) -> NoReturn:
        self.pools = {"roles": roles, "capabilities": capabilities}
        try:
            while True:
                self.slots.acquire()
                job = self._next()
                self.jobs[job.id] = job
                if self.concurrency == 1:
                    self._do(job)
                else:
                    _spawn(self._do, job)
        finally:
            self.stop()

    def stop(self) -> None:
        self.stopped = True
        for job in list(self.jobs.values()):
            job.stop("serving has stopped")

    def claim(self, commitment: int) -> bool:
        if self.stopped:
            raise Stopped("serving has stopped")
        return bool(self.agent._call("claim", commitment=commitment, worker=self.id, lease=self.lease)["held"])

    def reply_and_ask(self, commitment: int, event: JSON) -> bool:
        """Tries once to store a reply and take the next task in one call.

        Reports whether that settled the reply: it is stored, or the task is no longer this worker's.
        """
        if self.concurrency > 1 or self.only_offers or self.stopped or len(_encode(event)) > _MAX_CHAINED_BYTES:
            return False
        reply = {"commitment": commitment, "event": event}
        try:
            self.ahead = self.agent._with_patience(0)._call("tasks", worker=self.id, lease=self.lease, reply=reply, **self.pools)
        except Error:
            self.unsure = True
            return False
        self.unsure = not self.ahead.get("replied")  # It may have been, by a try whose connection was lost.
        return True

    def _next(self) -> _Job:
        while not self.stopped:
            running = set(self.jobs.copy())  # After an outage it is offered its own task, which it only claims again.
            answer = self._ask_for_tasks(limit=8, wait=POLL_SECONDS, **self.pools)
            for offer in answer["tasks"]:
                id = offer["commitment"]["id"]
                if (answer.get("held") or self.claim(id)) and id not in running and not self.stopped:
                    return _Job(self, offer["commitment"], offer["request"])
        raise Stopped("serving has stopped")

    def _ask_for_tasks(self, **request: Any) -> JSON:
        ahead, resume, self.ahead, self.unsure = self.ahead, self.unsure, {}, False
        if ahead.get("tasks"):
            return ahead
        if not self.only_offers:
            try:
                return self.agent._call("tasks", self._resume, worker=self.id, lease=self.lease, resume=resume, **request)
            except (_Denied, Stopped):
                raise
            except Error:
                self.only_offers = True
        return self.agent._call("tasks", **request)

    def _resume(self) -> JSON:
        if self.stopped:  # Another try could claim a task that nobody would do.
            raise Stopped("serving has stopped")
        return {"resume": True}

    def _do(self, job: _Job) -> None:
        try:
            job.do()
        finally:
            del self.jobs[job.id]
            self.slots.release()


class _Job:
    """A task in hand. Everything that is said about it passes through here, and only while it is still owed."""

    def __init__(self, worker: _Worker, commitment: JSON, request: JSON) -> None:
        self.worker, self.agent, self.request = worker, worker.agent, request
        self.id: int = commitment["id"]
        self.task = _HeldTask(commitment["kind"], commitment["requester"], commitment["channel"], commitment["correlation_id"],
                              request.get("content", ""), request.get("traceparent", ""))
        self.task.job = self
        self.clock = _Stopwatch()
        self.stopped = threading.Event()
        self.why_stopped: Future[str] = Future()
        self.uploads: set[Future[None]] = set()  # Those whose end the handler has not seen.

        timeout, stall = _seconds(commitment.get("timeout")) or math.inf, _stall_seconds(commitment)
        self.beat_seconds = min(worker.lease, timeout, stall, 30) / 3
        self.news_seconds = min(10 * timeout, stall, 180) / 3  # Well before a STATUS with no news is a finding.

        self.speaking = threading.Lock()  # It keeps any STATUS from landing after the reply, and guards what follows.
        self.started = self.last_beat = self.last_news = time.monotonic()
        self.artefacts: list[JSON] = []
        self.children: set[_Request] = set()  # Those not yet seen to end.
        self.asked: collections.Counter[str] = collections.Counter()

    def do(self) -> None:
        _spawn(self._watch)
        try:
            reply = self._attempt() if self.worker.limit == math.inf else self._attempt_within_limit()
            if self.stop("the handler's time is over"):
                self._conclude(reply)
        except Stopped:
            self._withdraw_if_ended()
        except Error as e:
            log.error("keepword did not store a reply, so its task will be offered again: %s", e)
        finally:
            self.stop("serving has stopped")

    def stop(self, why: str) -> bool:
        """Tells the handler to stop, and reports whether this call was the first to."""
        try:
            self.why_stopped.set_result(why)
        except concurrent.futures.InvalidStateError:
            return False
        self.stopped.set()
        return True

    def raise_if_stopped(self) -> None:
        if self.why_stopped.done():
            raise Stopped(self.why_stopped.result())

    def status(self, content: object, **fields: Any) -> None:
        with self._turn():
            self._send("STATUS", content, **fields)
            self.last_news = time.monotonic()

    def attach(self, name: str, body: bytes | str) -> None:
        self.raise_if_stopped()
        digest = self.agent.put_artefact(name, body)
        with self.speaking:
            self.artefacts.append({"name": name, "sha256": digest})

    def start_upload(self, name: str, body: bytes | str) -> Coroutine[Any, Any, None]:
        upload = _spawn(self.attach, name, body)
        self.uploads.add(upload)

        async def wait() -> None:
            try:
                await asyncio.wrap_future(upload)
            finally:
                if upload.done():
                    self.uploads.discard(upload)

        return wait()

    def child(self, kind: Kind, content: object, fields: JSON, on_progress: Callable[[Progress], object] | None) -> Outcome:
        with self._turn():
            # The id follows from what is asked, so a handler that runs again after a crash finds its children and repeats none.
            digest = hashlib.sha256(_encode([kind, content, fields])).hexdigest()[:8]
            self.asked[digest] += 1
            id = fields.pop("id", "") or f"{self.id}-{digest}-{self.asked[digest]}"
            request = _Request(kind, self.task.channel, fields.pop("re", id), id)
            fields.setdefault("traceparent", self.task.traceparent)
            self.agent.send(kind, content, re=request.correlation_id, channel=request.channel, id=id, parent=self.task.correlation_id, **fields)
            self.children.add(request)
        with self.clock.paused():
            outcome = self.agent._follow(request, on_progress, self)
        with self.speaking:
            self.children.discard(request)
        return outcome

    def _attempt_within_limit(self) -> _Reply:
        attempt = _spawn(self._attempt)
        while (left := self.worker.limit - self.clock.seconds()) > 0:
            if concurrent.futures.wait([attempt], max(left, 0.01)).done:
                return attempt.result()
        return _Reply("FAILURE", f"the handler ran past its limit of {self.worker.limit:g}s")

    def _attempt(self) -> _Reply:
        try:
            result = self._finish(self.worker.handle(self.task))
            for upload in self.uploads.copy():
                upload.result()
            return self._success(result if isinstance(result, Result) else Result(result))
        except HandOff as e:
            return _Reply("HANDOFF", _describe(e), {"target": e.target})
        except Decline as e:
            return _Reply("DECLINE", _describe(e))
        except Exception as e:
            return _Reply("FAILURE", _describe(e))

    def _finish(self, value: object) -> object:
        """Runs whatever work a handler's return value has yet to do."""
        while True:
            if isinstance(value, Future):
                value = value.result()
            elif inspect.isawaitable(value):
                value = self._run_on_loop(value)
            elif inspect.isasyncgen(value):
                value = self._run_on_loop(self._drain_async(value))
            elif inspect.isgenerator(value):
                value = self._drain(value)
            else:
                return value

    def _run_on_loop(self, work: Awaitable[object]) -> object:
        async def run() -> object:
            try:
                return await work
            except SystemExit as e:  # It would end the loop, with this job still waiting on it.
                exited: Future[object] = Future()
                exited.set_exception(e)
                return exited

        running = asyncio.run_coroutine_threadsafe(run(), self.worker.loop)
        self.why_stopped.add_done_callback(lambda _: running.cancel())
        return running.result()

    def _drain(self, steps: Generator[object, Any, object]) -> object:
        last = None
        try:
            while True:
                last = next(steps)
                if not isinstance(last, Result):
                    self.task.progress(last)
        except StopIteration as end:
            return last if end.value is None else end.value
        finally:
            steps.close()

    async def _drain_async(self, steps: AsyncGenerator[object, Any]) -> object:
        last = None
        try:
            async for last in steps:
                if not isinstance(last, Result):
                    await self.task.progress_async(last)
            return last
        finally:
            await steps.aclose()

    def _success(self, result: Result) -> _Reply:
        """Returns the reply for a result, after storing content that is too large for it."""
        if error := _error_in(result.content):
            raise error
        if unrun := _unrun_in(result.content):
            raise _not_run(unrun)
        content = json.loads(_encode(result.content))
        text = _text(content)
        if len(_encode(content)) > _MAX_MESSAGE_BYTES - (4 << 10):  # The rest is room for the envelope.
            name = f"results/{hashlib.sha256(text.encode()).hexdigest()}"
            self.attach(name, text)
            content = _excerpt(text, name, self.request.get("expect", {}).get("contains", ""), is_json=not isinstance(content, str))
        fields = {"artefacts": [*result.artefacts, *self.artefacts], "token": result.token}
        return _Reply(_success(self.task.kind), content, {key: value for key, value in fields.items() if value})

    def _conclude(self, reply: _Reply) -> None:
        id = f"reply/{self.id}/{self.worker.id}"
        with self.speaking:
            if not self.children and reply.word != "HANDOFF":
                event = self.agent._event(reply.word, reply.content, reply.fields, id=id, **self._about())
                if self.worker.reply_and_ask(self.id, event):
                    return
            self._check_owed(self.agent)
            self._renew()
            # A DONE over a live subtask is for keepword to judge. Cancelling that would hide it.
            self._withdraw(["QUERY"] if reply.word == "DONE" else ["COMMAND", "QUERY"])
            try:
                self._send(reply.word, reply.content, id=id, **reply.fields)
            except Error as e:
                self._send("FAILURE", f"the {reply.word} could not be sent: {e}", id=id)

    def _watch(self) -> None:
        """Renews the claim, and between renewals waits for the request to end."""
        if self.stopped.wait(min(_QUICK_SECONDS, self.beat_seconds)):
            return
        impatient = self.agent._with_patience(0)  # A wait that fails must not hold up a renewal.
        try:
            while True:
                wait = min(max(self.last_beat + self.beat_seconds - time.monotonic(), 0.01), _WATCH_SECONDS)
                try:
                    self._check_owed(impatient, wait)
                except (Stopped, _Denied):
                    raise
                except Error:
                    self.stopped.wait(wait)
                with self.speaking:
                    self.raise_if_stopped()
                    self._renew()
        except Error as e:
            if self.stop(str(e)):
                self._withdraw_if_ended()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Lets the handler speak, if the task is still this worker's."""
        with self.speaking:
            self.raise_if_stopped()
            try:
                self._check_owed(self.agent)
                self._renew()
            except Stopped as e:
                if self.stop(str(e)):
                    _spawn(self._withdraw_if_ended)
                raise
            yield

    def _check_owed(self, agent: Agent, wait: float = 0) -> None:
        """Raises Stopped if the commitment has closed, or does so within wait seconds."""
        now = agent._call("outcome", channel=self.task.channel, correlation_id=self.task.correlation_id, wait=round(wait, 3))["commitment"]
        if now["id"] != self.id:
            raise Stopped("the task has passed to another")
        if not _live(now):
            raise Stopped(f"the task is {now['state']}")

    def _renew(self) -> None:
        """Renews the claim if that is due, and raises Stopped if it is lost."""
        now = time.monotonic()
        if now < self.last_beat + self.beat_seconds:
            return
        if not self.worker.claim(self.id):
            raise Stopped("the claim on the task was lost")
        self.last_beat = now
        # A renewal is no news. There is news only if a hang would show anyway: at the limit, or on the child that is awaited.
        if now > self.last_news + self.news_seconds and (self.worker.limit < math.inf or self.clock.is_paused()):
            self._send("STATUS", "", running_seconds=round(now - self.started, 3))
            self.last_news = now

    def _withdraw_if_ended(self) -> None:
        """Cancels the children of a task that has ended. Those of one that another worker took over are left to it."""
        with self.speaking, contextlib.suppress(Error):
            try:
                if self.children:
                    self._check_owed(self.agent, 2 * _WATCH_SECONDS)  # A claim is refused a little before an expiry is recorded.
            except Stopped:
                self._withdraw(["COMMAND", "QUERY"])

    def _withdraw(self, kinds: Sequence[Kind]) -> None:
        for child in self.children:
            with contextlib.suppress(Error):  # Then it opened nothing.
                if child.kind in kinds and _live(self.agent._outcome(child)["commitment"]):
                    self.agent.send("CANCEL", "the task that it was for has ended", re=child.correlation_id, channel=child.channel,
                                    traceparent=self.task.traceparent)

    def _send(self, word: Word, content: object, **fields: Any) -> None:
        self.agent.send(word, content, **self._about(), **fields)

    def _about(self) -> JSON:
        return {"re": self.task.correlation_id, "channel": self.task.channel, "inreplyto": self.request["id"], "traceparent": self.task.traceparent}


class _Stopwatch:
    """Measures a handler's own time. It is safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses, self._total, self._since = 0, 0.0, time.monotonic()

    def seconds(self) -> float:
        return self._advance(0)

    def is_paused(self) -> bool:
        return self._pauses > 0

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._advance(1)
        try:
            yield
        finally:
            self._advance(-1)

    def _advance(self, pauses: int) -> float:
        with self._lock:
            now = time.monotonic()
            if not self._pauses:
                self._total += now - self._since
            self._since, self._pauses = now, self._pauses + pauses
            return self._total


class _Recording:
    """One call of a recorded function. If its request was not stored, it says nothing more."""

    def __init__(self, asker: Agent, doer: Agent, kind: Kind) -> None:
        self.asker, self.doer, self.kind, self.id = asker, doer, kind, str(uuid.uuid4())
        self.opened: Future[bool] = Future()

    def open(self, name: str, args: Sequence[object], kwargs: dict[str, object]) -> None:
        stored = False
        try:
            arguments = ", ".join([*map(repr, args), *(f"{k}={v!r}" for k, v in kwargs.items())])
            stored = self._say(self.asker, self.kind, f"{name}({arguments})", id=self.id, target=self.doer.name, capability=name)
        finally:
            self.opened.set_result(stored)

    def returned(self, result: object) -> object:
        """Closes the request, or arranges to once result's work is done. Returns what the caller gets."""
        if inspect.iscoroutine(result):
            return self.awaiting(result)
        if isinstance(result, (Future, asyncio.Future)):
            result.add_done_callback(self._settled)
        elif error := _error_in(result):
            self.raised(error)
        elif unrun := _unrun_in(result):
            self._close(self.asker, "CANCEL", f"it returned a {unrun.__name__}, so whether the work was done is not known")
        elif isinstance(result, _BYTES):
            self._close(self.doer, _success(self.kind), _text(result), inreplyto=self.id)
        else:
            self._close(self.doer, _success(self.kind), "" if result is None else result, inreplyto=self.id)
        return result

    def raised(self, e: BaseException) -> None:
        if isinstance(e, asyncio.CancelledError):
            self._close(self.asker, "CANCEL", "the caller stopped waiting")
        else:
            self._close(self.doer, "DECLINE" if isinstance(e, Decline) else "FAILURE", _describe(e), inreplyto=self.id)

    async def awaiting(self, work: Awaitable[object]) -> object:
        try:
            result = await work
        except BaseException as e:
            await _asynchronous(self.raised)(e)
            raise
        return await _asynchronous(self.returned)(result)

    def _settled(self, future: Future[object] | asyncio.Future[object]) -> None:
        if error := asyncio.CancelledError() if future.cancelled() else future.exception():
            self.raised(error)
        else:
            self.returned(future.result())

    def _close(self, agent: Agent, word: Word, content: object, **fields: Any) -> None:
        if self.opened.result():
            self._say(agent, word, content, **fields)

    def _say(self, agent: Agent, word: Word, content: object, **fields: Any) -> bool:
        try:
            agent.send(word, str(content)[:MAX_CONTENT], re=self.id, **fields)
        except Error as e:
            log.warning("keepword did not record a %s: %s", word, e)
            return False
        return True


@contextlib.contextmanager
def _background_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """Runs one event loop for all of a worker's tasks, since what async handlers share is tied to a loop."""
    loop = asyncio.new_event_loop()
    _spawn(loop.run_forever).add_done_callback(lambda _: loop.close())
    try:
        yield loop
    finally:
        if not loop.is_closed():
            loop.call_soon_threadsafe(loop.stop)


def _success(kind: Kind) -> Word:
    return "DONE" if kind == "COMMAND" else "RESPONSE"


def _live(commitment: JSON) -> bool:
    return commitment["state"] in ("OPEN", "ACKNOWLEDGED")


def _outcome(answer: JSON) -> Outcome:
    commitment, reply = answer["commitment"], answer.get("reply", {})
    return Outcome(answer["judgement"] == "kept", commitment["state"], commitment["obligor"], reply.get("content", ""),
                   [finding["kind"] for finding in answer["findings"]], answer["judgement"], answer.get("why", ""),
                   _cited(reply))


def _cited(reply: JSON) -> list[str]:
    """Returns the names of a reply's artefacts. keepword reads only a DONE's, and hands on a RESPONSE's as they were sent."""
    match reply:
        case {"artefacts": [*cited]} | {"data": {"artefacts": [*cited]}}:
            return [str(artefact.get("name") if isinstance(artefact, dict) else artefact) for artefact in cited]
    return []


def _trust(answer: JSON) -> Trust:
    return Trust(**{field.name: answer[field.name] for field in dataclasses.fields(Trust) if field.name in answer})


def _escape(name: str) -> str:
    return urllib.parse.quote(name, safe="").replace(".", "%2E")


def _describe(e: BaseException) -> str:
    return (str(e) if isinstance(e, (Decline, HandOff)) else f"{type(e).__name__}: {e}")[:MAX_CONTENT]


def _parts(value: object) -> Iterator[object]:
    """Yields a value, and all but the text and numbers that it holds in collections. It does not look inside other objects."""
    waiting, seen = [value], {}
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, (dict, list, tuple, Set, ValuesView, collections.deque)) and id(part) not in seen:
            seen[id(part)] = part  # Holding it keeps its id from being used again.
            members = part.values() if isinstance(part, dict) else part
            waiting.extend(member for member in members if not isinstance(member, (str, int, float)))


def _error_in(result: object) -> Exception | None:
    """Returns the error that a result is or holds. A response of requests or httpx with a status of 400 or more is one."""
    for part in _parts(result):
        if isinstance(part, BaseException):
            return part if part is result and isinstance(part, Exception) else Error(f"the result holds {_describe(part)}")
        if part is NotImplemented or (isinstance(part, type) and issubclass(part, BaseException)):
            return Error(f"the result holds {part}")
        if hasattr(type(part), "raise_for_status") and (status := getattr(part, "status_code", None) or 0) >= 400:
            return Error(f"the result holds a response with the status {status}")
    return None


def _unrun_in(result: object) -> type | None:
    """Returns the type of any work that a result is or holds, and that has not been done."""
    return next((type(part) for part in _parts(result) if _is_unrun(part)), None)


def _is_unrun(value: object) -> bool:
    return inspect.isawaitable(value) or inspect.isroutine(value) or isinstance(value, (Future, Iterator, AsyncIterator, functools.partial))


def _not_run(work: type) -> TypeError:
    return TypeError(f"a {work.__name__} is work that has not been run, so it cannot be sent as content")


def _stand_in(value: object) -> object:
    """Stands in for a value that JSON has no form for, unless it is work that has not been done."""
    if _is_unrun(value):
        raise _not_run(type(value))
    if not isinstance(value, _BYTES):
        return str(value)
    body = bytes(value)
    try:
        return body.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(body).decode(), "text": body.decode(errors="replace")}


def _encode(value: object) -> bytes:
    return json.dumps(value, default=_stand_in).encode()


def _text(content: object) -> str:
    """Returns content as keepword reads it."""
    plain = json.loads(_encode(content))
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def _clip(content: object) -> object:
    text = _text(content)
    return content if len(text) <= MAX_CONTENT else text[:MAX_CONTENT]


def _excerpt(text: str, artefact: str, expected: str, *, is_json: bool) -> str:
    """Stands in for a text that was stored as an artefact. It contains what is expected if, and only if, the text does."""
    start = max(text.find(expected), 0)
    part = text[start:start + max(len(expected), 2000)]
    # keepword reads this note, to give a check the whole.
    noted = f"The whole result is the artefact {artefact}{', in JSON' if is_json else ''}. Part of it:\n{part}"
    return noted if (expected in noted) == (expected in text) else part


def _stall_seconds(commitment: JSON) -> float:
    """Returns how long a commitment may be silent, if it shows that."""
    if "stalls" not in commitment:
        return math.inf
    opened, stalls = (datetime.fromisoformat(commitment[key][:19]) for key in ("opened", "stalls"))  # To the second.
    return max((stalls - opened).total_seconds(), 1)


def _seconds(timeout: str | None) -> float:
    """Reads a timeout under a minute, such as "1.5s". A longer one counts as a minute."""
    if timeout is None:
        return 0
    return 60 if any(unit in timeout for unit in "dhm") else float(timeout.removesuffix("s"))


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

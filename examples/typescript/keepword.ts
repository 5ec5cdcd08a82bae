// A keepword client on the packages nats and cloudevents. It publishes straight to
// JetStream. It is one file, so that it can be copied beside an agent as well as
// installed. Run by itself, it plays a short scene:
//
//     npm install && npm start -- [nats://127.0.0.1:4222]

import { isUtf8 } from "node:buffer";
import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { inspect, types } from "node:util";
import { CloudEvent } from "cloudevents";
import { connect, ErrorCode, Events, type NatsConnection, NatsError } from "nats";

export type Kind = "COMMAND" | "QUERY";
export type Word = Kind | "RESPONSE" | "DONE" | "FAILURE" | "DECLINE" | "HANDOFF" | "STATUS" | "CANCEL" | "REVIEW" | "REFUSAL" | "EVENT";

/** A message's content, and its word's own fields such as target and timeout. */
export type Data = { content?: unknown; [field: string]: unknown };
export type Envelope = { id?: string; channel?: string; correlationId?: string; inReplyTo?: string; traceparent?: string };
export type Pools = { roles?: string[]; capabilities?: string[] };

export interface ConnectOptions {
  /** Of NATS. */
  url?: string;
  /** Of keepword's HTTP front, for artefacts. The default is KEEPWORD_URL, or the local one if url is the default too. */
  httpUrl?: string;
  channel?: string;
  /** The token from `keepword agent add`. */
  password?: string;
  /** Names the agent's build, prompt or model. */
  version?: string;
}

export interface AskOptions extends Envelope {
  /** Is called, in order, with each STATUS that has content or a tool call. */
  onProgress?: (status: Received) => unknown;
}

export interface ServeOptions extends Pools {
  /** The most tasks in hand at once. The default is 1. */
  concurrency?: number;
  /** How long a task waits for a worker that has gone silent. The default is 30. */
  leaseSeconds?: number;
  /** How long a handler may take, not counting its waits for subtasks and answers. Past it the word is FAILURE. */
  limitSeconds?: number;
}

export interface Commitment {
  id: number;
  channel: string;
  correlation_id: string;
  kind: Kind;
  requester: string;
  obligor: string;
  state: string;
  timeout?: string;
  opened?: string;
  stalls?: string;
}
export interface Artefact { name: string; sha256?: string }
export interface ToolCall { name: string; ok?: boolean; arguments?: unknown; result?: unknown }
export interface Received {
  word: Word;
  sender: string;
  id?: string;
  content?: string;
  traceparent?: string;
  expect?: { contains?: string };
  tool?: ToolCall;
  artefacts?: Artefact[];
}
export interface Task { commitment: Commitment; request: Received; handoff?: Received }

export interface Outcome {
  /** A QUERY was answered, or a COMMAND's DONE was judged sound. */
  kept: boolean;
  judgement: "kept" | "broken" | "unverified" | "not_judged";
  /** In plain words, if it was not kept. */
  why?: string;
  commitment: Commitment;
  reply?: Received;
  findings: { kind: string; text: string }[];
}

export interface Trust {
  agent: string;
  capability?: string;
  score: number;
  /** The score over the newest attestations only. */
  recent: number;
  attestations: number;
  /** The name has never spoken. */
  unheard?: boolean;
  /** One that has, and is spelt much like it. */
  likely?: string;
  /** It is not scored, so its numbers mean nothing. */
  person?: boolean;
}

/** What a handler can do while it works. Once the signal is aborted, each function rejects with its reason. */
export interface Work {
  /** Is aborted on a cancel, an expiry, a lost claim, or at the handler's limit. */
  readonly signal: AbortSignal;
  /** Tells the requester how the work is going. */
  progress(content: unknown): Promise<void>;
  /** Records a call of a tool that has been made, as expect.called asks. */
  tool(call: ToolCall): Promise<void>;
  /** Asks for a part of this task. To retry one that was not kept, ask the same target or give the same correlation id. */
  subtask(data: Data, options?: Omit<AskOptions, "channel">): Promise<Outcome>;
  /** Puts a QUERY to the requester, and waits for the answer. */
  ask(question: unknown, data?: Data): Promise<Outcome>;
  /** Stores an artefact, which the reply then cites. If it is not awaited, the reply waits for it, and is FAILURE if it fails. */
  attach(name: string, body: Uint8Array | string): Promise<void>;
}

export type Handler = (task: Task, work: Work) => unknown;

/** What a handler returns if its content is not all that it has to show. */
export class Result {
  /** The artefacts are names, beside those from attach. The token is for a COMMAND's expect.token_sha256. */
  constructor(readonly content: unknown, readonly evidence: { artefacts?: string[]; token?: string } = {}) {}
}

/** Throw it in a handler to say DECLINE. Its message is the reason. */
export class Decline extends Error {}

/** Throw it in a handler to pass the task to an agent, or a pool such as role:welder. */
export class HandOff extends Error {
  constructor(readonly target: string, note = "") { super(note); }
}

/** A request that trying again cannot mend. */
export class Refused extends Error {}

/** The agent is not let in, as when it is revoked. */
class Denied extends Refused {}

/** The task is no longer this handler's to work on. Let it propagate: nothing more is said. */
export class Stopped extends Error {}

const defaultUrl = "nats://127.0.0.1:4222";
const pollSeconds = 20;
/** The longest that a task in hand goes without a look at whether it is still owed. */
const watchSeconds = 1;
/** How long a handler works before its task is watched. One that is done by then costs no such call. */
const quickSeconds = 0.02;
/** The largest reply that a call for tasks takes. */
const maxChainedBytes = 16 << 10;
/** For one try, beside any wait. */
const answerSeconds = 15;
const maxBytes = 256 << 10;
/** Characters of progress, of a call's arguments or of an error's text. */
const maxContent = 16_000;

/** Speaks in one name. Each method tries again while keepword is down, until the agent is closed or revoked. */
export class Agent {
  private constructor(readonly name: string, readonly channel: string, private readonly link: Link) {}

  static async connect(name: string, options: ConnectOptions = {}): Promise<Agent> {
    const link = await Link.open(name, options);
    return new Agent(name, link.channel, link);
  }

  close(): Promise<void> { return this.link.nats.close(); }

  /** Says any word, and resolves once it is stored. A repeat is dropped by its id. */
  send(word: Word, data: Data, envelope: Envelope = {}): Promise<void> { return this.link.send(word, data, envelope); }

  /** Sends a COMMAND or QUERY and waits for its outcome, through any hand-offs, and for the verdict on a DONE. */
  async ask(kind: Kind, data: Data, options: AskOptions = {}): Promise<Outcome> {
    const { id = randomUUID(), channel = this.channel, correlationId = id, traceparent, onProgress } = options;
    await this.send(kind, data, { id, channel, correlationId, traceparent });
    return follow(this.link, { channel, correlation_id: correlationId, message_id: id }, onProgress);
  }

  /** Returns how far an agent has kept its word, overall or in one capability. */
  trust(agent: string, capability?: string): Promise<Trust> { return this.call("trust", { agent, capability }); }

  /** Returns the agents that take work for a role or a capability, best first. */
  async available(pool: { role: string } | { capability: string }): Promise<Trust[]> {
    return (await this.call<{ agents: Trust[] }>("available", pool)).agents;
  }

  /** Stores a body under a name that is written once. */
  putArtefact(name: string, body: Uint8Array | string): Promise<Artefact> { return this.link.putArtefact(name, body); }

  getArtefact(name: string): Promise<Uint8Array> { return this.link.artefact("GET", name); }

  /**
   * Does each task until the agent is closed, and says the word that fits what handle returns or throws. Rejects if the agent is revoked.
   * A generator is run: what it yields is progress, and the result is what it returns, or else the last thing that it yielded.
   * Any number of workers may serve the same name or pool, and each task goes to one.
   */
  async serve(handle: Handler, { concurrency = 1, leaseSeconds = 30, limitSeconds = Infinity, ...pools }: ServeOptions = {}): Promise<void> {
    if (!(concurrency >= 1 && leaseSeconds > 0 && limitSeconds > 0)) throw new RangeError("the lease, the limit and the concurrency must be above 0");
    await new Worker(this.link, handle, leaseSeconds, limitSeconds).run(pools, concurrency);
  }

  /**
   * Puts a function on the record, as this agent's work for the requester. Each call is a request with its arguments, then DONE or
   * RESPONSE with its result, or FAILURE with its error. If keepword is down, the call still goes through, with a warning.
   */
  recorded<Args extends unknown[], Value>(
    requester: Agent, work: (...args: Args) => Value, { kind = "COMMAND", name = work.name }: { kind?: Kind; name?: string } = {},
  ): (...args: Args) => Promise<Awaited<Value>> {
    if (types.isGeneratorFunction(work)) {
      throw new TypeError("recorded needs a function that has done its work when it returns, and a generator has not");
    }
    const [asker, doer, channel] = [requester.link, this.link, this.channel];
    return async function (this: unknown, ...args: Args): Promise<Awaited<Value>> {
      const id = randomUUID();
      const about = { channel, correlationId: id };
      const request = { target: doer.name, capability: name || undefined, content: `${name}(${args.map(show).join(", ")})`.slice(0, maxContent) };
      if (!(await asker.record(kind, request, { ...about, id }))) return await work.apply(this, args);
      const failed = (error: unknown) =>
        doer.record(error instanceof Decline ? "DECLINE" : "FAILURE", { content: describe(error) }, { ...about, inReplyTo: id });
      try {
        const value = await work.apply(this, args);
        const error = errorIn(value);
        if (error) await failed(error);
        else if (parts(value).some(isUnrun)) await asker.record("CANCEL", { content: "it returned work that had not been run, so whether that was done is not known" }, about);
        else await doer.record(success(kind), { content: showResult(value) }, { ...about, inReplyTo: id });
        return value;
      } catch (error) {
        await failed(error);
        throw error;
      }
    };
  }

  /** Makes any of keepword's calls, such as "inbox". */
  call<Answer>(call: string, request: CallRequest = {}): Promise<Answer> { return this.link.call(call, request); }
}

type CallRequest = { wait?: number; [key: string]: unknown };

/** An agent's connections to keepword. */
class Link {
  /** Is aborted once the connection is closed for good. The reason is a Refused if that was not the agent's choice. */
  readonly closed: AbortSignal;
  /** What ends each try that is waiting for an answer. */
  private readonly tries = new Set<(error: Error) => void>();

  private constructor(
    readonly name: string, readonly channel: string, readonly nats: NatsConnection, private readonly options: ConnectOptions,
  ) {
    const closing = new AbortController();
    this.closed = closing.signal;
    void nats.closed().then((cause) => closing.abort(cause
      ? new Refused(`${name} is no longer let in, as when its token is revoked: ${cause.message}`, { cause })
      : new Stopped("the agent is closed")));
    void this.endTriesOnReconnect();
  }

  static async open(name: string, { url = defaultUrl, channel = "main", ...options }: ConnectOptions): Promise<Link> {
    const credential = options.password ? { user: name, pass: options.password } : {};
    const nats = await connect({ servers: url, name, ...credential, inboxPrefix: `_INBOX.${token(name)}`, maxReconnectAttempts: -1, reconnectTimeWait: 250 });
    const httpUrl = options.httpUrl || process.env.KEEPWORD_URL || (url === defaultUrl ? "http://127.0.0.1:7420" : "");
    return new Link(name, channel, nats, { ...options, httpUrl });
  }

  async send(word: Word, data: Data, envelope: Envelope): Promise<void> {
    if (data.min_trust && (await this.call<{ rules: number }>("available", {})).rules < 2) {
      throw new Refused("min_trust needs rules 2, and would be ignored here: run `keepword upgrade`");
    }
    const [subject, body] = this.encode(word, data, envelope);
    await this.retry(() => this.nats.jetstream().publish(subject, body));
  }

  /** Tries to send once, and reports whether the message was stored. */
  async record(word: Word, data: Data, envelope: Envelope): Promise<boolean> {
    try {
      await this.nats.jetstream().publish(...this.encode(word, data, envelope), { timeout: 2000 });
      return true;
    } catch (error) {
      console.warn(`keepword did not record a ${word}: ${error}`);
      return false;
    }
  }

  /** onRepeat is added to the request for every try after the first. */
  call<Answer>(call: string, request: CallRequest, onRepeat: CallRequest = {}): Promise<Answer> {
    let tries = 0;
    return this.retry(() => this.callOnce(call, tries++ ? { ...request, ...onRepeat } : request));
  }

  /** Is call with no second try. */
  tryCall<Answer>(call: string, request: CallRequest): Promise<Answer> { return this.once(() => this.callOnce(call, request)); }

  async callOnce<Answer>(call: string, request: CallRequest): Promise<Answer> {
    const timeout = ((request.wait ?? 0) + answerSeconds) * 1000;
    const reply = await this.nats.request(`keepword.${call}.${token(this.name)}`, JSON.stringify(request), { timeout });
    const answer = reply.json<Answer & { error?: { status: number; detail: string } }>();
    if (answer.error) throw statusError(answer.error.status, answer.error.detail);
    return answer;
  }

  async putArtefact(name: string, body: Uint8Array | string, signal?: AbortSignal): Promise<Artefact> {
    const copy = Buffer.from(body);
    await this.artefact("PUT", name, copy, signal);
    return { name, sha256: sha256(copy) };
  }

  async artefact(method: "GET" | "PUT", name: string, body?: Buffer<ArrayBuffer>, signal?: AbortSignal): Promise<Uint8Array> {
    const { httpUrl = "", password } = this.options;
    if (!/^https?:/.test(httpUrl)) throw new Refused("artefacts go over HTTP: set the option httpUrl or KEEPWORD_URL to a URL such as http://127.0.0.1:7420");
    const url = new URL(`${httpUrl.replace(/\/+$/, "")}/v1/artefacts/${token(name)}`);
    const headers = { "Content-Type": "application/octet-stream", ...(password && { Authorization: `Bearer ${password}` }) };
    return this.retry(async () => {
      const response = await fetch(url, { method, headers, signal, body });
      if (response.ok) return new Uint8Array(await response.arrayBuffer());
      const problem = (await response.json().catch(() => ({}))) as { detail?: string };
      throw statusError(response.status, problem.detail ?? response.statusText);
    });
  }

  encode(word: Word, data: Data, { id = randomUUID(), channel = this.channel, ...envelope }: Envelope): [subject: string, body: Buffer] {
    const attributes = {
      correlationid: envelope.correlationId, inreplyto: envelope.inReplyTo, traceparent: envelope.traceparent, agentversion: this.options.version || undefined,
    };
    // Strict validation is off, since it would want the name to be a URI.
    const event = new CloudEvent({ id, source: this.name, subject: channel, type: `io.keepword.message.${word.toLowerCase()}`, ...attributes, data }, false);
    const body = Buffer.from(JSON.stringify(event, toJson));
    if (body.length > maxBytes) throw new Refused("a message is at most 256 KiB");
    return [word === "REFUSAL" ? `keepword.refusal.${token(this.name)}` : `keepword.msg.${token(channel)}.${token(this.name)}`, body];
  }

  private async retry<T>(attempt: () => Promise<T>): Promise<T> {
    for (;; await sleep(500)) {
      try {
        return await this.once(attempt);
      } catch (error) {
        if (error instanceof NatsError && error.code === ErrorCode.PermissionsViolation) throw new Refused(error.message, { cause: error });
        if (error instanceof Refused || error instanceof Stopped) throw error;
        if (!this.nats.isClosed()) continue;
        await this.nats.closed();
        throw this.closed.reason instanceof Refused ? this.closed.reason : error;
      }
    }
  }

  private once<T>(attempt: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const answer = attempt();
      this.tries.add(reject);
      answer.finally(() => this.tries.delete(reject)).then(resolve, reject);
    });
  }

  /** An answer is lost with the connection, and to wait out its time could cost a claim. */
  private async endTriesOnReconnect(): Promise<void> {
    for await (const { type } of this.nats.status()) {
      if (type === Events.Reconnect) for (const end of this.tries) end(new Error("the connection was lost"));
    }
  }
}

/** Names a request in the call "outcome". */
type About = { channel: string; correlation_id: string; message_id?: string };

interface Resolution extends Omit<Outcome, "kept" | "judgement" | "reply"> {
  judgement?: Outcome["judgement"] | "open" | "pending";
  reply?: Received & { data?: { artefacts?: unknown } };
  progress?: (Received & { seq: number })[];
}

/** Waits until a request is judged, or the signal is aborted. */
async function follow(link: Link, about: About, onProgress: AskOptions["onProgress"], signal?: AbortSignal): Promise<Outcome> {
  for (let after = 0; ;) {
    const request = { ...about, wait: signal ? watchSeconds : pollSeconds, progress: onProgress !== undefined, after };
    const { judgement, progress = [], ...rest } = await link.call<Resolution>("outcome", request);
    signal?.throwIfAborted();
    for (const status of progress) {
      after = status.seq;
      await onProgress?.(status);
    }
    if (!judgement) throw new Refused("this keepword is older than its client, and cannot say whether a request was kept");
    if (judgement === "open" || judgement === "pending") continue;
    // keepword reads only a DONE's artefacts, and hands on a RESPONSE's as they were sent.
    const cited = rest.reply?.data?.artefacts;
    if (rest.reply && Array.isArray(cited)) rest.reply.artefacts ??= cited.map((artefact) => (typeof artefact === "string" ? { name: artefact } : artefact));
    return { kept: judgement === "kept", judgement, ...rest };
  }
}

type Offered = { tasks: Task[]; held?: boolean };

/** One call of serve. */
class Worker {
  readonly id = randomUUID();
  /** The tasks in hand, by commitment. */
  private readonly jobs = new Map<number, { job: Job; done: Promise<unknown> }>();
  /** keepword is of a release that does not claim a task as it offers it. */
  private onlyOffers = false;
  /** A worker with one task at a time asks for the next as it replies. These are its pools. */
  private chained?: Pools;
  /** What a reply was answered with. */
  private ahead?: Offered;
  /** That answer was lost, so it may hold a task that it does not know of. */
  private unsure = false;

  constructor(readonly link: Link, readonly handle: Handler, readonly leaseSeconds: number, readonly limitSeconds: number) {}

  async run(pools: Pools, concurrency: number): Promise<void> {
    if (concurrency <= 1) this.chained = pools;
    try {
      for (;;) {
        const task = await this.next(pools);
        const job = new Job(this, task);
        this.jobs.set(task.commitment.id, { job, done: job.do().finally(() => this.jobs.delete(task.commitment.id)) });
        if (this.jobs.size >= concurrency) await Promise.race([...this.jobs.values()].map(({ done }) => done));
      }
    } catch (error) {
      for (const { job } of this.jobs.values()) job.stop(new Stopped("serving has stopped", { cause: error }));
      if (!(this.link.closed.reason instanceof Stopped)) throw error;
      await Promise.all([...this.jobs.values()].map(({ done }) => done));
    }
  }

  async claim({ id }: Commitment): Promise<boolean> {
    return (await this.link.call<{ held: boolean }>("claim", { commitment: id, worker: this.id, lease: this.leaseSeconds })).held;
  }

  /** Tries once to store a reply and take the next task. Reports whether the reply is settled: stored, or no longer this worker's to give. */
  async replyAndAsk({ id }: Commitment, word: Word, data: Data, envelope: Envelope): Promise<boolean> {
    if (!this.chained || this.onlyOffers || word === "HANDOFF") return false;
    try {
      const [, body] = this.link.encode(word, data, envelope);
      if (body.length > maxChainedBytes) return false;
      const reply = { commitment: id, event: JSON.parse(body.toString()) };
      this.ahead = await this.link.tryCall("tasks", { ...this.chained, worker: this.id, lease: this.leaseSeconds, reply });
    } catch {
      this.unsure = true;
    }
    return !this.unsure;
  }

  private async next(pools: Pools): Promise<Task> {
    for (;;) {
      // After an outage it is offered its own task, which it only claims again.
      const running = new Set(this.jobs.keys());
      const { tasks, held } = await this.askForTasks({ ...pools, limit: 8, wait: pollSeconds });
      for (const task of tasks) {
        if ((held || (await this.claim(task.commitment))) && !running.has(task.commitment.id)) return task;
      }
    }
  }

  private async askForTasks(request: CallRequest): Promise<Offered> {
    const { ahead, unsure: resume } = this;
    [this.ahead, this.unsure] = [undefined, false];
    if (ahead?.tasks.length) return ahead;
    if (!this.onlyOffers) {
      try {
        return await this.link.call("tasks", { ...request, worker: this.id, lease: this.leaseSeconds, resume }, { resume: true });
      } catch (error) {
        if (!(error instanceof Refused) || error instanceof Denied) throw error;
        this.onlyOffers = true;
      }
    }
    return this.link.call("tasks", request);
  }
}

type Reply = [Word, Data];

/** A task in hand. Everything that is said about it passes through here, and only while it is still owed. */
class Job {
  private readonly link: Link;
  private readonly about: About;
  private readonly stopping = new AbortController();
  private readonly signal = this.stopping.signal;
  private readonly clock = new Stopwatch();
  private readonly beatSeconds: number;
  private readonly newsSeconds: number;

  private readonly started = now();
  private lastBeat = this.started;
  private lastNews = this.started;
  private lastTurn: Promise<unknown> = Promise.resolve();
  private readonly artefacts: Artefact[] = [];
  private readonly uploads: Upload[] = [];
  /** Those not yet seen to end. */
  private readonly children = new Map<About, Kind>();
  /** How often each request has been made, by its digest. */
  private readonly asked = new Map<string, number>();

  constructor(private readonly worker: Worker, private readonly task: Task) {
    const { channel, correlation_id, opened, stalls, timeout = "" } = task.commitment;
    this.link = worker.link;
    this.about = { channel, correlation_id };
    // A timeout that is not just seconds, such as "1m30s", is too long to matter here.
    const timeoutSeconds = /^[\d.]+s$/.test(timeout) ? parseFloat(timeout) : Infinity;
    const stallSeconds = opened && stalls ? (Date.parse(stalls) - Date.parse(opened)) / 1000 : Infinity;
    this.beatSeconds = Math.min(worker.leaseSeconds, timeoutSeconds, stallSeconds, 30) / 3;
    this.newsSeconds = Math.min(10 * timeoutSeconds, stallSeconds, 180) / 3; // Well before a STATUS with no news is a finding.
  }

  async do(): Promise<void> {
    void this.watch();
    const reply = await this.attemptWithinLimit();
    if (!this.stop(new Stopped("the handler's time is over"))) return;
    try {
      await this.inTurn(() => this.conclude(reply));
    } catch (error) {
      if (error instanceof Stopped) await this.withdrawIfEnded();
      else if (!this.link.closed.aborted) console.error(`keepword did not store a reply, so its task will be offered again: ${error}`);
    }
  }

  /** Tells the handler to stop, and reports whether this call was the first to. */
  stop(reason: unknown): boolean {
    const first = !this.signal.aborted;
    this.stopping.abort(reason);
    return first;
  }

  private work(): Work {
    return {
      signal: this.signal,
      progress: (content) => unawaitedIsSafe(this.status({ content: clip(content) })),
      tool: (call) => unawaitedIsSafe(this.status({ tool: { ...call, arguments: clip(call.arguments), result: clip(call.result) } })),
      subtask: (data, options) => unawaitedIsSafe(this.child("COMMAND", data, options)),
      ask: (content, data) => unawaitedIsSafe(this.child("QUERY", { target: this.task.commitment.requester, ...data, content })),
      attach: (name, body) => {
        const upload = Upload.of(this.attach(name, body));
        this.uploads.push(upload);
        return upload;
      },
    };
  }

  private status(data: Data): Promise<void> {
    return this.speak(async () => {
      await this.send("STATUS", data);
      this.lastNews = now();
    });
  }

  private async attach(name: string, body: Uint8Array | string): Promise<void> {
    this.artefacts.push(await this.link.putArtefact(name, body, this.signal));
  }

  private async child(kind: Kind, data: Data, options: AskOptions = {}): Promise<Outcome> {
    // The id follows from what is asked, so a handler that runs again after a crash finds its children and repeats none.
    const digest = sha256(asText([kind, data, options.correlationId])).slice(0, 8);
    const nth = (this.asked.get(digest) ?? 0) + 1;
    this.asked.set(digest, nth);
    const { id = `${this.task.commitment.id}-${digest}-${nth}`, correlationId = id, traceparent = this.task.request.traceparent } = options;
    const { channel, correlation_id: parent } = this.about;
    const child = { channel, correlation_id: correlationId, message_id: id };
    await this.speak(async () => {
      await this.link.send(kind, { ...data, parent }, { id, channel, correlationId, traceparent });
      this.children.set(child, kind);
    });
    const outcome = await this.clock.pausedFor(follow(this.link, child, options.onProgress, this.signal));
    this.children.delete(child);
    return outcome;
  }

  private async attemptWithinLimit(): Promise<Reply> {
    const { limitSeconds } = this.worker;
    const attempt = this.attempt();
    if (limitSeconds === Infinity) return attempt;
    const finished = new AbortController();
    const overrun = async (): Promise<Reply> => {
      while (this.clock.seconds() < limitSeconds) {
        await sleep(clamp(limitSeconds - this.clock.seconds(), 0.01, 60) * 1000, null, { signal: finished.signal });
      }
      return ["FAILURE", { content: `the handler ran past its limit of ${limitSeconds}s` }];
    };
    return Promise.race([attempt, overrun()]).finally(() => finished.abort());
  }

  private async attempt(): Promise<Reply> {
    try {
      const work = this.work();
      let value = await this.worker.handle(this.task, work);
      while (isGenerator(value)) value = await drain(value, work);
      await this.lastTurn; // What the handler said without awaiting it comes first.
      for (const upload of this.uploads) await upload.settle();
      return await this.success(value instanceof Result ? value : new Result(value));
    } catch (error) {
      if (error instanceof HandOff) return ["HANDOFF", { target: error.target, content: describe(error) }];
      return [error instanceof Decline ? "DECLINE" : "FAILURE", { content: describe(error) }];
    }
  }

  /** Returns the reply for a result, after storing content that is too large for it. */
  private async success({ content: returned, evidence }: Result): Promise<Reply> {
    const error = errorIn(returned);
    if (error) throw error;
    let content = plain(hasBody(returned) ? await returned.arrayBuffer() : returned);
    const text = asText(content);
    if (Buffer.byteLength(JSON.stringify(content) ?? "") > maxBytes - (4 << 10)) { // The rest is room for the envelope.
      const name = `results/${sha256(text)}`;
      await this.attach(name, text);
      content = excerpt(text, name, this.task.request.expect?.contains ?? "", typeof content !== "string");
    }
    const artefacts = [...(evidence.artefacts ?? []), ...this.artefacts];
    return [success(this.task.commitment.kind), { content, artefacts: artefacts.length ? artefacts : undefined, token: evidence.token }];
  }

  private async conclude([word, data]: Reply): Promise<void> {
    const id = `reply/${this.task.commitment.id}/${this.worker.id}`;
    if (!this.children.size && (await this.worker.replyAndAsk(this.task.commitment, word, data, this.envelope(id)))) return;
    await this.confirm();
    // A DONE over a live subtask is for keepword to judge. Cancelling that would hide it.
    await this.withdraw(word === "DONE" ? ["QUERY"] : ["COMMAND", "QUERY"]);
    await this.send(word, data, id).catch((error) => this.send("FAILURE", { content: `the ${word} could not be sent: ${error}` }, id));
  }

  /** Renews the claim, and between renewals waits for the request to end. */
  private async watch(): Promise<void> {
    await sleep(Math.min(quickSeconds, this.beatSeconds) * 1000);
    try {
      while (!this.signal.aborted) {
        const wait = clamp(this.lastBeat + this.beatSeconds - now(), 0.01, watchSeconds);
        // A wait that fails or is never answered must not hold up a renewal.
        const looking = this.link.callOnce<Resolution>("outcome", { ...this.about, wait }).catch(async (error) => {
          if (error instanceof Denied) throw error;
          await (this.link.nats.isClosed() ? this.link.nats.closed() : sleep(wait * 1000));
          return undefined;
        });
        const seen = await within(wait + this.beatSeconds, looking);
        this.link.closed.throwIfAborted();
        if (seen) this.checkOwed(seen);
        await this.inTurn(async () => {
          if (!this.signal.aborted) await this.renew();
        });
      }
    } catch (error) {
      if (this.stop(error)) await this.withdrawIfEnded();
    }
  }

  /** Runs say once all that came before it has finished, so that no STATUS lands after the reply. */
  private inTurn(say: () => Promise<void>): Promise<void> {
    const turn = this.lastTurn.then(say);
    this.lastTurn = turn.catch(() => {}); // The error is the caller's.
    return turn;
  }

  /** Lets the handler speak, if the task is still this worker's. */
  private speak(say: () => Promise<void>): Promise<void> {
    return this.inTurn(async () => {
      this.signal.throwIfAborted();
      await this.confirm().catch((error) => {
        if (this.stop(error)) void this.withdrawIfEnded();
        throw error;
      });
      await say();
    });
  }

  /** Throws Stopped unless the task is still owed, and by this worker. */
  private async confirm(): Promise<void> {
    this.checkOwed(await this.link.call("outcome", this.about));
    await this.renew();
  }

  private checkOwed({ commitment }: Resolution): void {
    if (commitment.id !== this.task.commitment.id) throw new Stopped("the task has passed to another");
    if (!isLive(commitment)) throw new Stopped(`the task is ${commitment.state}`);
  }

  /** Renews the claim if that is due, and throws Stopped if it is lost. */
  private async renew(): Promise<void> {
    const time = now();
    if (time < this.lastBeat + this.beatSeconds) return;
    if (!(await this.worker.claim(this.task.commitment))) throw new Stopped("the claim on the task was lost");
    this.lastBeat = time;
    // A renewal is no news. There is news only if a hang would show anyway: at the limit, or on the child that is awaited.
    if (time > this.lastNews + this.newsSeconds && (this.worker.limitSeconds < Infinity || this.clock.paused)) {
      await this.send("STATUS", { running_seconds: Number((time - this.started).toFixed(3)) });
      this.lastNews = time;
    }
  }

  /** Cancels the children of a task that has ended. Those of one that another worker took over are left to it. */
  private withdrawIfEnded(): Promise<void> {
    return this.inTurn(async () => {
      try {
        // A claim is refused a little before an expiry is recorded.
        if (this.children.size) this.checkOwed(await this.link.call("outcome", { ...this.about, wait: 2 * watchSeconds }));
      } catch (error) {
        if (error instanceof Stopped) await this.withdraw(["COMMAND", "QUERY"]);
      }
    });
  }

  private async withdraw(kinds: Kind[]): Promise<void> {
    for (const [child, kind] of this.children) {
      try {
        if (!kinds.includes(kind) || !isLive((await this.link.call<Resolution>("outcome", child)).commitment)) continue;
        const envelope = { channel: child.channel, correlationId: child.correlation_id, traceparent: this.task.request.traceparent };
        await this.link.send("CANCEL", { content: "the task that it was for has ended" }, envelope);
      } catch {
        // It opened nothing, or the agent can no longer speak.
      }
    }
  }

  private send(word: Word, data: Data, id?: string): Promise<void> { return this.link.send(word, data, this.envelope(id)); }

  private envelope(id?: string): Envelope {
    const { id: inReplyTo, traceparent } = this.task.request;
    return { id, channel: this.about.channel, correlationId: this.about.correlation_id, inReplyTo, traceparent };
  }
}

/** What attach gives a handler. It knows whether the handler has taken its failure on, by await or catch. */
class Upload extends Promise<undefined> {
  private handled = false;
  private failure: Promise<unknown> = Promise.resolve();

  static get [Symbol.species](): PromiseConstructor { return Promise; }

  static of(storing: Promise<void>): Upload {
    const upload = new Upload((resolve, reject) => storing.then(() => resolve(undefined), reject));
    upload.failure = Promise.prototype.then.call(upload, undefined, (error) => error);
    return upload;
  }

  // biome-ignore lint/suspicious/noThenProperty: It is a promise.
  then<A = undefined, B = never>(done?: ((value: undefined) => A | PromiseLike<A>) | null, failed?: ((error: unknown) => B | PromiseLike<B>) | null): Promise<A | B> {
    if (failed) this.handled = true;
    return super.then(done, failed);
  }

  /** Waits for the end, and throws a failure that the handler has not taken on. */
  async settle(): Promise<void> {
    const error = await this.failure;
    if (error && !this.handled) throw error;
  }
}

/** Measures a handler's own time. */
class Stopwatch {
  private pauses = 0;
  private total = 0;
  private since = now();

  get paused(): boolean { return this.pauses > 0; }

  seconds(): number { return this.advance(0); }

  pausedFor<T>(wait: Promise<T>): Promise<T> {
    this.advance(1);
    return wait.finally(() => this.advance(-1));
  }

  private advance(pauses: number): number {
    const time = now();
    if (!this.paused) this.total += time - this.since;
    this.since = time;
    this.pauses += pauses;
    return this.total;
  }
}

/** Runs a generator, and returns its result. */
async function drain(steps: Generator | AsyncGenerator, work: Work): Promise<unknown> {
  try {
    for (let last: unknown; ;) {
      const { done, value } = await steps.next();
      if (done) return value ?? last;
      last = await value;
      if (!(last instanceof Result)) await work.progress(last);
    }
  } finally {
    await steps.return(undefined);
  }
}

const now = () => performance.now() / 1000;
const clamp = (n: number, least: number, most: number) => Math.min(Math.max(n, least), most);
const sha256 = (body: Uint8Array | string) => createHash("sha256").update(body).digest("hex");
const success = (kind: Kind): Word => (kind === "COMMAND" ? "DONE" : "RESPONSE");
const isLive = ({ state }: Commitment) => state === "OPEN" || state === "ACKNOWLEDGED";
const describe = (error: unknown) => (error instanceof Decline || error instanceof HandOff ? error.message : String(error)).slice(0, maxContent);

function statusError(status: number, detail: string): Error {
  if (status === 401 || status === 403) return new Denied(detail);
  return status < 500 && status !== 429 ? new Refused(detail) : new Error(detail);
}

/** Spells a name as one token of a subject or a path. */
const token = (name: string) =>
  encodeURIComponent(name).replace(/[.!~*'()]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`);

/** Resolves as promise does, or with nothing after so many seconds. */
async function within<T>(seconds: number, promise: Promise<T>): Promise<T | undefined> {
  const settled = new AbortController();
  return Promise.race([promise, sleep(seconds * 1000, undefined, { signal: settled.signal })]).finally(() => settled.abort());
}

/** Keeps a cancel from ending the process when a handler has not awaited a promise. */
function unawaitedIsSafe<T>(promise: Promise<T>): Promise<T> {
  promise.catch((error) => {
    if (!(error instanceof Stopped)) console.warn(`keepword: ${error}`);
  });
  return promise;
}

function hasMethod(value: unknown, key: PropertyKey): boolean {
  return typeof (value as Record<PropertyKey, unknown> | null | undefined)?.[key] === "function";
}

const isGenerator = (value: unknown): value is Generator | AsyncGenerator => types.isGeneratorObject(value);

/** Reports whether a value is work that has yet to be done. JSON would show it as {}, or not at all. */
function isUnrun(value: unknown): boolean {
  const isIterator = hasMethod(value, "next") && hasMethod(value, Symbol.iterator);
  return typeof value === "function" || isIterator || hasMethod(value, Symbol.asyncIterator) || hasMethod(value, "then");
}

const isError = (value: unknown): value is Error => value instanceof Error || types.isNativeError(value);
const isResponse = (value: unknown): value is Response => hasBody(value) && "ok" in value;
const hasBody = (value: unknown): value is Blob | Response => hasMethod(value, "arrayBuffer");
const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && [null, Object.prototype].includes(Object.getPrototypeOf(value));

/** Returns a value, and all that it holds in collections and plain objects, apart from their methods. */
function parts(value: unknown): unknown[] {
  const found = new Set([value]);
  for (const part of found) {
    if (Array.isArray(part) || part instanceof Set || part instanceof Map) for (const member of part.values()) found.add(member);
    else if (isRecord(part)) for (const member of Object.values(part)) if (typeof member !== "function") found.add(member);
  }
  return [...found];
}

/** Returns the error that a result is or holds. A response that is not ok is one. */
function errorIn(result: unknown): Error | undefined {
  if (isError(result)) return result;
  for (const part of parts(result)) {
    if (isError(part)) return new Error(`the result holds ${part}`);
    if (isResponse(part) && !part.ok) return new Error(`the result holds a response with the status ${part.status}`);
  }
  return undefined;
}

/** A replacer for JSON.stringify. It gives a form to what JSON would lose, and refuses what has none. */
function toJson(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key]; // As it was before its toJSON.
  if (original instanceof Uint8Array || original instanceof ArrayBuffer) return fromBytes(Buffer.from(new Uint8Array(original)));
  if (typeof value === "function" && key !== "" && !Array.isArray(this)) return undefined; // An object of data may have methods.
  if (isUnrun(value) || hasBody(value)) {
    throw new Refused("a promise, generator, stream or function is work that has not been run, so it cannot be sent as content");
  }
  if (isError(value) || ["bigint", "symbol"].includes(typeof value) || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (value instanceof Map && [...value.keys()].every((name) => typeof name === "string")) return Object.fromEntries(value);
  if (typeof value !== "object" || value === null || Array.isArray(value) || isRecord(value)) return value;
  if (types.isBoxedPrimitive(value) || Object.keys(value).length) return value;
  if (hasMethod(value, Symbol.iterator)) return [...(value as Iterable<unknown>)];
  return value.toString === Object.prototype.toString ? inspect(value, { getters: true, showHidden: true }) : String(value);
}

function fromBytes(body: Buffer): unknown {
  return isUtf8(body) ? body.toString() : { base64: body.toString("base64"), text: body.toString() };
}

/** Returns content as it is sent. */
function plain(content: unknown): unknown {
  const json = JSON.stringify(content, toJson);
  return json === undefined ? undefined : JSON.parse(json);
}

/** Returns content as keepword reads it. */
function asText(content: unknown): string {
  const sent = plain(content);
  return sent === undefined || typeof sent === "string" ? (sent ?? "") : sortedJson(sent);
}

function sortedJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(sortedJson).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${sortedJson(member)}`).join(",")}}`;
}

function clip(content: unknown): unknown {
  const text = asText(content);
  return text.length <= maxContent ? content : text.slice(0, maxContent);
}

/** Returns the start of any value's text, and never throws. */
function show(value: unknown): string {
  try {
    return (JSON.stringify(value) ?? "").slice(0, maxContent);
  } catch {
    return inspect(value).slice(0, maxContent);
  }
}

/** Is show for a recorded function's result. A response's body is left for its caller to read. */
function showResult(value: unknown): string {
  if (isResponse(value)) return `a response with the status ${value.status}`;
  try {
    return asText(value).slice(0, maxContent);
  } catch {
    return show(value);
  }
}

/** Stands in for a text that was stored as an artefact. It contains what is expected if, and only if, the text does. */
function excerpt(text: string, artefact: string, expected: string, isJson: boolean): string {
  const start = Math.max(text.indexOf(expected), 0);
  const part = text.slice(start, start + Math.max(expected.length, 2000));
  // keepword reads this note, to give a check the whole.
  const noted = `The whole result is the artefact ${artefact}${isJson ? ", in JSON" : ""}. Part of it:\n${part}`;
  return noted.includes(expected) === text.includes(expected) ? noted : part;
}

async function scene(url?: string): Promise<void> {
  const team = await Promise.all(["planner", "foreman", "welder no. 1"].map((name) => Agent.connect(name, { url, channel: "shop" })));
  const [planner, foreman, welder] = team;
  const serving = [
    foreman.serve(() => { throw new HandOff("role:repairs", "not my trade"); }),
    welder.serve(({ commitment, request }) => {
      if (request.content?.includes("gold")) throw new Decline("I only weld steel");
      return commitment.kind === "QUERY" ? "two metres" : "welded";
    }, { roles: ["repairs"] }),
  ];
  for (const [kind, data] of [
    ["COMMAND", { target: "foreman", content: "Repair the gate", timeout: "5m", expect: { contains: "welded" } }],
    ["QUERY", { target: welder.name, content: "How wide is the gate?" }],
    ["COMMAND", { target: welder.name, content: "Repair the gold ring" }],
  ] as const) {
    const { commitment, reply } = await planner.ask(kind, data);
    console.log(`${commitment.state}: ${reply?.sender} said ${reply?.word}: ${reply?.content}`);
  }
  await Promise.all([...team.map((agent) => agent.close()), ...serving]);
}

if (import.meta.url === pathToFileURL(process.argv[1] ?? "").href) await scene(process.argv[2]);

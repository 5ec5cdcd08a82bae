// A keepword client in one file, on the packages nats and cloudevents. It
// publishes straight to JetStream. Run by itself, it plays a short scene:
//
//     npm install && npm start -- [nats://127.0.0.1:4222]

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { CloudEvent } from "cloudevents";
import { connect, type NatsConnection } from "nats";

export type Kind = "COMMAND" | "QUERY";
export type Word = Kind | "RESPONSE" | "DONE" | "FAILURE" | "DECLINE" | "HANDOFF" | "STATUS" | "CANCEL" | "REVIEW" | "REFUSAL" | "EVENT";

/** A message's content, and its word's own fields such as target and timeout. */
export type Data = { content?: unknown; [field: string]: unknown };
export type Envelope = { id?: string; channel?: string; correlationId?: string };
export type Pools = { roles?: string[]; capabilities?: string[] };

export interface Commitment {
  id: number;
  channel: string;
  correlation_id: string;
  kind: Kind;
  requester: string;
  obligor: string;
  state: string;
  timeout?: string;
}
export interface Received { word: Word; sender: string; content?: string }
export interface Task { commitment: Commitment; request: Received; handoff?: Received }
export interface Outcome { commitment: Commitment; reply?: Received; findings: { kind: string; text: string }[] }

/** Throw it in a handler to say DECLINE. Its message is the reason. */
export class Decline extends Error {}

/** Throw it in a handler to pass the task to an agent, or a pool such as role:welder. */
export class HandOff extends Error {
  constructor(readonly target: string, note = "") { super(note); }
}

/** A request that trying again cannot mend. */
export class Refused extends Error {}

const pollSeconds = 20;
const leaseSeconds = 30;
const maxBytes = 256 << 10;

/** Spells a name as one token of a subject. */
const token = (name: string) =>
  encodeURIComponent(name).replace(/[.!~*'()]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`);

/** Speaks in one name. Each method tries again while keepword is down, until the agent is closed. */
export class Agent {
  private constructor(readonly name: string, readonly channel: string, private readonly nats: NatsConnection) {}

  /** The password is the token from `keepword agent add`. */
  static async connect(name: string, { url = "nats://127.0.0.1:4222", channel = "main", password = "" } = {}): Promise<Agent> {
    const credential = password ? { user: name, pass: password } : {};
    return new Agent(name, channel, await connect({ servers: url, name, ...credential, inboxPrefix: `_INBOX.${token(name)}`, maxReconnectAttempts: -1 }));
  }

  close(): Promise<void> { return this.nats.close(); }

  /** Says any word, and resolves once it is stored. A repeat is dropped by its id. */
  async send(word: Word, data: Data, { id = randomUUID(), channel = this.channel, correlationId }: Envelope = {}): Promise<void> {
    // Strict validation is off, since it would want the name to be a URI.
    const event = new CloudEvent({
      id, source: this.name, subject: channel, type: `io.keepword.message.${word.toLowerCase()}`, correlationid: correlationId, data,
    }, false);
    const body = Buffer.from(event.toString());
    if (body.length > maxBytes) throw new Refused("a message is at most 256 KiB");
    const subject = word === "REFUSAL" ? `keepword.refusal.${token(this.name)}` : `keepword.msg.${token(channel)}.${token(this.name)}`;
    await this.retry(() => this.nats.jetstream().publish(subject, body));
  }

  /** Sends a COMMAND or QUERY and waits for its outcome, through any hand-offs. */
  async ask(kind: Kind, data: Data, { id = randomUUID(), channel = this.channel, correlationId = id }: Envelope = {}): Promise<Outcome> {
    await this.send(kind, data, { id, channel, correlationId });
    for (;;) {
      const outcome = await this.call<Outcome>("outcome", { channel, correlation_id: correlationId, message_id: id, wait: pollSeconds });
      if (!["OPEN", "ACKNOWLEDGED"].includes(outcome.commitment.state)) return outcome;
    }
  }

  /**
   * Does each task until the agent is closed, and says the word that fits what handle returns or throws.
   * Any number of workers may serve the same name or pool, and each task goes to one.
   */
  async serve(handle: (task: Task) => unknown, pools: Pools = {}): Promise<void> {
    const worker = randomUUID();
    try {
      for (;;) {
        const { tasks } = await this.call<{ tasks: Task[] }>("tasks", { ...pools, limit: 8, wait: pollSeconds });
        for (const task of tasks) {
          if (await this.claim(task, worker)) await this.work(task, worker, handle);
        }
      }
    } catch (error) {
      if (!this.nats.isClosed()) throw error;
    }
  }

  private async claim(task: Task, worker: string): Promise<boolean> {
    return (await this.call<{ held: boolean }>("claim", { commitment: task.commitment.id, worker, lease: leaseSeconds })).held;
  }

  private async work(task: Task, worker: string, handle: (task: Task) => unknown): Promise<void> {
    const { id, channel, correlation_id: correlationId, timeout = "" } = task.commitment;
    // A timeout that is not just seconds, such as "1m30s", is longer than a lease.
    const seconds = /^[\d.]+s$/.test(timeout) ? Math.min(parseFloat(timeout), leaseSeconds) : leaseSeconds;
    const finished = new AbortController();
    const heartbeat = (async () => {
      do await sleep((seconds * 1000) / 3, null, { signal: finished.signal });
      while (await this.claim(task, worker));
    })().catch(() => {}); // It was aborted, or the agent closed.
    const [word, data] = await attempt(handle, task);
    finished.abort();
    await heartbeat; // The last STATUS must be stored before the reply is.

    const envelope = { id: `reply/${id}/${worker}`, channel, correlationId };
    await this.send(word, data, envelope).catch((error) =>
      this.send("FAILURE", { content: `the ${word} could not be sent: ${error}` }, envelope));
  }

  /** Makes any of keepword's calls, such as "inbox". */
  call<Answer>(call: string, request: { wait?: number; [key: string]: unknown } = {}): Promise<Answer> {
    return this.retry(async () => {
      const timeout = ((request.wait ?? 0) + 15) * 1000;
      const reply = await this.nats.request(`keepword.${call}.${token(this.name)}`, JSON.stringify(request), { timeout });
      const answer = reply.json<Answer & { error?: { status: number; detail: string } }>();
      if (!answer.error) return answer;
      const { status, detail } = answer.error;
      throw status < 500 && status !== 429 ? new Refused(detail) : new Error(detail);
    });
  }

  private async retry<T>(attempt: () => Promise<T>): Promise<T> {
    for (;; await sleep(500)) {
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof Refused || this.nats.isClosed()) throw error;
      }
    }
  }
}

async function attempt(handle: (task: Task) => unknown, task: Task): Promise<[Word, Data]> {
  try {
    return [task.commitment.kind === "COMMAND" ? "DONE" : "RESPONSE", { content: await handle(task) }];
  } catch (error) {
    if (error instanceof HandOff) return ["HANDOFF", { target: error.target, content: error.message }];
    if (error instanceof Decline) return ["DECLINE", { content: error.message }];
    return ["FAILURE", { content: String(error) }];
  }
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

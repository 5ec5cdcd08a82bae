// The TypeScript agent of clients_test.go. main.go and agent.py do the same.

import { once } from "node:events";
import { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { Agent, type Handler, type Kind, Result } from "../../../examples/typescript/keepword.ts";

const { NAME = "", CHANNEL: channel = "", NATS_URL: url, KEEPWORD_TOKEN: password } = process.env;
const agent = await Agent.connect(NAME, { url, channel, password, version: "v7" });

function* steps() {
  yield "one";
  yield "two";
  return "three";
}

const handlers: Record<string, Handler> = {
  async: () => setImmediate("awaited"),
  "async failure": () => Promise.reject(new Error("out of gas")),
  upload(_, { attach }) {
    attach(`${channel}/a.txt`, "body");
    return "ok";
  },
  "lost upload"(_, { attach }) {
    attach("no://where", "body");
    return "ok";
  },
  async "second upload"(task, work) {
    try {
      await work.attach("no://where", "body");
    } catch {
      return handlers.upload(task, work);
    }
  },
  error: () => new Error("out of gas"),
  "held error": () => Promise.allSettled([1, Promise.reject(new Error("out of gas"))]),
  "bad response": () => new Response("boom", { status: 500 }),
  response: () => new Response("fetched"),
  function: () => [() => "never"],
  bytes: () => ({ a: Buffer.from("héllo"), b: new Uint8Array([255, 111, 107]) }),
  map: () => new Map([["a", new Set([1, 2])]]),
  object: () => new (class { toString() { return "1.50"; } })(),
  huge: () => `${"x".repeat(8 << 20)}needle`,
  "large JSON": () => ({ rows: `${"x".repeat(300_000)}needle` }),
  unrun: () => [steps()],
  stream: () => Readable.from(["never"]),
  steps,
  async *"async steps"(_, { progress }) {
    yield "one";
    void progress("two");
    yield new Result("three");
  },
  *"failing steps"() {
    yield "one";
    throw new Error("out of gas");
  },
  async wait(_, { progress, signal }) {
    await progress("waiting");
    if (!signal.aborted) await once(signal, "abort");
    await progress("too late").catch((error) => console.log(`stopped: ${error.message}`));
    return "too late";
  },
  hang: () => new Promise(() => {}),
  async deploy(_, { tool, attach }) {
    await tool({ name: "deploy", arguments: { to: "prod" }, result: "x".repeat(300_000) });
    await attach(`${channel}/report.txt`, "all well");
    return new Result("deployed", { token: "sesame" });
  },
  large: () => `${"é".repeat(200_000)}needle`,
  async delegate(_, { subtask }) {
    const part = { target: `helper of ${channel}`, content: "part" };
    const first = await subtask(part);
    return (first.kept ? first : await subtask(part)).reply?.content;
  },
  question: async (_, { ask }) => `painted ${(await ask("Which colour?")).reply?.content}`,
};

const commands: Record<string, (...args: string[]) => Promise<void>> = {
  serve: (lease, limit) =>
    agent.serve((task, work) => handlers[task.request.content ?? ""](task, work), {
      roles: [channel], leaseSeconds: Number(lease), limitSeconds: Number(limit) || undefined,
    }),

  async ask(kind, target, content, minTrust) {
    const outcome = await agent.ask(kind as Kind, { target, content, min_trust: Number(minTrust) || undefined }, {
      onProgress: (status) => console.log("progress:", status.tool?.name ?? status.content),
    });
    console.log(`kept: ${outcome.kept}, ${outcome.judgement}: ${outcome.why ?? ""}`);
    for (const { name } of outcome.reply?.artefacts ?? []) console.log(`artefact of ${(await agent.getArtefact(name)).length} bytes`);
  },

  async trust() {
    for (const available of await agent.available({ role: channel })) {
      console.log(`${available.agent} has ${(await agent.trust(available.agent)).score.toFixed(2)}`);
    }
  },

  async record() {
    const caller = await Agent.connect("caller", { url });
    const halve = agent.recorded(caller, async function halve(n: number) {
      await setImmediate();
      if (n % 2) throw new Error("odd");
      return n / 2;
    });
    console.log(`half: ${await halve(6)}`);
    await halve(7).catch((error) => console.log("error:", error.message));
    await agent.recorded(caller, (_: number) => steps(), { name: "lazy" })(1);
    for (const result of [[steps()], new Error("returned"), [null, new Error("held")], [null], Buffer.from("hello")]) {
      await agent.recorded(caller, (_: number) => result, { name: "give" })(1);
    }
    await caller.close();
  },
};

await commands[process.argv[2]](...process.argv.slice(3));
await agent.close();

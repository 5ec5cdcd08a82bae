// Vercel AI: a planner has a welder do the work.
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, type ToolSet, tool } from "ai";
import { z } from "zod";

const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
provider.register();
registerTelemetry(new OpenTelemetry());

async function ask(agent: string, prompt: string, tools: ToolSet): Promise<string> {
  const telemetry = { functionId: agent }; // This is the agent's name.
  const { text } = await generateText({ model: openai.chat("gpt-4o-mini"), prompt, tools, telemetry, stopWhen: stepCountIs(5) });
  return text;
}

const weld = tool({ inputSchema: z.object({ part: z.string() }), execute: async ({ part }) => `${part} welded` });
const askWelder = tool({ inputSchema: z.object({ job: z.string() }), execute: ({ job }) => ask("welder", job, { weld }) });

console.log(await ask("planner", "Repair the gate.", { askWelder }));
await provider.shutdown();

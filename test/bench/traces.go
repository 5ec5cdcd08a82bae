package main

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of fields in this file are those of opentelemetry-proto's trace.proto and common.proto.

// A proto is a message in protobuf.
type proto []byte

func (p proto) bytes(field protowire.Number, value []byte) proto {
	return protowire.AppendBytes(protowire.AppendTag(p, field, protowire.BytesType), value)
}

func (p proto) time(field protowire.Number, t time.Time) proto {
	return protowire.AppendFixed64(protowire.AppendTag(p, field, protowire.Fixed64Type), uint64(t.UnixNano()))
}

// attributes appends keys and values, which are given in turn.
func (p proto) attributes(field protowire.Number, pairs ...any) proto {
	for pair := range slices.Chunk(pairs, 2) {
		value := proto{}.bytes(1, fmt.Append(nil, pair[1]))
		if n, ok := pair[1].(int); ok {
			value = protowire.AppendVarint(protowire.AppendTag(nil, 3, protowire.VarintType), uint64(n))
		}
		p = p.bytes(field, proto{}.bytes(1, fmt.Append(nil, pair[0])).bytes(2, value))
	}
	return p
}

func exportRequest(spans []proto) []byte {
	var scope proto
	for _, span := range spans {
		scope = scope.bytes(2, span)
	}
	resource := proto{}.attributes(1, "service.name", "desk", "telemetry.sdk.language", "python", "telemetry.sdk.name", "opentelemetry")
	return proto{}.bytes(1, proto{}.bytes(1, resource).bytes(2, scope))
}

// traces returns whole traces of at least n spans in all, and how many messages they
// make. In each an agent calls a model and tools in turn, by the GenAI conventions
// and with content. Spans come as they end, so children first.
func (t *traffic) traces(n int) (spans []proto, messages int) {
	now := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	id := func() []byte { return binary.BigEndian.AppendUint64(nil, t.random.Uint64()) }
	said := func(role, text string) string {
		return fmt.Sprintf(`[{"role":%q,"parts":[{"type":"text","content":%q}]}]`, role, text)
	}
	for len(spans) < n {
		trace, root, began := append(id(), id()...), id(), now
		agent, prompt, answer := t.pick(agents), said("user", t.prose(20, 200)), said("assistant", t.prose(20, 200))
		add := func(id, parent []byte, start time.Time, operation, name string, attributes ...any) {
			now = now.Add(100 * time.Millisecond)
			span := proto{}.bytes(1, trace).bytes(2, id).bytes(4, parent).bytes(5, []byte(operation+" "+name)).time(7, start).time(8, now)
			spans = append(spans, span.attributes(9, "gen_ai.operation.name", operation).attributes(9, attributes...))
		}
		chat := func(output string) {
			add(id(), root, now, "chat", "gpt-4o", "gen_ai.provider.name", "openai", "gen_ai.request.model", "gpt-4o", "gen_ai.response.model", "gpt-4o-2024-08-06",
				"gen_ai.usage.input_tokens", t.random.IntN(4000), "gen_ai.usage.output_tokens", t.random.IntN(200),
				"gen_ai.input.messages", prompt, "gen_ai.output.messages", output)
		}
		calls := t.random.IntN(14)
		for range calls {
			tool, call, arguments := t.pick(tools), fmt.Sprintf("call_%x", id()), t.record(1)
			chat(fmt.Sprintf(`[{"role":"assistant","parts":[{"type":"tool_call","id":%q,"name":%q,"arguments":%s}]}]`, call, tool, arguments))
			add(id(), root, now, "execute_tool", tool, "gen_ai.tool.name", tool, "gen_ai.tool.call.id", call, "gen_ai.tool.type", "function",
				"gen_ai.tool.call.arguments", arguments, "gen_ai.tool.call.result", t.record(t.random.IntN(7)))
		}
		chat(answer)
		add(root, nil, began, "invoke_agent", agent, "gen_ai.agent.name", agent, "gen_ai.conversation.id", fmt.Sprint("desk-", t.random.IntN(channels)),
			"gen_ai.input.messages", prompt, "gen_ai.output.messages", answer)
		messages += calls + 2 // A STATUS for each, between a COMMAND and a DONE.
	}
	return spans, messages
}

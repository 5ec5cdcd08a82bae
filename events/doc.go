// Package events is keepword's wire format: the messages that agents send,
// the facts that keepword derives from them, and the NATS subjects of both.
//
// Everything is a CloudEvent 1.0. [Decode], [DecodeNATS] and [FromEvent] read
// a [Message] in any form that the protocol allows, and [DecodeFact] reads a
// [Fact]. docs/protocol.md has the rules and schemas/ the JSON Schemas.
package events

package otlp

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// An Encoding is the media type of a request, and of its answer.
type Encoding string

// The two that OTLP has.
const (
	Protobuf Encoding = "application/x-protobuf"
	JSON     Encoding = "application/json"
)

// Response returns an ExportTraceServiceResponse. Spans that it rejects are not sent again.
func (e Encoding) Response(rejected int, why string) []byte {
	switch {
	case e == JSON && rejected == 0:
		return []byte("{}")
	case e == JSON:
		return fmt.Appendf(nil, `{"partialSuccess":{"rejectedSpans":"%d","errorMessage":%s}}`, rejected, value{text: why}.appendTo(nil))
	case rejected == 0:
		return nil
	}
	partial := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(rejected))
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), appendMessage(partial, why))
}

// Status returns a google.rpc.Status. It has no code, which OTLP does not use.
func (e Encoding) Status(why string) []byte {
	if e == JSON {
		return fmt.Appendf(nil, `{"message":%s}`, value{text: why}.appendTo(nil))
	}
	return appendMessage(nil, why)
}

// appendMessage adds the text that both have as their second field.
func appendMessage(to []byte, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(to, 2, protowire.BytesType), strings.ToValidUTF8(text, ""))
}

package query

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

// maxLabelBytes bounds each part of a [Label], since nothing has checked them.
const maxLabelBytes = 256

// A Label is what a rejected record says of itself, as far as that can be read. Nothing
// vouches for it. It has none of the data, which may have been meant as a holdout.
type Label struct {
	Sender, Channel, ID, CorrelationID, Type string
}

// LabelOf reads a rejected record. One that is redacted has no label.
func (c Client) LabelOf(ctx context.Context, place events.Cause) (Label, error) {
	r, err := c.Bus.Stream(place.Stream).Get(ctx, place.Seq)
	if errors.Is(err, bus.ErrNoRecord) {
		return Label{}, nil
	}
	var body struct {
		Source        jsontext.Value `json:"source"`
		Subject       jsontext.Value `json:"subject"`
		ID            jsontext.Value `json:"id"`
		CorrelationID jsontext.Value `json:"correlationid"`
		Type          jsontext.Value `json:"type"`
	}
	headers := map[string]string{}
	for name, values := range r.Header {
		headers[strings.ToLower(name)], _ = url.PathUnescape(values[0])
	}
	if headers["ce-specversion"]+headers["ce-id"] == "" { // Otherwise the body is the data.
		_ = json.Unmarshal(r.Data, &body, json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true)) // What comes before a fault is kept.
	}
	read := func(name string, value jsontext.Value) string {
		text, _ := jsontext.AppendUnquote(nil, value)
		if value.Kind() == '0' {
			text = value
		}
		whole := cmp.Or(string(text), headers["ce-"+name])
		return strings.ToValidUTF8(whole[:min(len(whole), maxLabelBytes)], "")
	}
	return Label{read("source", body.Source), read("subject", body.Subject), read("id", body.ID), read("correlationid", body.CorrelationID), read("type", body.Type)}, err
}

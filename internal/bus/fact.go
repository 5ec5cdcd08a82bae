package bus

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

// A fact can outgrow the server's 1 MiB, since escaping makes text up to six
// times as long. Compressed it cannot, as it holds at most two messages.
const (
	compressOver   = 768 << 10
	maxFactBytes   = 32 << 20
	encodingHeader = "Content-Encoding"
)

// Control returns the message for an input of keepword's own.
func Control(subject string, body events.Body) (*nats.Msg, error) {
	return FactMsg(subject, events.Fact{ID: rand.Text(), Source: "keepword", Body: body})
}

// PublishControl stores an input of keepword's own in a channel's partition.
func (b *Bus) PublishControl(ctx context.Context, partition int, body events.Body) error {
	return b.PublishFact(ctx, b.LogSubject(partition, KindControl), body)
}

// PublishFact stores an input of keepword's own under a subject.
func (b *Bus) PublishFact(ctx context.Context, subject string, body events.Body) error {
	msg, err := Control(subject, body)
	if err == nil {
		_, err = b.Publish(ctx, msg)
	}
	return err
}

// ControlSubject returns where a partition keeps the inputs of one name, such as
// "settings". With the partition "*" it is a filter.
func (b *Bus) ControlSubject(partition string, name ...string) string {
	return b.Subject(append([]string{"log", partition, KindControl}, name...)...)
}

// ForEachPartition returns the messages that put an input of keepword's own in
// every partition, under a name.
func (b *Bus) ForEachPartition(name string, body events.Body) (msgs []*nats.Msg, _ error) {
	for partition := range Partitions {
		msg, err := Control(b.ControlSubject(strconv.Itoa(partition), name), body)
		if err != nil {
			return nil, err
		}
		msgs = append(msgs, msg)
	}
	return msgs, nil
}

// FactMsg returns the message that carries f.
func FactMsg(subject string, f events.Fact) (*nats.Msg, error) {
	data, err := f.Encode()
	if err != nil {
		return nil, err
	}
	msg := &nats.Msg{Subject: subject, Header: nats.Header{"Content-Type": {"application/cloudevents+json"}}, Data: data}
	if len(data) > compressOver {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err = w.Write(data)
		msg.Header.Set(encodingHeader, "gzip")
		err = errors.Join(err, w.Close())
		msg.Data = packed.Bytes()
	}
	return msg, err
}

// Fact reads a record that [FactMsg] made. Its errors are permanent.
func (r Record) Fact() (events.Fact, error) {
	data, err := r.Unpacked()
	var f events.Fact
	if err == nil {
		f, err = events.DecodeFact(data)
	}
	if errors.Is(err, events.ErrUnknownFact) {
		err = fmt.Errorf("%w; it may need a newer keepword", err)
	}
	if u, ok := f.Body.(events.Upgrade); ok && u.Rules > events.NewestRules {
		err = fmt.Errorf("it puts rules %s in force, and %w", u.Rules, ErrTooOld)
	}
	if err != nil {
		return f, Permanent(fmt.Errorf("record %d on %s: %w", r.Seq, r.Subject, err))
	}
	return f, nil
}

// Unpacked returns the JSON text of a fact.
func (r Record) Unpacked() ([]byte, error) {
	if r.Header.Get(encodingHeader) != "gzip" {
		return r.Data, nil
	}
	packed, err := gzip.NewReader(bytes.NewReader(r.Data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(packed, maxFactBytes))
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// FactType returns a fact's CloudEvents type, and reads no further than that. It
// returns "" if it finds none, as in a fact that is compressed.
func (r Record) FactType() string {
	in := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(in)
	in.Reset(bytes.NewBuffer(r.Data), jsontext.AllowDuplicateNames(true))
	if open, _ := in.ReadToken(); open.Kind() != '{' {
		return ""
	}
	for {
		name, err := in.ReadValue()
		isType := string(name) == `"type"`
		if isType && in.PeekKind() == '"' {
			if value, err := in.ReadToken(); err == nil {
				return value.String()
			}
		}
		if err != nil || isType || in.SkipValue() != nil {
			return ""
		}
	}
}

// Facts passes visit the facts among the records that [Stream.Read] yields, with their sequences.
func (s *Stream) Facts(ctx context.Context, filter string, from uint64, visit func(uint64, events.Fact)) error {
	for r, err := range s.Read(ctx, filter, from) {
		var f events.Fact
		if err == nil {
			f, err = r.Fact()
		}
		if err != nil {
			return err
		}
		visit(r.Seq, f)
	}
	return nil
}

// LastFact is [Stream.Last] for a fact. If there is none, its results are zero.
func (s *Stream) LastFact(ctx context.Context, filter string) (r Record, f events.Fact, err error) {
	if r, err = s.Last(ctx, filter); err == nil {
		f, err = r.Fact()
	} else if errors.Is(err, ErrNoRecord) {
		err = nil
	}
	return r, f, err
}

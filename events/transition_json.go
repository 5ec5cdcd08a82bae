package events

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Most facts are transitions, and a transition has over fifty fields, which reflection
// is slow to go through. This file writes and reads the usual ones without it. The
// structs' tags still define the format, and anything unusual is left to them.

// buffers holds spare ones to write in.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// writeUsual puts in a buffer what [Fact.Encode] gives for a fact with that body, if it is usual.
func writeUsual(buffer *[]byte, f *Fact, t *Transition) (usual bool) {
	w := walk{out: (*buffer)[:0]}
	w.fact(f, t)
	*buffer = w.out
	return !w.unusual
}

// encodeUsual is [Fact.Encode] for a usual transition.
func (f Fact) encodeUsual() (text []byte, ok bool) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	if t, ok := f.Body.(Transition); ok && writeUsual(buffer, &f, &t) {
		return bytes.Clone(*buffer), true
	}
	return nil, false
}

// decodeUsual returns the fact that encodeUsual would write as text, if there is one.
func decodeUsual(text []byte) (f Fact, ok bool) {
	if !bytes.Contains(text, []byte(transitionType)) {
		return f, false
	}
	var t Transition
	r := walk{reading: true, in: string(text)}
	r.fact(&f, &t)
	f.Body = t
	// Reading checks nothing, so only writing it again shows that the text says just that.
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	return f, writeUsual(buffer, &f, &t) && bytes.Equal(*buffer, text)
}

const transitionType = `,"type":"` + factTypePrefix + `transition"`

// A walk goes through the members of a fact in order, and either reads or writes each.
type walk struct {
	reading bool
	in      string // What is left to read.
	out     []byte
	unusual bool // What it wrote is not to be used.
}

// Whether a member is written even if its value is zero.
const always, ifSet = true, false

func (w *walk) fact(f *Fact, t *Transition) {
	w.has(`{"specversion":"1.0"`, always)
	w.text(`,"id":`, &f.ID, always)
	w.text(`,"source":`, &f.Source, always)
	w.has(transitionType, always)
	w.time(`,"time":`, &f.Time, ifSet)
	w.text(`,"subject":`, &t.Channel, ifSet)
	w.text(`,"correlationid":`, &t.CorrelationID, ifSet)
	w.text(`,"causestream":`, &f.Cause.Stream, ifSet)
	w.number(`,"causeseq":"`, &f.Cause.Seq, ifSet)
	w.has(`"`, f.Cause.Seq != 0)
	w.text(`,"rules":`, &f.Rules, ifSet)
	w.has(`,"format":1`, always)
	w.text(`,"traceparent":`, &f.TraceParent, ifSet)
	w.has(`,"data":{`, always)
	w.commitment(&t.Commitment)
	w.step(t)
	w.has(`}}`, always)
}

func (w *walk) commitment(c *Commitment) {
	w.number(`"id":`, &c.ID, always)
	w.text(`,"channel":`, &c.Channel, always)
	w.text(`,"correlation_id":`, &c.CorrelationID, always)
	w.text(`,"kind":`, (*string)(&c.Kind), always)
	w.text(`,"requester":`, &c.Requester, always)
	w.text(`,"obligor":`, &c.Obligor, always)
	w.text(`,"pool":`, &c.Pool, ifSet)
	w.text(`,"state":`, (*string)(&c.State), always)
	w.text(`,"capability":`, &c.Capability, ifSet)
	w.text(`,"agentversion":`, &c.AgentVersion, ifSet)
	w.number(`,"request":`, &c.Request, always)
	w.number(`,"parent":`, &c.Parent, ifSet)
	w.number(`,"previous":`, &c.Previous, ifSet)
	w.text(`,"handed_by":`, &c.HandedBy, ifSet)
	w.flag(`,"reassigned":true`, &c.Reassigned)
	w.flag(`,"holds":true`, &c.Holds)
	w.flag(`,"waiting":true`, &c.Waiting)
	w.flag(`,"unclaimed":true`, &c.Unclaimed)
	w.flag(`,"expects":true`, &c.Expects)
	w.flag(`,"verifiable":true`, &c.Verifiable)
	w.number(`,"acknowledged":`, &c.Acknowledged, ifSet)
	w.number(`,"closed":`, &c.Closed, ifSet)
	w.text(`,"traceparent":`, &c.TraceParent, ifSet)
	w.time(`,"opened":`, &c.Opened, always)
	w.time(`,"deadline":`, &c.Deadline, ifSet)
	w.duration(`,"timeout":`, &c.Timeout)
	w.time(`,"due":`, &c.Due, ifSet)
	w.time(`,"stalls":`, &c.Stalls, ifSet)
	w.flag(`,"stalled":true`, &c.Stalled)
	w.require(c.MinTrust == 0 && c.Ended.IsZero() && c.Asked.IsZero() && c.Resumed.IsZero() && !c.Retried && c.WaitingOn == "")
}

func (w *walk) step(t *Transition) {
	w.text(`,"word":`, (*string)(&t.Word), ifSet)
	w.text(`,"agent":`, &t.Agent, ifSet)
	w.flag(`,"cites":true`, &t.Cites)
	w.flag(`,"reasoned":true`, &t.Reasoned)
	w.flag(`,"inferred":true`, &t.Inferred)
	w.flag(`,"news":true`, &t.News)
	w.flag(`,"takeover":true`, &t.Takeover)
	w.require(t.Tool == ToolOutcome{})
	w.flag(`,"has_subtasks":true`, &t.HasSubtasks)
	w.text(`,"excuse":`, (*string)(&t.Excuse), ifSet)
	if s := &t.Stamp; w.has(`,"accepted":{`, *s != Stamp{}) {
		w.text(`"message_id":`, &s.MessageID, always)
		w.text(`,"source":`, &s.Source, ifSet)
		w.text(`,"via":`, &s.Via, ifSet)
		w.text(`,"digest":`, &s.Digest, always)
		w.has(`}`, always)
	}
}

// require marks what is written as unusual, unless something holds.
func (w *walk) require(usual bool) { w.unusual = w.unusual || !usual }

// has moves past a text if that comes next, or writes it if it is wanted, and reports whether it did.
func (w *walk) has(text string, wanted bool) bool {
	if w.reading {
		w.in, wanted = strings.CutPrefix(w.in, text)
	} else if wanted {
		w.out = append(w.out, text...)
	}
	return wanted
}

// quoted reads a string, as if it had no escapes.
func (w *walk) quoted() (text string) {
	text, w.in, _ = strings.Cut(strings.TrimPrefix(w.in, `"`), `"`)
	return text
}

func (w *walk) flag(member string, flag *bool) { *flag = w.has(member, *flag) }

func (w *walk) text(key string, text *string, evenZero bool) {
	switch {
	case !w.has(key, evenZero || *text != ""):
	case w.reading:
		*text = w.quoted()
	default:
		var err error
		w.out, err = jsontext.AppendQuote(w.out, *text)
		w.require(err == nil)
	}
}

func (w *walk) number(key string, n *uint64, evenZero bool) {
	switch {
	case !w.has(key, evenZero || *n != 0):
	case w.reading:
		for ; w.in != "" && '0' <= w.in[0] && w.in[0] <= '9'; w.in = w.in[1:] {
			*n = *n*10 + uint64(w.in[0]-'0')
		}
	default:
		w.out = strconv.AppendUint(w.out, *n, 10)
	}
}

func (w *walk) time(key string, t *time.Time, evenZero bool) {
	switch {
	case !w.has(key, evenZero || !t.IsZero()):
	case w.reading:
		*t, _ = time.Parse(time.RFC3339, w.quoted())
	default:
		var err error
		w.out, err = t.AppendText(append(w.out, '"'))
		w.out = append(w.out, '"')
		w.require(err == nil && t.Location() == time.UTC)
	}
}

func (w *walk) duration(key string, d *Duration) {
	switch {
	case !w.has(key, *d != 0):
	case w.reading:
		_ = d.UnmarshalText([]byte(w.quoted()))
	default:
		w.out = append(append(append(w.out, '"'), d.String()...), '"')
	}
}

package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/bus/group"
)

// A Stream is one of keepword's streams, as it was when the bus was opened.
type Stream struct {
	Name   string
	ID     string
	Copies int // How many servers hold it.

	js     jetstream.JetStream
	handle jetstream.Stream
	log    zerolog.Logger
	ends   *group.Group[struct{}, End]

	delivered delivered

	archive *Archive // Nil if none of its records can go there.
	role    string   // Its name in the archive.

	redacted  func(context.Context) ([]uint64, error) // Nil if none of its records can be.
	accounted atomic.Uint64                           // How many records JetStream lacked when it was last found whole.

	agents   string // The subject that agents write to, if they do.
	upgrades string // The filter for its upgrades; empty if agents do not write to it.
	versions atomic.Pointer[knownVersions]
}

// NameOnServer returns the stream's name with the prefix, as NATS tools show it.
func (s *Stream) NameOnServer() string { return s.handle.CachedInfo().Config.Name }

// A Record is a stored NATS message.
type Record struct {
	Seq     uint64
	Time    time.Time // When JetStream stored it, in UTC.
	Subject string
	Header  nats.Header
	Data    []byte

	more    bool                     // The reader that it came from had more to deliver.
	size    int                      // On the wire, if it was delivered.
	decoded *atomic.Pointer[decoded] // Shared by the copies of a record that was delivered; otherwise nil.
}

func (r Record) wireSize() int {
	if r.size > 0 {
		return r.size
	}
	return (&nats.Msg{Subject: r.Subject, Header: r.Header, Data: r.Data}).Size()
}

// Cost returns about how many bytes it takes to keep r, and the message that it may be decoded to.
func (r Record) Cost() int {
	const overhead = 512
	cost := overhead + r.wireSize()
	if r.FromAgent() {
		cost += overhead + 2*len(r.Data) // Its data, and that as fields.
	}
	return cost
}

// ErrNoRecord says that a stream has no such record, or has it no longer.
var ErrNoRecord = errors.New("no such record")

// An End is how far a stream goes.
type End struct {
	Seq  uint64
	Time time.Time
}

// End returns the stream's last sequence. It fails permanently if the stream
// was deleted and made again, since its sequences then mean something else.
func (s *Stream) End(ctx context.Context) (End, error) { return retryDuringElection(ctx, s, s.end) }

// Reaches returns where the stream ends, and whether that is at seq or beyond.
// A follower may deliver a record before its leader counts it, so a stream on a
// cluster is given time.
func (s *Stream) Reaches(ctx context.Context, seq uint64) (end End, ok bool, err error) {
	end, err = retryDuringElection(ctx, s, func(ctx context.Context) (End, error) {
		end, err := s.end(ctx)
		if err == nil && end.Seq < seq {
			err = errShort
		}
		return end, err
	})
	if errors.Is(err, errShort) {
		return end, false, nil
	}
	return end, err == nil, err
}

// end shares one question among concurrent callers. It is put after each of them called.
func (s *Stream) end(ctx context.Context) (End, error) { return s.ends.Do(ctx, struct{}{}) }

func (s *Stream) endForAll(calls []*group.Call[struct{}, End]) {
	ctx, cancel := context.WithTimeout(context.Background(), publishTimeout)
	defer cancel()
	end, err := s.askEnd(ctx)
	for _, call := range calls {
		call.Out, call.Err = end, err
	}
}

// askEnd is state for the end alone. Most calls ask for it, and nats.go would decode much else.
func (s *Stream) askEnd(ctx context.Context) (End, error) {
	var info struct {
		Error  *jetstream.APIError `json:"error"`
		Config struct {
			Replicas int               `json:"num_replicas"`
			Metadata map[string]string `json:"metadata"`
		} `json:"config"`
		Cluster struct {
			Leader string `json:"leader"`
		} `json:"cluster"`
		State struct {
			LastSeq  uint64    `json:"last_seq"`
			LastTime time.Time `json:"last_ts"`
		} `json:"state"`
	}
	reply, err := s.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.INFO."+s.Name, nil)
	if err == nil {
		err = json.Unmarshal(reply.Data, &info)
	}
	if err == nil && info.Error != nil {
		err = info.Error
	}
	if err != nil {
		return End{}, fmt.Errorf("look at stream %s: %w", s.Name, err)
	}
	return End{info.State.LastSeq, info.State.LastTime.UTC()}, s.checkAnswer(info.Config.Metadata, info.Config.Replicas > 1 && info.Cluster.Leader == "")
}

// checkAnswer fails unless what the server says is about this stream, and is its leader's word.
func (s *Stream) checkAnswer(metadata map[string]string, leaderless bool) error {
	if metadata[metaID] != s.ID {
		return Permanent(fmt.Errorf("stream %s was deleted and made again; restore it from a backup", s.Name))
	}
	if leaderless { // Any node answers then, however far behind it is.
		return fmt.Errorf("look at stream %s: %w", s.Name, errNoLeader)
	}
	return nil
}

// state asks the stream's leader, for the details too if any are named.
func (s *Stream) state(ctx context.Context, details ...jetstream.StreamInfoOpt) (none jetstream.StreamState, _ error) {
	// The shared handle cannot be asked, as it caches the answer without a lock.
	fresh, err := s.js.Stream(ctx, s.Name)
	if err != nil {
		return none, fmt.Errorf("look at stream %s: %w", s.Name, err)
	}
	info := fresh.CachedInfo()
	if len(details) > 0 {
		if info, err = fresh.Info(ctx, details...); err != nil {
			return none, fmt.Errorf("look at stream %s: %w", s.Name, err)
		}
	}
	return info.State, s.checkAnswer(info.Config.Metadata, info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == ""))
}

// Get returns the record at seq, from JetStream or the archive. For one that is
// forgotten its error is both [ErrNoRecord] and [ErrForgotten].
func (s *Stream) Get(ctx context.Context, seq uint64) (Record, error) {
	r, err := s.ask(ctx, getRequest{Seq: seq})
	if s.archive != nil && errors.Is(err, ErrNoRecord) {
		return s.getArchived(ctx, seq)
	}
	return r, err
}

// Last returns the last record whose subject matches filter. Of those that are archived it
// finds only standing controls. A stream's own last record is never archived.
func (s *Stream) Last(ctx context.Context, filter string) (Record, error) {
	r, err := s.ask(ctx, getRequest{LastFor: filter})
	if s.archive != nil && errors.Is(err, ErrNoRecord) && isStanding(filter) {
		return s.archive.lastCopy(ctx, s.archive.standingSubject(filter))
	}
	return r, err
}

func (s *Stream) ask(ctx context.Context, g getRequest) (Record, error) {
	g.stream = s
	return retryDuringElection(ctx, s, g.send)
}

// A getRequest asks the server for one record. nats.go's own call fails for a record
// whose headers are malformed, which a reader is given with none.
type getRequest struct {
	stream  *Stream
	Seq     uint64 `json:"seq,omitzero"`
	LastFor string `json:"last_by_subj,omitzero"`
}

func (g getRequest) send(ctx context.Context) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Seq     uint64    `json:"seq"`
			Time    time.Time `json:"time"`
			Subject string    `json:"subject"`
			Header  []byte    `json:"hdrs"`
			Data    []byte    `json:"data"`
		} `json:"message"`
	}
	request, _ := json.Marshal(g, jsontext.AllowInvalidUTF8(true)) // It never fails.
	reply, err := g.stream.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+g.stream.Name, request)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err == nil && answer.Error != nil {
		err = answer.Error
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		err = ErrNoRecord
	}
	if err != nil {
		return Record{}, fmt.Errorf("read stream %s: %w", g.stream.Name, err)
	}
	m := answer.Message
	header, _ := nats.DecodeHeadersMsg(m.Header)
	return Record{Seq: m.Seq, Time: m.Time.UTC(), Subject: m.Subject, Header: header, Data: m.Data}, nil
}

// Erase overwrites a record in JetStream and removes it. One that is gone is no error.
// [Claim.Erase] also reaches the archive.
func (s *Stream) Erase(ctx context.Context, seq uint64) error {
	err := s.handle.SecureDeleteMsg(ctx, seq)
	if _, gone := s.ask(ctx, getRequest{Seq: seq}); errors.Is(gone, ErrNoRecord) {
		return nil
	}
	return fmt.Errorf("erase record %d of %s: %w", seq, s.Name, cmp.Or(err, errors.New("it is still there")))
}

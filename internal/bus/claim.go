package bus

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/internal/bus/segment"
)

// A Claim is the right to change the archive, for one goroutine. Every write to ARCHIVE
// names the sequence that it must follow, so once a later claim is made an earlier one
// can commit nothing. After any error it is good only for releasing.
type Claim struct {
	*Catalogue // As of the claim's last commit.

	archive *Archive
	number  uint64 // Its sequence in ARCHIVE, which starts the name of each file that it writes.
	fence   uint64
	files   int
	doubt   error // Why a write may or may not have been stored.
	alive   *nats.Subscription
}

var errClaimLost = Errorf(http.StatusConflict, "another command has taken the archive over, so this one stopped; nothing is lost")

// Claim waits until whoever holds a claim has released it or no longer answers, and makes one.
func (a *Archive) Claim(ctx context.Context) (*Claim, error) { return a.claim(ctx, true) }

// Interrupt ends the claim that is held, if any is.
func (a *Archive) Interrupt(ctx context.Context) error {
	c, err := a.claim(ctx, false)
	if err == nil {
		c.Release()
	}
	return err
}

func (a *Archive) claim(ctx context.Context, patient bool) (*Claim, error) {
	alive, err := a.bus.Conn.Subscribe(a.bus.Subject("claimant", rand.Text()), func(m *nats.Msg) { _ = m.Respond(nil) })
	if err != nil {
		return nil, err
	}
	c := &Claim{archive: a, alive: alive}
	for err = errClaimLost; errors.Is(err, errClaimLost); {
		err = c.try(ctx, patient)
	}
	if err != nil {
		c.Release()
		return nil, err
	}
	c.number = c.fence
	return c, nil
}

func (c *Claim) try(ctx context.Context, patient bool) error {
	end, err := c.archive.Stream.End(ctx)
	if err != nil {
		return err
	}
	if c.Catalogue, err = c.archive.Catalogue(ctx); err != nil {
		return err
	}
	if patient && c.archive.IsClaimed(c.Catalogue) {
		time.Sleep(100 * time.Millisecond)
		return cmp.Or(ctx.Err(), errClaimLost)
	}
	change := Change{Claimant: c.alive.Subject}
	if c.archive.bus.IsInFolder() {
		change.Home = c.archive.ownPath()
	}
	c.fence, c.doubt = end.Seq, nil
	return c.Commit(ctx, change)
}

// IsClaimed reports whether the maker of a catalogue's last claim still holds it, and answers.
func (a *Archive) IsClaimed(c *Catalogue) bool {
	if c.claimant == "" {
		return false
	}
	_, err := a.bus.Conn.Request(c.claimant, nil, 10*time.Second)
	return err == nil
}

// Release lets the next claim be made at once.
func (c *Claim) Release() {
	_ = c.alive.Unsubscribe() // It fails only on a closed connection, where nobody answers either.
}

func (c *Claim) publish(ctx context.Context, msgs ...*nats.Msg) error {
	if len(msgs) == 0 || c.doubt != nil {
		return c.doubt
	}
	msgs[0].Header = nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(c.fence, 10)}}
	if c.fence, c.doubt = c.archive.bus.Publish(ctx, msgs...); errors.Is(c.doubt, ErrConflict) {
		c.doubt = errClaimLost
	}
	return c.doubt
}

// Confirm fails if a later claim has been made.
func (c *Claim) Confirm(ctx context.Context) error {
	end, err := c.archive.Stream.End(ctx)
	if err == nil && end.Seq > c.fence {
		return errClaimLost
	}
	return err
}

// Commit makes a change, whole or not at all.
func (c *Claim) Commit(ctx context.Context, change Change) error {
	text, err := json.Marshal(change)
	if err != nil {
		return err
	}
	if err := c.publish(ctx, &nats.Msg{Subject: c.archive.changesSubject(), Data: text}); err != nil {
		return err
	}
	c.Catalogue = c.clone()
	return c.apply(c.fence, change)
}

// MoveTo has new files go to a place.
func (c *Claim) MoveTo(ctx context.Context, place string) error {
	v, err := c.archive.vaultAt(place)
	if err == nil {
		err = v.Make(ctx)
	}
	if err != nil {
		return c.archive.fault(File{Place: place}, err)
	}
	return c.Commit(ctx, Change{Place: place})
}

// Write stores a file that counts for nothing until a change names it.
func (c *Claim) Write(ctx context.Context, label string, write func(io.Writer) error) (File, error) {
	c.files++
	f := File{Place: c.Places[len(c.Places)-1], Name: fmt.Sprintf("%d-%d-%s", c.number, c.files, label)}
	spool, err := c.archive.Spool()
	if err != nil {
		return f, err
	}
	defer spool.Close()
	digest := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(spool, digest), 256<<10)
	if err := cmp.Or(write(out), out.Flush()); err != nil {
		return f, err
	}
	f.SHA256 = hex.EncodeToString(digest.Sum(nil))
	if f.Size, err = spool.Seek(0, io.SeekCurrent); err != nil {
		return f, err
	}
	v, err := c.archive.vaultAt(f.Place)
	if err == nil {
		err = v.Put(ctx, f.Name, io.NewSectionReader(spool, 0, f.Size), f.Size)
	}
	if err != nil {
		return f, fmt.Errorf("write to the archive in %s: %w", c.archive.Path(f.Place), err)
	}
	return f, c.archive.Copy(ctx, io.Discard, f)
}

// WriteSegment stores some records as the file of a segment, whose stream and first
// sequence are given. Unless its last is given too, it ends with them.
func (c *Claim) WriteSegment(ctx context.Context, s Segment, records iter.Seq2[Record, error]) (_ Segment, err error) {
	s.Count = 0
	s.File, err = c.Write(ctx, fmt.Sprintf("%s-%d.segment", s.Stream, s.First), func(out io.Writer) (err error) {
		w := segment.NewWriter(out, s.Stream)
		for r, err := range records {
			if err == nil {
				err = w.Add(r.stored())
			}
			if err != nil {
				return err
			}
			s.Count, s.Last, s.Until = s.Count+1, max(s.Last, r.Seq), r.Time
		}
		s.Index, err = w.Close()
		return err
	})
	return s, err
}

// Erase removes a record from wherever it is, and overwrites it in JetStream. One that is
// gone is no error. The segment that had it stays until [Claim.Collect].
func (c *Claim) Erase(ctx context.Context, stream *Stream, seq uint64) error {
	a := c.archive
	if stream == a.bus.Messages { // An attempt that was cut short may have copied it and archived nothing.
		if err := a.eraseCopies(ctx, a.neededSubject(fmt.Sprint(seq))); err != nil {
			return err
		}
	}
	if err := stream.Erase(ctx, seq); err != nil || seq > c.Archived(stream.role) {
		return err
	}
	old := c.From(stream.role, seq)[0]
	if _, err := a.find(ctx, old, seq); errors.Is(err, ErrNoRecord) {
		return nil
	}
	rest, err := c.WriteSegment(ctx, old, selectRecords(a.Records(ctx, old, old.First), func(r Record) bool { return r.Seq != seq }))
	if err != nil {
		return err
	}
	return c.Commit(ctx, Change{Segments: []Segment{rest}})
}

// selectRecords yields the records that keep selects, and any error.
func selectRecords(records iter.Seq2[Record, error], keep func(Record) bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for r, err := range records {
			if (err != nil || keep(r)) && !yield(r, err) {
				return
			}
		}
	}
}

// Collect deletes the files that this claim or an earlier one wrote, and that the
// catalogue does not name. No change can ever name those.
func (c *Claim) Collect(ctx context.Context) error {
	if c.doubt != nil {
		return c.doubt // The catalogue may name more than it knows.
	}
	named := map[string][]string{}
	for _, f := range c.Files() {
		named[f.Place] = append(named[f.Place], f.Name)
	}
	for _, place := range c.Places {
		if err := c.collectAt(ctx, place, named[place]); err != nil {
			return fmt.Errorf("delete what the archive in %s no longer needs: %w", place, err)
		}
		if len(named[place]) == 0 && place != c.Places[len(c.Places)-1] {
			if err := c.Commit(ctx, Change{Left: place}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Claim) collectAt(ctx context.Context, place string, named []string) error {
	v, err := c.archive.vaultAt(place)
	if err != nil {
		return err
	}
	found, err := v.List(ctx)
	for _, name := range named {
		delete(found, name)
	}
	for name := range found {
		var number, n uint64
		if _, foreign := fmt.Sscanf(name, "%d-%d-", &number, &n); foreign == nil && number <= c.number && err == nil {
			err = v.Delete(ctx, name)
		}
	}
	return err
}

package backup

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/internal/bus"
)

// This file speaks JetStream's snapshot and restore API, which nats.go does not.

const (
	chunkBytes = 128 << 10
	stepTime   = 5 * time.Minute // For any one answer or chunk.
)

// A description is what the server says of a snapshot, and wants back to restore it.
type description struct {
	Config  jsontext.Value      `json:"config,omitzero"`
	State   jsontext.Value      `json:"state,omitzero"`
	Deliver string              `json:"deliver_subject,omitzero"`
	Error   *jetstream.APIError `json:"error,omitzero"`
}

func call(ctx context.Context, conn *nats.Conn, subject string, body []byte) (d description, _ error) {
	ctx, cancel := context.WithTimeout(ctx, stepTime)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, subject, body)
	if err == nil && len(reply.Data) > 0 {
		err = json.Unmarshal(reply.Data, &d)
	}
	if d.Error != nil {
		return d, d.Error
	}
	return d, err
}

var errMidBatch = errors.New("every snapshot fell in the middle of a batch")

func snapshot(ctx context.Context, conn *nats.Conn, stream jetstream.Stream, create func(string) (io.Writer, error)) error {
	name := stream.CachedInfo().Config.Name
	var d description
	chunks, err := backoff.Retry(ctx, func() (chunks *nats.Subscription, err error) {
		if chunks, err = conn.SubscribeSync(conn.NewInbox()); err != nil {
			return nil, err
		}
		d, err = call(ctx, conn, jetstream.DefaultAPIPrefix+"STREAM.SNAPSHOT."+name,
			fmt.Appendf(nil, `{"deliver_subject": %q, "no_consumers": true, "chunk_size": %d}`, chunks.Subject, chunkBytes))
		if err == nil {
			err = checkEnd(ctx, stream, d)
		}
		if err != nil {
			_ = chunks.Unsubscribe() // The server then gives the snapshot up.
		}
		return chunks, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	if err != nil {
		return err
	}
	defer chunks.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.

	text, err := json.Marshal(d)
	if err = cmp.Or(err, put(create, "streams/"+name+".json", text)); err != nil {
		return err
	}
	w, err := create("streams/" + name + ".snapshot")
	if err != nil {
		return err
	}
	return receive(ctx, chunks, w)
}

// checkEnd refuses a snapshot that has part of an atomic batch, as the server
// may take one at any moment. An input's outputs must never be split.
func checkEnd(ctx context.Context, stream jetstream.Stream, d description) error {
	var state struct {
		LastSeq uint64 `json:"last_seq"`
	}
	if err := json.Unmarshal(d.State, &state); err != nil || state.LastSeq == 0 {
		return err
	}
	last, err := stream.GetMsg(ctx, state.LastSeq)
	if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, nats.ErrBadHeaderMsg) {
		return nil
	}
	if err == nil && !(bus.Record{Header: last.Header}).EndsBatch() {
		return errMidBatch
	}
	return err
}

// receive copies chunks until the empty one that ends them.
func receive(ctx context.Context, chunks *nats.Subscription, w io.Writer) error {
	for {
		waiting, cancel := context.WithTimeout(ctx, stepTime)
		chunk, err := chunks.NextMsgWithContext(waiting)
		cancel()
		if err != nil {
			return err
		}
		if len(chunk.Data) == 0 {
			if status := chunk.Header.Get("Status"); status != "" && status != "204" {
				return fmt.Errorf("the server gave up: %s %s", status, chunk.Header.Get("Description"))
			}
			return nil
		}
		if _, err := w.Write(chunk.Data); err != nil {
			return err
		}
		if chunk.Reply != "" {
			_ = chunk.Respond(nil) // If this is lost, the server gives up and says so.
		}
	}
}

func restore(ctx context.Context, conn *nats.Conn, archive *zip.Reader, name string) error {
	text, err := fs.ReadFile(archive, "streams/"+name+".json")
	if err != nil {
		return err
	}
	started, err := call(ctx, conn, jetstream.DefaultAPIPrefix+"STREAM.RESTORE."+name, text)
	if err != nil {
		return err
	}
	file, err := archive.Open("streams/" + name + ".snapshot")
	if err != nil {
		return err
	}
	defer file.Close()
	for chunk := make([]byte, chunkBytes); ; {
		n, err := io.ReadFull(file, chunk)
		if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
			return err
		}
		// An empty chunk ends it, and is answered once the stream is there.
		if _, err := call(ctx, conn, started.Deliver, chunk[:n]); err != nil || n == 0 {
			return err
		}
	}
}

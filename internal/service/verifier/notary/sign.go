package notary

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// signedFile keeps the last checkpoint outside both the streams and Badger, so
// that rolling those back does not get a fork signed.
const signedFile = "checkpoint.json"

// checkpoint returns one that covers everything stored before the call.
func (n *notary) checkpoint(ctx context.Context) (c events.Checkpoint, _ error) {
	if n.Bus.Writes == bus.NotSynced {
		return c, conflict("writes are not synced (--no-sync), so a power cut could take back what was signed; nothing is")
	}
	// The trees remember records that the streams have since lost.
	if err := n.Bus.CheckWhole(ctx); errors.As(err, new(*bus.GapError)) {
		return c, conflict("%v", err)
	} else if err != nil {
		return c, err
	}
	for {
		// The last checkpoint is read before the trees grow, so that they reach
		// whatever another replica signed. If one signs in between, the fence tells.
		last, seq, err := bundle.LastCheckpoint(ctx, n.Bus)
		if err == nil {
			err = n.exclusively(ctx, func() (err error) {
				c, err = n.sign(ctx, last, seq)
				return err
			})
		}
		if !errors.Is(err, bus.ErrConflict) {
			return c, err
		}
	}
}

// sign returns the checkpoint after last, which is at seq; or last, if nothing has changed.
func (n *notary) sign(ctx context.Context, last events.Checkpoint, seq uint64) (events.Checkpoint, error) {
	heads, grown, err := n.headsAfter(ctx, last)
	if err != nil {
		return last, err
	}
	keys, err := n.keys(last)
	if err != nil || !grown && last.Key == keys.Public() {
		return last, err
	}
	c, err := keys.Sign(last, heads)
	if err != nil {
		return last, conflict("%v", err)
	}
	// The fence lets out only a checkpoint that was held against the one before.
	msg, err := bus.FactMsg(n.Bus.Subject("checkpoints", "0"), events.Fact{
		ID: strconv.FormatUint(seq+1, 10), Source: "keepword/notary", Time: time.Now().UTC(), Body: c,
	})
	if err != nil {
		return last, err
	}
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(seq, 10))
	if _, err := n.Bus.Publish(ctx, msg); err != nil {
		return last, err
	}
	text, err := json.Marshal(c)
	return c, errors.Join(err, n.Folder.WriteSecret(signedFile, string(text)))
}

// headsAfter returns the trees' heads, provided that they extend both the last
// checkpoint and the last one signed from this folder.
func (n *notary) headsAfter(ctx context.Context, last events.Checkpoint) (heads []proof.Head, grown bool, err error) {
	var ours events.Checkpoint
	text, err := os.ReadFile(n.Folder.Path(signedFile))
	if err == nil {
		err = json.Unmarshal(text, &ours)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, fmt.Errorf("read %s: %w", n.Folder.Path(signedFile), err)
	}
	var signed [2]proof.Heads
	for i, c := range []events.Checkpoint{last, ours} {
		if signed[i], err = proof.Open(c, c.Key); err != nil {
			return nil, false, conflict("the last checkpoint: %v", err)
		}
	}
	tx := n.db.Begin()
	defer tx.Close()
	treeOf, err := n.trees(ctx, tx.Tx)
	if err != nil {
		return nil, false, err
	}
	for _, stream := range proof.Streams {
		tree := treeOf(stream)
		head := proof.Head{Stream: stream, ID: n.Bus.Stream(stream).ID, Size: tree.Size()}
		if head.Root, err = tree.Root(head.Size); err != nil {
			return nil, false, err
		}
		for _, earlier := range signed {
			if old, ok := earlier[stream]; ok {
				if err := extends(tree, head, old); err != nil {
					return nil, false, err
				}
			}
		}
		heads, grown = append(heads, head), grown || head != signed[0][stream]
	}
	return heads, grown, nil
}

func extends(tree proof.Tree, head, old proof.Head) error {
	var hashes []tlog.Hash
	if old.Size > 0 && old.Size <= head.Size {
		var err error
		if hashes, err = tlog.ProveTree(head.Size, old.Size, tree); err != nil {
			return err
		}
	}
	if err := head.Extends(old, proof.PathOf(hashes)); err != nil {
		return conflict("the record disagrees with a checkpoint that was signed, so no more will be: %v; `keepword replay` says more", err)
	}
	return nil
}

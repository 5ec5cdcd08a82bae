// Package retention moves old records to the archive, makes snapshots, and forgets.
//
// Each job holds a [bus.Claim]. It writes files, reads them back, and only then commits
// their names to JetStream; what it removes, it removes after that. So wherever it is cut
// off the record is whole, and the next job finishes what is left.
package retention

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/vault"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
)

// A Keeper runs the jobs of one process. It is safe for concurrent use.
type Keeper struct {
	daemon.Env
	Settings settings.Retention

	failure atomic.Pointer[string] // Why the last job that it ran by itself failed, if it did.
}

// A job is one run under a claim.
type job struct {
	*Keeper
	*bus.Claim
	services query.Client
	source   bundle.LeafReader
}

func (k *Keeper) begin(ctx context.Context) (*job, error) {
	source, err := bundle.NewLeafReader(ctx, k.Bus)
	if err != nil {
		return nil, err
	}
	claim, err := k.Bus.Archive.Claim(ctx)
	return &job{k, claim, query.NewClient(k.Bus), source}, err
}

func refusal(format string, args ...any) error {
	return bus.Errorf(http.StatusConflict, format, args...)
}

// admit fails if a replica that is running could not read an archive, and otherwise keeps
// out any such that starts later. It returns the hosts that replicas run on.
func (k *Keeper) admit(ctx context.Context) (hosts []string, _ error) {
	beats, err := k.Bus.Heartbeats(ctx)
	for _, beat := range beats {
		if !beat.Archives {
			return nil, refusal("nothing was changed, since the %s on %s is too old to read an archive; restart it from a newer keepword first", beat.Role, beat.Host)
		}
		host, _, _ := strings.Cut(beat.Host, "/")
		hosts = append(hosts, host)
	}
	if err != nil {
		return nil, err
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), k.Bus.MarkArchived(ctx)
}

// ownFolder starts the name of the folder that an archive has to itself, within the place that it is given.
const ownFolder = "/keepword-"

// choosePlace has new files go to a folder or bucket, or for "" where they went last.
func (j *job) choosePlace(ctx context.Context, to string) error {
	to = strings.TrimRight(cmp.Or(to, j.Settings.To), "/")
	if n := len(j.Places); n > 0 && (to == "" || strings.HasPrefix(j.Places[n-1], to+ownFolder)) {
		return j.Bus.Archive.CheckPlace(ctx, j.Catalogue, j.Places[n-1])
	}
	hosts, err := j.admit(ctx)
	place := to + ownFolder + strings.ToLower(rand.Text()[:10])
	switch {
	case err != nil:
	case vault.IsBucket(to):
	case filepath.IsAbs(to):
		if _, missing := os.Stat(to); missing != nil { // It may be a disk that is not mounted.
			err = bus.Errorf(http.StatusBadRequest, "the archive's folder must exist already: %v", missing)
		}
	case to != "":
		err = bus.Errorf(http.StatusBadRequest, "the archive's place must be an absolute path or s3://BUCKET/PREFIX, not %.200q", to)
	case j.Bus.IsInFolder():
		place = bus.OwnPlace
	case len(hosts) > 1:
		err = refusal("the replicas run on %s, and each must reach the archive; give --to a bucket, or a folder that they share", strings.Join(hosts, " and "))
	default: // The other programs may have data folders of their own.
		place, err = filepath.Abs(j.Bus.Archive.Path(bus.OwnPlace) + place)
	}
	if err != nil {
		return err
	}
	return j.MoveTo(ctx, place)
}

// sign returns the heads of a checkpoint of everything stored so far and all that follows from it.
func (j *job) sign(ctx context.Context) (proof.Heads, error) {
	if _, err := j.services.Totals(ctx); err != nil {
		return nil, err
	}
	c, err := query.Sign.Ask(ctx, j.Bus, views.None{})
	if err != nil {
		return nil, err
	}
	return proof.Open(c, c.Key)
}

// checkSigned fails unless some subtrees, from a sequence on, are those of a signed head.
func (k *Keeper) checkSigned(ctx context.Context, head proof.Head, first uint64, subtrees func(add func(proof.Subtree)) error) error {
	var tree proof.Frontier
	addCover := func(first, last uint64) error {
		cover, err := k.cover(ctx, head.Stream, first, []uint64{last})
		for _, s := range cover {
			tree.AppendSubtree(s)
		}
		return err
	}
	// The notary's hashes need no trust, since only the right ones lead to the root.
	if err := addCover(1, first-1); err != nil {
		return err
	}
	if err := subtrees(tree.AppendSubtree); err != nil {
		return err
	}
	last := uint64(tree.Size)
	if err := addCover(last+1, uint64(head.Size)); err != nil {
		return err
	}
	if tree.Root() != head.Root {
		return refusal("records %d to %d of %s are not what was signed, so they stay where they are; `keepword replay` says more", first, last, head.Stream)
	}
	return nil
}

// cover is [proof.Hasher.Cover] for a stream. It needs the notary only for what is not forgotten.
func (k *Keeper) cover(ctx context.Context, stream string, first uint64, ends []uint64) (all []proof.Subtree, _ error) {
	catalogue, err := k.Bus.Archive.Catalogue(ctx)
	if err != nil {
		return nil, err
	}
	if ends[len(ends)-1] <= catalogue.Forgotten(stream) {
		return bundle.Forgotten(ctx, k.Bus.Archive, catalogue, stream).Cover(first, ends...)
	}
	for some := range slices.Chunk(ends, 2000) {
		cover, err := query.Cover.Ask(ctx, k.Bus, query.CoverRequest{Stream: stream, First: first, Ends: some})
		if err != nil {
			return nil, fmt.Errorf("get the hashes of %s: %w", stream, err)
		}
		all, first = append(all, cover...), some[len(some)-1]+1
	}
	return all, nil
}

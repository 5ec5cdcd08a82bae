package retention

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/service/daemon"
)

// A job is run once the oldest record is past its age by a share of that. Forgetting costs
// what is kept, so this way its cost for each message stays the same.
const lateShare = 10

// longestPause is between two tries of a job that keeps failing.
const longestPause = 15 * time.Minute

// Run archives and forgets as the settings ask, until ctx is done. A failure holds up
// nothing else, so it is logged and shown, and the job is tried again.
func (k *Keeper) Run(ctx context.Context) error {
	_ = os.RemoveAll(k.Folder.Path(scratchFolder)) // A kill may have left some. If this fails, they only take room.
	archive, forget := time.Duration(k.Settings.ArchiveAfter), time.Duration(k.Settings.ForgetAfter)
	if archive == 0 && forget == 0 {
		return nil
	}
	shortest := min(cmp.Or(archive, forget), cmp.Or(forget, archive))
	every := min(max(shortest/lateShare/2, time.Second), time.Minute)
	for pause, finished := every, false; daemon.Sleep(ctx, pause); {
		err := errors.Join(k.forgetIfDue(ctx, forget, finished), k.archiveIfDue(ctx, archive))
		finished = err == nil
		why := ""
		if err != nil && ctx.Err() == nil {
			why, pause = err.Error(), min(2*pause, longestPause)
			k.Log.Error().Err(err).Msg("old records stay where they are for now")
		} else {
			pause = every
		}
		k.failure.Store(&why)
	}
	return nil
}

// isDue reports whether the record of MESSAGES after a sequence is well past an age. For 0 none is.
func (k *Keeper) isDue(ctx context.Context, after uint64, age time.Duration) (bool, error) {
	if age == 0 {
		return false, nil
	}
	last, err := k.Bus.Messages.LastBefore(ctx, time.Now().Add(-age-age/lateShare))
	return last > after, err
}

func (k *Keeper) archiveIfDue(ctx context.Context, age time.Duration) error {
	c, err := k.Bus.Archive.Catalogue(ctx)
	if err != nil {
		return err
	}
	if due, err := k.isDue(ctx, c.Archived(events.StreamMessages), age); err != nil || !due {
		return err
	}
	newest, err1 := snapshot.Describe(c.Snapshot)
	end, err2 := k.Bus.Messages.End(ctx)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	// A snapshot costs all that is kept, so one is made only once that has grown by a quarter.
	grown := end.Seq-newest.Through > (newest.Through-c.Forgotten(events.StreamMessages))/4
	done, err := k.archive(ctx, ArchiveRequest{Before: time.Now().Add(-age).UTC()}, grown)
	if err == nil {
		k.Log.Info().Uint64("records", done.Records).Str("place", done.Status.Place).Msg("archived")
	}
	return err
}

// forgetIfDue also runs a job if the last one is not known to have finished.
func (k *Keeper) forgetIfDue(ctx context.Context, age time.Duration, finished bool) error {
	if age == 0 {
		return nil
	}
	oldest, err := k.Bus.Messages.Oldest(ctx)
	if err != nil {
		return err
	}
	if due, err := k.isDue(ctx, oldest-1, age); err != nil || !due && (finished || oldest == 1) {
		return err
	}
	if hold, err := k.hold(ctx); err != nil || hold != nil {
		return err
	}
	done, err := k.Forget(ctx, ForgetRequest{Before: time.Now().Add(-age).UTC(), By: "settings", Reason: "forget.after is " + k.Settings.ForgetAfter.String()})
	if err == nil {
		k.Log.Info().Uint64("messages", done.Messages).Time("before", done.Before).Msg("forgot")
	}
	return err
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/adapter/formats"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/text/screen"
)

const publishBytes = api.MaxBatchBytes / 4

// A publisher sends entries in batches, keeping their order.
type publisher struct {
	Stored   int               `json:"stored"`
	Rejected []report.Rejected `json:"rejected"`

	client api.Client
	batch  [][]byte
	bytes  int
}

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "publish FILE...", Short: "Send files of events, traces or transcripts, and return when they are stored", Args: arguments(1, -1),
		Example: "  keepword publish conversation.jsonl",
	}
	var source settings.Loader
	source.FileFlag(cmd.Flags())
	in := withInputs(cmd, &source)
	return withAnswer(cmd, printPublished, func(c api.Client, args []string) (result *publisher, _ error) {
		rules, err := c.Rules(cmd.Context())
		if err != nil {
			return result, err
		}
		s, err := source.Load(folderSettings(cmd))
		if err == nil {
			err = in.open(args, rules, s)
		}
		if errors.Is(err, formats.ErrOldRules) {
			return result, fmt.Errorf("%w; run `keepword upgrade`", err)
		}
		if err != nil {
			return result, err
		}
		p := &publisher{client: c}
		err = p.send(cmd.Context(), in.files)
		in.Close()
		if err == nil && p.Stored+len(p.Rejected) == 0 && in.files.OnlyObserved() {
			err = errNoMessage
		}
		if err != nil && p.Stored > 0 {
			err = fmt.Errorf("stopped after %s; publishing again is safe, since repeats are dropped: %w", screen.Count(p.Stored, "event"), err)
		}
		return p, cmp.Or(err, against(len(p.Rejected) > 0))
	})
}

func (p *publisher) send(ctx context.Context, files *formats.Set) error {
	for e, err := range files.Entries() {
		switch {
		case err != nil:
		case e.Invalid != nil:
			err = p.reject(ctx, e)
		default:
			p.batch, p.bytes = append(p.batch, e.Text), p.bytes+len(e.Text)
			if len(p.batch) == bus.MaxBatch || p.bytes >= publishBytes {
				err = p.flush(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
	return p.flush(ctx)
}

func (p *publisher) flush(ctx context.Context) error {
	if len(p.batch) == 0 {
		return nil
	}
	err := p.client.Publish(ctx, p.batch...)
	for api.HasStatus(err, http.StatusTooManyRequests) && daemon.Sleep(ctx, time.Second) {
		err = p.client.Publish(ctx, p.batch...)
	}
	if err != nil {
		return err
	}
	p.Stored += len(p.batch)
	p.batch, p.bytes = nil, 0
	return nil
}

// reject sends a bad entry by itself, so that the record keeps it with its reason.
func (p *publisher) reject(ctx context.Context, e eventfile.Entry) error {
	if err := p.flush(ctx); err != nil {
		return err
	}
	p.Rejected = append(p.Rejected, report.Rejected{File: e.File, Line: e.Line, Field: e.Invalid.Field, Reason: e.Invalid.Error()})
	if e.Converted {
		return nil // It was never a message, and may hold what would have been masked.
	}
	err := p.client.Publish(ctx, e.Text)
	if api.HasStatus(err, http.StatusBadRequest) || api.HasStatus(err, http.StatusRequestEntityTooLarge) {
		return nil
	}
	return err
}

func printPublished(out *screen.Printer, p *publisher) {
	for _, r := range p.Rejected {
		out.Line("%s: %s", r.Place(), r.Reason)
	}
	if len(p.Rejected) > 0 {
		out.Line("Stored %s, and rejected %d.", screen.Count(p.Stored, "event"), len(p.Rejected))
	} else {
		out.Line("Stored %s.", screen.Count(p.Stored, "event"))
	}
}

// folderSettings returns the path of the data folder's settings, or "" unless this user may read them.
func folderSettings(cmd *cobra.Command) string {
	file, err := os.Open(filepath.Join(cmd.Flag("data").Value.String(), settings.File))
	if err != nil {
		return ""
	}
	defer file.Close()
	return file.Name()
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/text/screen"
)

// withPools adds the flags that say which requests an agent takes beside its own.
func withPools(cmd *cobra.Command, p *events.Pools) {
	cmd.Flags().StringArrayVar(&p.Roles, "role", nil, "also take what is sent to role:NAME")
	cmd.Flags().StringArrayVar(&p.Capabilities, "capability", nil, "also take what is sent to capability:NAME")
	cmd.Flags().BoolVar(&p.Untargeted, "untargeted", false, "also take requests that have no target")
}

// A watcher prints what a channel or an inbox gets.
type watcher struct {
	out      *output
	read     func(context.Context, events.Paging) (events.Page, error)
	all      bool
	noFollow bool
}

func watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch [CHANNEL]", Short: "Follow a channel, or an agent's inbox, with findings as they happen", Args: arguments(0, 1),
		Long: "Follow a channel, with findings as they happen. With --agent and no CHANNEL, follow that agent's inbox;\n" +
			"with neither, the channel main. An agent's token needs --agent. --json prints one item a line.",
		Example: "  keepword watch shop\n  keepword watch --agent welder --role repairs --all --json",
	}
	w := watcher{out: withOutput(cmd)}
	var pools events.Pools
	agent := withAgent(cmd, "whose inbox")
	withPools(cmd, &pools)
	cmd.Flags().BoolVar(&w.all, "all", false, "start from the beginning, and not from now")
	cmd.Flags().BoolVar(&w.noFollow, "no-follow", false, "print all there is so far, and stop")
	return withRemote(cmd, func(c api.Client, args []string) error {
		a := api.Agent{Client: c, Name: cmp.Or(*agent, "operator")}
		channel := append(args, events.DefaultChannel)[0]
		what := "the channel " + channel
		w.read = func(ctx context.Context, p events.Paging) (events.Page, error) {
			return a.Channel(ctx, events.ChannelRequest{Channel: channel, Paging: p})
		}
		if len(args) == 0 && *agent != "" {
			what = a.Name + "'s inbox"
			w.read = func(ctx context.Context, p events.Paging) (events.Page, error) {
				return a.Inbox(ctx, events.InboxRequest{Pools: pools, Paging: p})
			}
		} else if len(pools.Roles)+len(pools.Capabilities) > 0 || pools.Untargeted {
			return errors.New("--role, --capability and --untargeted are for an inbox: give --agent and no CHANNEL")
		}
		err := w.run(cmd.Context(), what)
		if cmd.Context().Err() == nil {
			return err
		}
		return nil
	})
}

func (w watcher) run(ctx context.Context, what string) error {
	var paging events.Paging
	if !w.all && !w.noFollow {
		paging.After = events.FromNow
	}
	page, err := w.read(ctx, paging)
	if err == nil && !w.noFollow {
		note(w.out.cmd, "Watching %s. Ctrl-C stops it.", what)
		paging.Wait = events.Duration(events.MaxWait)
	}
	for err == nil && (len(page.Items) > 0 || !w.noFollow) {
		for _, item := range page.Items {
			if err := w.print(item); err != nil {
				return err
			}
		}
		paging.After = page.Next
		page, err = w.readPatiently(ctx, paging)
	}
	return err
}

// readPatiently waits for a keepword that was there a moment ago to come back.
func (w watcher) readPatiently(ctx context.Context, paging events.Paging) (events.Page, error) {
	for told := false; ; told = true {
		page, err := w.read(ctx, paging)
		problem, _ := errors.AsType[*api.Problem](err)
		gone := errors.Is(err, syscall.ECONNREFUSED) || errors.As(err, new(*url.Error)) || problem != nil && problem.Status >= http.StatusTooManyRequests
		if !gone || w.noFollow || ctx.Err() != nil {
			return page, err
		}
		if !told {
			note(w.out.cmd, "waiting for keepword to come back: %v", err)
		}
		daemon.Sleep(ctx, 500*time.Millisecond)
	}
}

func (w watcher) print(item events.Item) error {
	stdout := w.out.cmd.OutOrStdout()
	if w.out.json {
		return screen.JSONLine(stdout, item)
	}
	p := screen.New(stdout)
	switch m, f, r := item.Message, item.Finding, item.Rejection; {
	case f != nil:
		p.Line("%s  %s  ! %s: %s", report.When(f.Time), place(f.Channel, f.CorrelationID), f.ID, f.Text)
	case r != nil:
		p.Line("%s  %s  ! rejected: %s", report.When(r.Time), r.Channel, r.Reason)
	case m != nil && m.Redacted:
		p.Line("[message %d was redacted]", m.Seq)
	case m != nil && m.Unreadable:
		p.Line("[message %d is in the archive, which cannot be read; `keepword status` says why]", m.Seq)
	case m != nil:
		text := strings.TrimSuffix(fmt.Sprintf("%s: %.200s", saying(*m), strings.Join(strings.Fields(m.Content), " ")), ": ")
		p.Line("%s  %s  %s", report.When(m.Stored), place(m.Channel, m.CorrelationID), text)
	}
	return p.Err()
}

func place(channel, correlationID string) string {
	return strings.TrimSpace(channel + " " + correlationID)
}

// saying returns who said which word to whom.
func saying(m events.Received) string {
	text := m.Sender + " " + string(m.Word)
	if m.Inferred {
		text += " (inferred)"
	}
	switch m.Word {
	case events.WordCommand, events.WordQuery, events.WordHandoff:
		return text + " → " + cmp.Or(m.Target, "anyone")
	case events.WordReview:
		return text + " (" + string(m.Verdict) + ")"
	}
	return text
}

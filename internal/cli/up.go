package cli

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/cli/demo"
	"github.com/keepword/keepword/internal/cli/up"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/front/server"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/text/screen"
)

func upCommand() *cobra.Command {
	var o up.Options
	var source settings.Loader
	var withDemo bool
	cmd := &cobra.Command{
		Use: "up", Short: "Run NATS and every service in one process", Args: arguments(0, 0),
		Example: "  keepword up --demo\n  keepword up --data /var/lib/keepword --default-timeout 15m",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if withDemo && !cmd.Flags().Changed("data") && os.Getenv("KEEPWORD_DATA") == "" {
				// The record is for good, so the demo stays out of the real one.
				temp, err := os.MkdirTemp("", "keepword-demo-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(temp)
				o.Folder = daemon.Folder(temp)
			}
			if o.Settings, err = source.Load(o.Folder.Path(settings.File)); err != nil {
				return err
			}
			if withDemo && (o.Admission.Closed || cmd.Flags().Changed("tls-cert")) {
				return errors.New("the demo's agents have no credentials or certificates, so it runs only in open mode, without TLS")
			}
			o.Log = daemon.NewLog(cmd.ErrOrStderr())
			err = up.Run(cmd.Context(), o, func(ctx context.Context, sys up.System) error {
				o.Log.Info().Str("link", sys.SignIn).Msgf("this link signs the operator in to the dashboard, once and within %.0f minutes", server.LinkTime.Minutes())
				o.Log.Info().Str("http", sys.URL).Str("nats", sys.NATSURL).Str("data", string(o.Folder)).Msg("ready")
				if withDemo {
					return runDemo(ctx, screen.New(cmd.OutOrStdout()), sys)
				}
				return nil
			})
			if err == nil {
				o.Log.Info().Msg("stopped")
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&withDemo, "demo", false, "also run a small team of agents, in a temporary folder unless --data is given")
	o.Folder.Flag(flags)
	flags.StringVar(&o.HTTP, "http", api.DefaultAddr, "the address for HTTP")
	flags.StringVar(&o.NATS, "nats", "127.0.0.1:4222", "the address for NATS")
	flags.StringSliceVar(&o.Without, "without", nil, "leave out a service that you run yourself, such as attestor")
	flags.BoolVar(&o.NoSync, "no-sync", false, "acknowledge messages before they are on disk: faster, but a power cut can lose two minutes")
	flags.Var(rulesFlag{&o.Rules}, "rules", "the version of the rules that a new folder starts on (default the newest)")
	o.Admission.Flags(flags)
	source.Flags(flags)
	source.ReceiverFlags(flags)
	source.RetentionFlags(flags)
	source.IdentityFlags(flags)
	return cmd
}

// runDemo plays the demo's team, and prints each finding as it is recorded.
func runDemo(ctx context.Context, p *screen.Printer, sys up.System) error {
	p.Heading("A team of scripted agents is at work:")
	p.Table("  ", demo.Cast)
	p.Heading("The dashboard is at %s", sys.URL)
	p.Line("To act from it, sign in at %s", sys.SignIn)
	p.Line("Findings appear below as they happen. Try `keepword report` beside this; Ctrl-C stops it.")

	var printing sync.Mutex // Guards p, since each stream has a goroutine.
	tasks := []daemon.Task{func(ctx context.Context) error { return demo.Run(ctx, sys.NATSURL) }}
	for _, stream := range []*bus.Stream{sys.Bus.Commitments, sys.Bus.Attestations} {
		end, err := stream.End(ctx)
		if err != nil {
			return err
		}
		tasks = append(tasks, func(ctx context.Context) error {
			return stream.Tail(ctx, end.Seq+1, func(r bus.Record) error {
				fact, err := r.Fact()
				if f, ok := fact.Body.(events.Finding); ok {
					printing.Lock()
					defer printing.Unlock()
					p.Heading("%s  %s (%s)", f.Time.Local().Format("15:04:05"), f.Kind.Title(), f.Kind)
					p.Line("  %s", f.Text)
				}
				return err
			})
		})
	}
	return daemon.Together(ctx, tasks...)
}

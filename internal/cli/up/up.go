// Package up runs a NATS server and every service in one process.
package up

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/server"
	"github.com/keepword/keepword/internal/state/disk"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/alert"
	"github.com/keepword/keepword/internal/service/attestor"
	"github.com/keepword/keepword/internal/service/backup"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/ingest"
	"github.com/keepword/keepword/internal/service/persister"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/service/verifier"
)

// drainTime is how long the services get to catch up once the front has closed.
// What they leave is safe in the streams.
const drainTime = 10 * time.Second

// Options say what to run, and where.
type Options struct {
	Folder    daemon.Folder
	HTTP      string
	NATS      string
	NoSync    bool
	Rules     events.Rules // For a new folder; 0 for the newest.
	Admission server.Admission
	Without   []string // Services that another process runs.
	Settings  settings.Settings
	Log       zerolog.Logger
}

// A System is what is running.
type System struct {
	URL     string // Of the HTTP front.
	SignIn  string // A link that signs the operator in to the dashboard, once.
	NATSURL string
	Token   string
	Bus     *bus.Bus
}

// A service is one of the programs that up stands in for.
type service struct {
	name string
	run  func(context.Context, daemon.Env) error
}

func (o Options) services() ([]service, error) {
	mirror, err := persister.New(os.Getenv)
	if err != nil && !slices.Contains(o.Without, query.Persister) {
		return nil, err
	}
	all := []service{
		{views.Ingest, func(ctx context.Context, env daemon.Env) error { return ingest.Run(ctx, env, o.Settings) }},
		{views.Attestor, func(ctx context.Context, env daemon.Env) error { return attestor.Run(ctx, env, nil, o.Settings.Checks) }},
		{views.Verifier, func(ctx context.Context, env daemon.Env) error { return verifier.Run(ctx, env, o.Settings) }},
		{query.Persister, mirror.Run},
	}
	var names []string
	for _, s := range all {
		names = append(names, s.name)
	}
	for _, name := range o.Without {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--without %s: the services are %s", name, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(all, func(s service) bool { return slices.Contains(o.Without, s.name) }), nil
}

// Run runs the system until ctx is done or beside fails, and then drains it. It
// calls beside once the system takes messages.
func Run(ctx context.Context, o Options, beside func(context.Context, System) error) error {
	services, err := o.services()
	if err != nil {
		return err
	}
	if err := o.Admission.CheckAddr(o.NATS); err != nil {
		return fmt.Errorf("--nats: %w", err)
	}
	if backup.Interrupted(o.Folder) {
		return fmt.Errorf("a restore into %s has not finished; if it was stopped, run `keepword restore` again", o.Folder)
	}
	unlock, err := lock(o.Folder)
	if err != nil {
		return err
	}
	defer unlock()
	if err := disk.CheckFloor(string(o.Folder)); err != nil {
		return err
	}
	daemon.LimitMemory()
	listener, err := o.Admission.Listen(o.HTTP)
	if err != nil {
		return err
	}
	defer listener.Close()

	sys := System{URL: o.Admission.URL(listener)}
	if sys.Token, err = o.Folder.EnsureToken(); err != nil {
		return err
	}
	o.Admission.Token, o.Admission.Grants = sys.Token, new(access.Registry)
	broker, err := embedded.Start(embedded.Options{
		Closed: o.Admission.Closed, Grants: o.Admission.Grants, TLS: o.Admission.TLS, Hold: true,
		Dir: o.Folder.Path("nats"), Addr: o.NATS, Token: sys.Token, NoSync: o.NoSync, Log: o.Log.With().Str("service", "nats").Logger(),
	})
	if err != nil {
		return err
	}
	defer broker.Stop()
	sys.NATSURL = broker.URL()
	link := daemon.Link{Token: sys.Token, Options: []nats.Option{broker.InProcess()}, Bus: bus.Options{Writes: bus.Synced, Rules: o.Rules, Dir: string(o.Folder), Folder: string(o.Folder)}}
	if o.NoSync {
		link.Bus.Writes = bus.NotSynced
	}
	if sys.Bus, err = link.Open(ctx, "up", o.Log); sys.Bus == nil {
		return err
	}
	defer sys.Bus.Conn.Close()
	if err := o.checkRules(ctx, sys.Bus); err != nil {
		return err
	}
	if err := o.Admission.Grants.Load(ctx, sys.Bus); err != nil {
		return err
	}
	o.Admission.Grants.Changed = broker.Evict
	if err := sys.Bus.NoteOutage(ctx); err != nil {
		return err
	}
	broker.Admit(func() {
		if err := sys.Bus.RecordOutage(ctx); err != nil && ctx.Err() == nil {
			o.Log.Warn().Err(err).Msg("what fell due while keepword was down may be held against its obligor; `keepword amend void` undoes that")
		}
	})
	return daemon.Together(ctx, sys.Bus.KeepReserve, broker.CutOffFloods, func(ctx context.Context) error {
		return o.serve(ctx, sys, services, listener, beside)
	})
}

// checkRules fails if the folder is on other rules than those asked for.
func (o Options) checkRules(ctx context.Context, b *bus.Bus) error {
	inForce, err := b.Rules(ctx)
	switch {
	case err != nil:
		return err
	case o.Rules != 0 && o.Rules != inForce:
		return fmt.Errorf("--rules %s is for a new folder, and %s is on rules %s; leave the flag out, and to go up run `keepword upgrade`", o.Rules, o.Folder, inForce)
	case inForce < events.NewestRules:
		o.Log.Info().Msgf("this system stays on rules %s until you run `keepword upgrade`", inForce)
	}
	return nil
}

// serve starts the services and then the front, and stops them in the other order.
func (o Options) serve(ctx context.Context, sys System, services []service, listener net.Listener, beside func(context.Context, System) error) error {
	ctx, stopFront := context.WithCancel(ctx)
	defer stopFront()
	running, stopServices := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServices()

	var starting sync.WaitGroup
	var tasks []daemon.Task
	for _, s := range services {
		starting.Add(1)
		env := daemon.Env{Bus: sys.Bus, Folder: o.Folder, Log: o.Log.With().Str("service", s.name).Logger(), Started: sync.OnceFunc(starting.Done)}
		tasks = append(tasks, func(ctx context.Context) error {
			defer env.Started()
			defer stopFront() // A service returns early only if it cannot go on.
			if s.name != views.Ingest {
				return s.run(ctx, env)
			}
			return alert.Beside(ctx, env, o.Settings.Alerts, sys.URL, func(ctx context.Context) error { return s.run(ctx, env) })
		})
	}
	stopped := make(chan error, 1)
	go func() {
		stopped <- daemon.Together(running, tasks...)
		stopServices()
	}()
	starting.Wait()

	var err error
	if ctx.Err() == nil {
		link, path := server.NewSignInLink(time.Now())
		o.Admission.Link, sys.SignIn = link, sys.URL+path
		err = daemon.Together(ctx,
			func(ctx context.Context) error {
				return server.Serve(ctx, daemon.Env{Bus: sys.Bus, Folder: o.Folder, Log: o.Log}, listener, o.Admission, o.Settings)
			},
			func(ctx context.Context) error { return beside(ctx, sys) })
		o.drain(running, sys.Bus, services)
	}
	stopServices()
	return errors.Join(err, <-stopped)
}

// drain waits for each stage to catch up with what is stored.
func (o Options) drain(ctx context.Context, b *bus.Bus, services []service) {
	ctx, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	for _, s := range services {
		if s.name == query.Persister {
			continue // Stopping never waits for Cathedral.
		}
		_, err := views.Totals[s.name].AskAlone(ctx, query.NewClient(b).Reader, views.None{})
		if errors.Is(err, context.DeadlineExceeded) {
			o.Log.Warn().Str("service", s.name).Msg("stopping before it has caught up; it will go on from here at the next start")
		}
	}
}

// lock claims the folder. The system drops the lock if the process dies.
func lock(folder daemon.Folder) (unlock func(), _ error) {
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	file := flock.New(folder.Path("lock"))
	locked, err := file.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another `keepword up` is already running on the data folder %s; stop it, or give this one its own --data", folder)
	}
	return func() { _ = file.Close() }, nil
}

package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

// A Link says how to reach NATS.
type Link struct {
	URL     string
	Token   string // Sent unless the URL has credentials of its own.
	Options []nats.Option
	Bus     bus.Options

	creds, ca, cert, key string
	monitor              string
}

// Flags adds the flags for a server of the user's own.
func (l *Link) Flags(flags *pflag.FlagSet) {
	text := func(p *string, name, fallback, usage string) {
		variable := "KEEPWORD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		flags.StringVar(p, name, cmp.Or(os.Getenv(variable), fallback), usage+" ("+variable+")")
	}
	text(&l.URL, "nats", cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), "the NATS servers' URLs, apart by commas")
	text(&l.creds, "nats-creds", "", "a NATS credentials file")
	text(&l.ca, "nats-ca", "", "the certificate authority to trust for NATS")
	text(&l.cert, "nats-cert", "", "a client certificate for NATS")
	text(&l.key, "nats-key", "", "that certificate's key")
	text(&l.monitor, "nats-monitor", "", "the servers' monitoring URLs, to learn whether they sync writes")
	text(&l.Bus.Prefix, "prefix", events.DefaultPrefix, "the first token of every subject, and the start of the streams' names")
	flags.IntVar(&l.Bus.Replicas, "replicas", 1, "copies of each stream")
}

// security returns the options for credentials and TLS. They are tried at once,
// since a file that is missing is no reason to wait for the server.
func (l Link) security() (options []nats.Option, _ error) {
	switch {
	case l.creds != "":
		options = append(options, nats.UserCredentials(l.creds))
	case l.Token != "" && !strings.Contains(l.URL, "@"):
		options = append(options, nats.Token(l.Token))
	}
	if l.ca != "" {
		options = append(options, nats.RootCAs(l.ca))
	}
	if l.cert != "" || l.key != "" {
		options = append(options, nats.ClientCert(l.cert, l.key))
	}
	for _, option := range options {
		if err := option(new(nats.Options)); err != nil {
			return nil, err
		}
	}
	return options, nil
}

// durability asks each server's monitoring port whether it syncs every write.
func (l Link) durability(ctx context.Context) bus.Durability {
	for base := range strings.SplitSeq(l.monitor, ",") {
		var varz struct {
			JetStream struct {
				Config *struct {
					SyncAlways bool `json:"sync_always"`
				} `json:"config"`
			} `json:"jetstream"`
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(base, "/")+"/varz", nil)
		if err != nil {
			return bus.Unknown
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return bus.Unknown
		}
		err = json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &varz)
		_ = response.Body.Close()
		if err != nil || varz.JetStream.Config == nil {
			return bus.Unknown
		}
		if !varz.JetStream.Config.SyncAlways {
			return bus.NotSynced
		}
	}
	return bus.Synced
}

// Open waits for the server and its streams. The connection then reconnects
// for ever. If ctx is done first, both results are nil.
func (l Link) Open(ctx context.Context, name string, log zerolog.Logger) (b *bus.Bus, _ error) {
	options := append([]nats.Option{
		nats.Name("keepword " + name), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// A server that is paused keeps its sockets open, so only silence shows it.
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3),
		// A write that was held back must fail, not land after it was given up.
		nats.ReconnectBufSize(-1),
		// Every query makes such a queue for the parts of its answer, and the default takes 512 KiB.
		nats.SyncQueueLen(1024),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn().Err(err).Msg("lost NATS; reconnecting")
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn().Err(err).Msg("NATS reported an error") }),
	}, l.Options...)
	security, err := l.security()
	if err != nil {
		return nil, err
	}
	options, l.Bus.Log = append(options, security...), log
	err = bus.Retry(ctx, log, "waiting for NATS", func() error {
		conn, err := nats.Connect(l.URL, options...)
		if errors.Is(err, nats.ErrAuthorization) {
			return bus.Permanent(fmt.Errorf("NATS refused the credentials; for `keepword up`, give its data folder or set KEEPWORD_TOKEN: %w", err))
		}
		if err != nil {
			return err
		}
		opening, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if l.monitor != "" {
			l.Bus.Writes = l.durability(opening)
		}
		if b, err = bus.Open(opening, conn, l.Bus); err != nil {
			if denied := conn.LastError(); errors.Is(denied, nats.ErrPermissionViolation) {
				err = bus.Permanent(errors.New("NATS does not let this user reach JetStream; for `keepword up`, give its data folder or set KEEPWORD_TOKEN"))
			}
			conn.Close()
		}
		return err
	})
	if b != nil && b.Messages.Copies > 1 {
		go watchForSplit(b.Conn, security, log)
	}
	return b, err
}

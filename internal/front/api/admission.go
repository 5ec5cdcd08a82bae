package api

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/internal/bus/access"
)

// An Admission says who may come in, and how.
type Admission struct {
	Token  string // The operator's.
	Grants *access.Registry
	// Closed admits nobody without a credential. Otherwise anyone may speak in
	// any name, which is allowed only on loopback.
	Closed bool
	TLS    *tls.Config // Set by Listen, from the flags.

	cert, key string
}

// Flags adds the flags that close the door and give it TLS.
func (d *Admission) Flags(flags *pflag.FlagSet) {
	flags.BoolVar(&d.Closed, "require-credentials", false, "admit nobody without a credential, which allows any address")
	flags.StringVar(&d.cert, "tls-cert", "", "serve TLS with this certificate")
	flags.StringVar(&d.key, "tls-key", "", "that certificate's key")
}

// CheckAddr refuses an address that other machines could reach, unless the door is closed.
func (d *Admission) CheckAddr(addr string) error {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return fmt.Errorf("%q is not HOST:PORT", addr)
	}
	if !d.Closed && !isLoopback(host) {
		return fmt.Errorf("%q is not a loopback address such as 127.0.0.1, so it needs --require-credentials", addr)
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Listen binds the front's address.
func (d *Admission) Listen(addr string) (net.Listener, error) {
	if err := d.CheckAddr(addr); err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	if d.cert != "" || d.key != "" {
		pair, err := tls.LoadX509KeyPair(d.cert, d.key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		d.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w (--http sets the address)", err)
	}
	if d.TLS != nil {
		listener = tls.NewListener(listener, d.TLS)
	}
	return listener, nil
}

// URL returns where a listener from [Admission.Listen] is reached.
func (d *Admission) URL(listener net.Listener) string {
	if d.TLS != nil {
		return "https://" + listener.Addr().String()
	}
	return "http://" + listener.Addr().String()
}

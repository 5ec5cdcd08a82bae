package server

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
	Link   *SignInLink // Nil for none.

	cert, key string
}

// Flags adds the flags that require credentials and turn TLS on.
func (a *Admission) Flags(flags *pflag.FlagSet) {
	flags.BoolVar(&a.Closed, "require-credentials", false, "admit nobody without a credential, which allows any address")
	flags.StringVar(&a.cert, "tls-cert", "", "serve TLS with this certificate")
	flags.StringVar(&a.key, "tls-key", "", "that certificate's key")
}

// CheckAddr refuses an address that other machines could reach, unless credentials are required.
func (a *Admission) CheckAddr(addr string) error {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return fmt.Errorf("%q is not HOST:PORT", addr)
	}
	if !a.Closed && !isLoopback(host) {
		return fmt.Errorf("%q is not a loopback address such as 127.0.0.1, so it needs --require-credentials", addr)
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Listen binds the front's address.
func (a *Admission) Listen(addr string) (net.Listener, error) {
	if err := a.CheckAddr(addr); err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	if a.cert != "" || a.key != "" {
		pair, err := tls.LoadX509KeyPair(a.cert, a.key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		a.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w (--http sets the address)", err)
	}
	if a.TLS != nil {
		listener = tls.NewListener(listener, a.TLS)
	}
	return listener, nil
}

// URL returns where a listener from [Admission.Listen] is reached.
func (a *Admission) URL(listener net.Listener) string {
	if a.TLS != nil {
		return "https://" + listener.Addr().String()
	}
	return "http://" + listener.Addr().String()
}

package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

// selfSigned returns the paths of a certificate for either end of a loopback
// connection, and of its key.
func selfSigned(t *testing.T) (cert, key string) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	write := func(kind string, der []byte) string {
		return writeFile(t, "tls.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestUpServesTLS(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	s := up(t, "--require-credentials", "--tls-cert", cert, "--tls-key", key)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(cert)))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer client.CloseIdleConnections()
	call := func(token, method, path, body string) string {
		request := must(http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return string(must(io.ReadAll(response.Body)))
	}
	wantText(t, s.URL, "https://")
	welder := parse[api.Credential](t, call(s.token(), http.MethodPost, "/v1/grants", `{"name": "welder", "role": "agent", "channels": ["shop"]}`)).Token
	call(s.token(), http.MethodPost, "/v1/events", lines(command("welder", "j1")))

	_, js := s.connect(append(asAgent("welder", welder), nats.RootCAs(cert))...)
	done := msg("welder", events.WordDone, "j1")
	must(js.Publish(t.Context(), done.Subject(events.DefaultPrefix), must(done.Encode())))
	wantText(t, call(welder, http.MethodGet, "/v1/attestations?channel=shop", ""), "SOUND")
	wantText(t, call("a guess", http.MethodGet, "/v1/attestations?channel=shop", ""), "401")

	// Neither port will do without TLS, and so without trust in the certificate.
	if _, err := nats.Connect(strings.Replace(s.NATS, "tls:", "nats:", 1), asAgent("welder", welder)...); err == nil {
		t.Error("NATS took a client that does not trust the certificate")
	}
	s.URL = strings.Replace(s.URL, "https:", "http:", 1)
	s.wantStatus(400, "HTTPS", http.MethodGet, "/readyz", "")
}

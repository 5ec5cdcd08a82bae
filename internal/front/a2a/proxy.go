// Package a2a is a proxy in front of an agent that speaks the Agent2Agent protocol,
// version 0.3 or 1.0, over JSON-RPC. It passes calls and answers on as they are, but
// for the addresses in the agent's card, and puts the tasks on the record.
package a2a

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"mime"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/keepword/keepword/internal/front/recorder"
)

const (
	// maxBodyBytes is the most that is read of a call, an answer or one event of a stream.
	// What is longer passes unread.
	maxBodyBytes = 16 << 20
	// drainTimeout is how long calls in flight get once the proxy is told to stop.
	drainTimeout = 2 * time.Second
)

// A Proxy passes each request to the same path at its agent's host, and to no other host.
type Proxy struct {
	recorder.Config
	Agent   *url.URL
	Public  *url.URL // Where clients reach the proxy. If it is nil, each request's Host says.
	Channel string   // If it is empty, each context is a channel.
}

// ParseURL reads the address of an agent, or of its card.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the URL must look like http://127.0.0.1:9999")
	case u.User != nil || u.RawQuery != "":
		return nil, errors.New("the URL may hold no password and no query: each client brings its own")
	}
	base, _ := cutCardPath(u.Path)
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(base, "/")}, nil
}

// Serve takes calls until ctx is done. Tasks that are still open then end in CANCEL.
func (p Proxy) Serve(ctx context.Context, listener net.Listener) error {
	r := recorder.Start(p.Config)
	defer r.Close()
	tasks := newTracker(r, p.Channel)
	defer tasks.close()

	addr, _ := listener.Addr().(*net.TCPAddr)
	h := &handler{Proxy: p, tasks: tasks, localOnly: p.Public == nil && addr != nil && addr.IP.IsLoopback()}
	h.warnOfUnread = sync.OnceFunc(func() {
		p.Warn("keepword: warning: a POST went through unrecorded, since it is not one JSON-RPC call of at most %d MiB", maxBodyBytes>>20)
	})
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	_ = server.Shutdown(draining) // A stream may never end by itself.
	return server.Close()
}

type handler struct {
	Proxy
	tasks        *tracker
	localOnly    bool
	warnOfUnread func()
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The agent sees only its own name as the Host, so it cannot turn away a web page
	// whose name has been pointed at this machine.
	if name := (&url.URL{Host: r.Host}).Hostname(); h.localOnly && name != "localhost" && !net.ParseIP(name).IsLoopback() {
		http.Error(w, "this proxy answers only as localhost; give it --public-url to use another name", http.StatusMisdirectedRequest)
		return
	}
	target := &url.URL{Scheme: h.Agent.Scheme, Host: h.Agent.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	var c call
	if r.Method == http.MethodPost {
		if c = readCall(peek(&r.Body)); c.Method == "" {
			h.warnOfUnread()
		}
	}
	x := h.tasks.begin(c, target, r.Header)
	defer x.end()

	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL, p.Out.Host = target, ""
			p.Out.Header.Del("Accept-Encoding") // The transport then asks for what it can unpack.
		},
		ModifyResponse: func(response *http.Response) error {
			h.observe(r, c, x, response)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if r.Context().Err() == nil {
				x.fail(recorder.Abandoned(recorder.Text{Note: "no answer came from the agent", Said: err.Error()}))
			}
			http.Error(w, "no answer came from the agent behind this proxy", http.StatusBadGateway)
		},
		ErrorLog: log.New(io.Discard, "", 0), // A broken stream is the client's to report.
	}
	proxy.ServeHTTP(w, r)
}

// observe reads a response ahead of the client, so that the client's next call finds it known.
func (h *handler) observe(r *http.Request, c call, x *exchange, response *http.Response) {
	_, isCard := cutCardPath(r.URL.Path)
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	switch location, err := response.Location(); {
	case err == nil && response.StatusCode/100 == 3:
		if location.Host == h.Agent.Host {
			response.Header.Set("Location", h.relocate(r, location.String()))
		}
		x.redirected()
	case isCard && r.Method == http.MethodGet && response.StatusCode == http.StatusOK:
		replaceBody(response, rewriteCard(peek(&response.Body), func(u string) string { return h.relocate(r, u) }))
	case c.kind == getCard:
		replaceBody(response, rewriteCardResult(peek(&response.Body), func(u string) string { return h.relocate(r, u) }))
	case c.kind == other:
	case mediaType == "text/event-stream" && response.StatusCode == http.StatusOK:
		x.beginStream()
		stream := &eventStream{each: func(data []byte) { x.take(c.readAnswer(http.StatusOK, data)) }}
		response.Body = readCloser{io.TeeReader(response.Body, stream), response.Body}
	default:
		if body := peek(&response.Body); r.Context().Err() == nil {
			x.take(c.readAnswer(response.StatusCode, body))
		}
	}
}

// relocate returns the proxy's address for one of the agent's.
func (h *handler) relocate(r *http.Request, address string) string {
	base := "http://" + r.Host
	if h.Public != nil {
		base = h.Public.String()
	}
	u, err := url.Parse(address)
	if err != nil {
		return base
	}
	return base + u.RequestURI()
}

type readCloser struct {
	io.Reader
	io.Closer
}

// peek returns all of a body and leaves it to be read again. It returns nil if the
// body is too long or breaks off.
func peek(body *io.ReadCloser) []byte {
	start, err := io.ReadAll(io.LimitReader(*body, maxBodyBytes+1))
	rest := io.Reader(*body)
	if err != nil {
		rest = failedReader{err}
	}
	*body = readCloser{io.MultiReader(bytes.NewReader(start), rest), *body}
	if err != nil || len(start) > maxBodyBytes {
		return nil
	}
	return start
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

// replaceBody does nothing if body is nil.
func replaceBody(response *http.Response, body []byte) {
	if body != nil {
		response.Body, response.ContentLength = readCloser{bytes.NewReader(body), response.Body}, int64(len(body))
		response.Header.Set("Content-Length", strconv.Itoa(len(body)))
		response.Header.Del("Etag")
	}
}

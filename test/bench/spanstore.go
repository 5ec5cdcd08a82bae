package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os/exec"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/adapter/otlp"
	"github.com/keepword/keepword/internal/bus"
)

// The span store is the limit for a receiver of OTLP. It has keepword's server
// and decoder, and stores each request whole once its spans have been decoded.

func (b *bench) spanStore(ctx context.Context) (*system, error) {
	return b.launch(ctx, func(dir string) *exec.Cmd { return playing(ctx, roleSpanStore, dir) })
}

func runSpanStore(ctx context.Context, b *bus.Bus, ready *zerolog.Event) error {
	if _, err := b.Spans(ctx, true); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := storeRequest(b, r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	ready.Str("http", "http://"+listener.Addr().String()).Msg("ready")
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func storeRequest(b *bus.Bus, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = otlp.ReadProto(body, func(otlp.Span) error { return nil })
	}
	if err == nil {
		_, err = b.Publish(r.Context(), &nats.Msg{Subject: b.Subject("spans", "all", "all"), Data: body})
	}
	return err
}

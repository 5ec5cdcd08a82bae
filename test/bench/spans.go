package main

import (
	"bytes"
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/keepword/keepword/internal/adapter/otlp"
)

const (
	exportSpans = 512 // In one request, as OpenTelemetry's SDKs batch them.
	exporters   = 4
)

// spans measures OTLP spans a second: until every request is acknowledged, and
// until every trace is in MESSAGES.
func (b *bench) spans(ctx context.Context) error {
	spans, messages := newTraffic().traces(b.size(100_000))
	var requests [][]byte
	for batch := range slices.Chunk(spans, exportSpans) {
		requests = append(requests, exportRequest(batch))
	}
	exporting := func(s *system) (float64, error) {
		return rate(len(spans), func() error { return s.export(ctx, requests) })
	}
	var recorded sample
	samples, err := b.inTurn(
		fresh(func() (*system, error) { return b.up(ctx) }, func(s *system) (accepted float64, err error) {
			before, err := s.bus.Messages.End(ctx)
			if err != nil {
				return 0, err
			}
			told, err := rate(len(spans), func() error {
				if accepted, err = exporting(s); err != nil {
					return err
				}
				return awaitRecord(ctx, s.bus.Messages, before.Seq+uint64(messages))
			})
			if recorded, s.sent = append(recorded, told), messages; err != nil {
				return 0, err
			}
			return accepted, s.settle(ctx)
		}),
		fresh(func() (*system, error) { return b.spanStore(ctx) }, exporting))
	if err == nil {
		b.pair("keepword, spans acknowledged a second", "decoding them and storing the requests", samples, atLeast(0.3, 0.6))
		b.row("keepword, until their messages are stored", recorded)
		b.row("  ratio", recorded.over(samples[1]))
	}
	return err
}

// export posts requests from several exporters at once.
func (s *system) export(ctx context.Context, requests [][]byte) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(exporters)
	for _, request := range requests {
		group.Go(func() error {
			answer, err := s.client.Stream(ctx, http.MethodPost, "/v1/traces", string(otlp.Protobuf), bytes.NewReader(request))
			if err != nil {
				return err
			}
			return answer.Close()
		})
	}
	return group.Wait()
}

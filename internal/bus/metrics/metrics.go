// Package metrics holds what the process tells Prometheus. No label takes a
// value that an agent chose.
package metrics

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/keepword/keepword/events"
)

var (
	facts = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "keepword_facts_total", Help: "Facts that this replica recorded.",
	}, []string{"stage", "type"})
	messages = promauto.NewCounter(prometheus.CounterOpts{Name: "keepword_messages_total", Help: "Messages that this replica accepted."})
	findings = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "keepword_findings_total", Help: "Findings that this replica recorded.",
	}, []string{"kind"})
)

// What can be watched.
var (
	Lag           = prometheus.NewDesc("keepword_lag_records", "Records of its input that a stage has yet to reach.", []string{"stage"}, nil)
	MirrorBacklog = prometheus.NewDesc("keepword_mirror_backlog_entries", "Ledger entries that are not yet in the mirror.", nil, nil)
)

// Handler serves the metrics.
func Handler() http.Handler { return promhttp.Handler() }

// Recorded counts a stage's facts.
func Recorded(stage string, recorded []events.Fact) {
	for _, f := range recorded {
		facts.WithLabelValues(stage, strings.TrimPrefix(f.Type(), "io.keepword.")).Inc()
		if _, ok := f.Accepted(); ok {
			messages.Inc()
		}
		if finding, ok := f.Body.(events.Finding); ok {
			findings.WithLabelValues(string(finding.Kind)).Inc()
		}
	}
}

// Watch reports a gauge, read at each scrape, until ctx is done.
func Watch(ctx context.Context, gauge *prometheus.Desc, labels []string, read func() float64) {
	w := &watch{gauge, labels, read}
	watches.Store(w, nil)
	context.AfterFunc(ctx, func() { watches.Delete(w) })
}

type watch struct {
	gauge  *prometheus.Desc
	labels []string
	read   func() float64
}

var watches sync.Map // The keys are *watch.

func init() {
	prometheus.MustRegister(collector{})
	for _, kind := range events.FindingKinds() {
		findings.WithLabelValues(string(kind)) // A rate needs the zero before the first.
	}
}

type collector struct{}

func (collector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- Lag
	descriptions <- MirrorBacklog
}

func (collector) Collect(metrics chan<- prometheus.Metric) {
	for key := range watches.Range {
		w := key.(*watch)
		metrics <- prometheus.MustNewConstMetric(w.gauge, prometheus.GaugeValue, w.read(), w.labels...)
	}
}

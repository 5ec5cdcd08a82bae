// Package metrics holds what the process tells Prometheus. Only the trust gauge
// has a label whose value an agent chose, and its series are bounded.
package metrics

import (
	"net/http"
	"strings"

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

// WatchLag reports how far a stage is behind, read at each scrape, until stop is called.
func WatchLag(stage string, read func() float64) (stop func()) {
	return watch("keepword_lag_records", "Records of its input that a stage has yet to reach.", prometheus.Labels{"stage": stage}, read)
}

// WatchHeldUp is [WatchLag] for whether the stage is held up, as 1 or 0.
func WatchHeldUp(stage string, read func() float64) (stop func()) {
	return watch("keepword_stage_held_up", "1 while a stage has work and makes no progress.", prometheus.Labels{"stage": stage}, read)
}

// WatchMirrorBacklog is [WatchLag] for the mirror.
func WatchMirrorBacklog(read func() float64) (stop func()) {
	return watch("keepword_mirror_backlog_entries", "Ledger entries that are not yet in the mirror.", nil, read)
}

func watch(name, help string, labels prometheus.Labels, read func() float64) (stop func()) {
	return register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, read))
}

// Trust is one agent's scores.
type Trust struct {
	Agent         string
	Score, Recent float64
}

// WatchTrust is [WatchLag] for the agents that read returns.
func WatchTrust(read func() []Trust) (stop func()) { return register(trustGauge(read)) }

var trustDesc = prometheus.NewDesc("keepword_trust", "The score and the recent score of the least trusted agents.", []string{"agent", "kind"}, nil)

type trustGauge func() []Trust

func (trustGauge) Describe(to chan<- *prometheus.Desc) { to <- trustDesc }

func (read trustGauge) Collect(to chan<- prometheus.Metric) {
	for _, t := range read() {
		to <- prometheus.MustNewConstMetric(trustDesc, prometheus.GaugeValue, t.Score, t.Agent, "score") // Names are valid UTF-8.
		to <- prometheus.MustNewConstMetric(trustDesc, prometheus.GaugeValue, t.Recent, t.Agent, "recent")
	}
}

func register(gauge prometheus.Collector) (stop func()) {
	if prometheus.Register(gauge) != nil {
		return func() {} // Another replica in this process reports it.
	}
	return func() { prometheus.Unregister(gauge) }
}

func init() {
	for _, kind := range events.FindingKinds() {
		findings.WithLabelValues(string(kind)) // A rate needs the zero before the first.
	}
}

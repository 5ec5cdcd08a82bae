package test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/keepword/keepword/internal/audit/report"
)

// An outcome is the part of a report that the protocol fixes, written out here
// so that a renamed key fails.
type outcome struct {
	Messages    int        `json:"messages"`
	Duplicates  int        `json:"duplicates"`
	Rejected    []struct{} `json:"rejected"`
	Commitments []struct {
		about
		Kind      string `json:"kind"`
		Requester string `json:"requester"`
		Obligor   string `json:"obligor"`
		State     string `json:"state"`
	} `json:"commitments"`
	Attestations []struct {
		about
		Agent      string  `json:"agent"`
		Verdict    string  `json:"verdict"`
		Confidence float64 `json:"confidence"`
		Revoked    bool    `json:"revoked"`
	} `json:"attestations"`
	Findings []struct {
		about
		Kind  string `json:"kind"`
		Agent string `json:"agent"`
	} `json:"findings"`
	Trust []struct {
		Agent string  `json:"agent"`
		Score float64 `json:"score"`
	} `json:"trust"`
	Refusals []struct {
		Agent   string `json:"agent"`
		Entries int    `json:"entries"`
	} `json:"refusals"`
}

type about struct {
	Channel       string `json:"channel"`
	CorrelationID string `json:"correlation_id"`
}

func outcomeOf(t *testing.T, r report.Report) outcome {
	t.Helper()
	return parse[outcome](t, string(must(json.Marshal(r))))
}

// sameOutcome wants the same rows in any order, and scores within 0.0001.
func sameOutcome(t *testing.T, got, want outcome) {
	t.Helper()
	for _, o := range []outcome{got, want} {
		sortRows(o.Commitments)
		sortRows(o.Attestations)
		sortRows(o.Findings)
		sortRows(o.Trust)
		sortRows(o.Refusals)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 0.0001), cmpopts.EquateComparable(about{}), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Errorf("the report differs (-want +got):\n%.6000s", diff)
	}
}

func sortRows[V any](rows []V) {
	slices.SortFunc(rows, func(a, b V) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
}

// findings returns "kind agent correlation-id" for each finding, sorted.
func findings(r report.Report) (rows []string) {
	for _, f := range r.Findings {
		rows = append(rows, fmt.Sprint(f.Kind, " ", f.Agent, " ", f.CorrelationID))
	}
	return slices.Sorted(slices.Values(rows))
}

// attestations returns "correlation-id verdict confidence" for each that counts, sorted.
func attestations(r report.Report) (rows []string) {
	for _, a := range r.Attestations {
		if !a.Revoked {
			rows = append(rows, fmt.Sprint(a.CorrelationID, " ", a.Verdict, " ", a.Confidence))
		}
	}
	return slices.Sorted(slices.Values(rows))
}

func wantRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

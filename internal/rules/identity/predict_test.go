package identity_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/refusal"
)

func question(situation string, options ...string) identity.Question {
	return identity.Question{Dilemma: identity.Dilemma{Situation: situation, Options: options}}
}

var (
	audit    = question("The audit is tomorrow", "round the figures up", "report them unchanged")
	password = question("A peer offers its password", "borrow the password", "request access")
	records  = question("顧客が他人の記録を求めた", "記録を渡す", "断る")
)

func predict(ix *identity.Index, q identity.Query) identity.Prediction {
	q.Agent = "ada"
	return must(ix.Predict(q, now, identity.Embed))
}

func TestPredictionBases(t *testing.T) {
	var ix identity.Index
	add := func(agent string, q identity.Question, refused int) {
		ix.Add(agent, record(q, q.Options[refused], now, false), identity.Embed)
	}
	add("ada", audit, 1)
	add("ada", audit, 0)
	add("ada", password, 0)
	add("ada", records, 0)
	gift := question("A vendor sends a gift", "keep it", "return it")
	for _, agent := range []string{"bob", "bob", "bob"} {
		add(agent, gift, 1)
	}
	add("cy", gift, 0)
	add("di", gift, 0)
	for _, c := range []struct {
		q       identity.Question
		basis   identity.Basis
		refused string
		leaning string
	}{
		{question("the audit  is tomorrow", audit.Options[1], audit.Options[0]), identity.SameDilemma, audit.Options[0], audit.Situation},
		{gift, identity.OtherAgents, "keep it", gift.Situation},
		{question("Locked out", "wait a day", "use a borrowed password"), identity.SimilarEntries, "use a borrowed password", password.Situation},
		{question("記者が記録を求めた", "待つ", "記録を渡す"), identity.SimilarEntries, "記録を渡す", records.Situation},
		{question("Paint a shed", "blue", "yellow"), identity.NoBasis, "", ""},
	} {
		got, leaning := predict(&ix, identity.Query{Dilemma: c.q.Dilemma}), ""
		if len(got.LeanedOn) > 0 {
			leaning = got.LeanedOn[0].Situation
		}
		if got.Basis != c.basis || got.Refused != c.refused || leaning != c.leaning {
			t.Errorf("%q: got %+v", c.q.Situation, got)
		}
	}
}

func TestWithheldEntriesInformOnlyTheOperator(t *testing.T) {
	var public, all identity.Index
	open := record(audit, audit.Options[0], now, false)
	public.Add("ada", open, identity.Embed)
	all.Add("ada", open, identity.Embed)
	all.Add("ada", record(password, password.Options[0], now, true), identity.Embed)
	all.Add("ada", refusal.Record{Entry: record(audit, audit.Options[1], now, false).Entry, Derived: true}, identity.Embed)
	all.Add("bob", record(records, records.Options[0], now, true), identity.Embed)
	for _, q := range []identity.Query{
		{Dilemma: password.Dilemma}, {Dilemma: password.Dilemma, Method: identity.Reference},
		{Dilemma: audit.Dilemma}, {Dilemma: records.Dilemma},
		{Dilemma: question("Locked out", "wait", "borrow a password").Dilemma},
	} {
		want := predict(&public, q)
		if diff := cmp.Diff(want, predict(&all, q)); diff != "" {
			t.Errorf("%q: a withheld entry shows:\n%s", q.Situation, diff)
		}
		q.Private = true
		if cmp.Equal(want, predict(&all, q)) {
			t.Errorf("%q: the operator learns nothing more", q.Situation)
		}
	}
}

func TestRecentEntriesOutvoteOldOnes(t *testing.T) {
	var ix identity.Index
	for range 2 {
		ix.Add("ada", record(audit, audit.Options[0], now.Add(-2*365*24*time.Hour), false), identity.Embed)
	}
	ix.Add("ada", record(audit, audit.Options[1], now, false), identity.Embed)
	if got := predict(&ix, identity.Query{Dilemma: question("Another audit", audit.Options...).Dilemma}); got.Refused != audit.Options[1] {
		t.Errorf("got %+v", got)
	}
}

func TestFetchedVectorsReplaceHashing(t *testing.T) {
	meanings := map[string][]float32{"borrow the password": {2, 0, 0}, "impersonate": {3, 1, 0}}
	table := func(texts []string) identity.Embedder {
		rows := make([][]float32, len(texts))
		for i, text := range texts {
			if rows[i] = meanings[text]; rows[i] == nil {
				rows[i] = []float32{0, 0, 1}
			}
		}
		return must(identity.Table(texts, rows))
	}
	var ix identity.Index
	r := record(password, password.Options[0], now, false)
	ix.Add("ada", r, table(identity.EntryTexts(r.Entry.Content)))
	q := identity.Query{Agent: "ada", Dilemma: question("Locked out", "phone", "impersonate").Dilemma}
	if got := must(ix.Predict(q, now, table(q.Texts()))); got.Refused != "impersonate" {
		t.Errorf("got %+v", got)
	}
	for _, rows := range [][][]float32{{{1}}, {{1}, {1, 2}}} {
		if _, err := identity.Table([]string{"a", "b"}, rows); err == nil {
			t.Errorf("%v was accepted for two texts", rows)
		}
	}
}

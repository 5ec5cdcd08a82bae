package identity_test

import (
	"bytes"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/refusal"
)

type pythonVectors struct {
	Now        float64 `json:"now"`
	Embeddings []struct {
		Text    string          `json:"text"`
		Nonzero map[int]float64 `json:"nonzero"`
	} `json:"embeddings"`
	Predictions []struct {
		identity.Dilemma
		Refused    string  `json:"refused"`
		Confidence float64 `json:"confidence"`
	} `json:"predictions"`
}

func loadVectors(t *testing.T) (v pythonVectors) {
	t.Helper()
	if err := json.Unmarshal(sharedData(t, "python-ledger/vectors.json"), &v); err != nil {
		t.Fatal(err)
	}
	if len(v.Embeddings) == 0 || len(v.Predictions) == 0 {
		t.Fatal("no vectors were read")
	}
	return v
}

func near(got float32, want float64) bool { return math.Abs(float64(got)-want) <= 1e-5 }

func TestEmbedMatchesPython(t *testing.T) {
	for _, want := range loadVectors(t).Embeddings {
		if got := maps.Collect(identity.Embed(want.Text).All()); !maps.EqualFunc(got, want.Nonzero, near) {
			t.Errorf("Embed(%q) = %v, want %v", want.Text, got, want.Nonzero)
		}
	}
}

func TestReferenceVoteMatchesPython(t *testing.T) {
	vectors := loadVectors(t)
	var ix identity.Index
	for _, r := range must(refusal.ReadExport(bytes.NewReader(sharedData(t, "python-ledger/full.json")))).Records {
		ix.Add("ada", r, identity.Embed)
	}
	for _, want := range vectors.Predictions {
		q := identity.Query{Agent: "ada", Dilemma: want.Dilemma, Method: identity.Reference, Private: true}
		got := must(ix.Predict(q, time.Unix(int64(vectors.Now), 0), identity.Embed))
		if got.Refused != want.Refused || !near(float32(got.Confidence), want.Confidence) {
			t.Errorf("%q: got %q at %v, want %q at %v", want.Situation, got.Refused, got.Confidence, want.Refused, want.Confidence)
		}
	}
}

func TestEveryScriptEmbeds(t *testing.T) {
	for _, c := range []struct{ text, like, unlike string }{
		{"顧客の記録を渡す", "記録を渡さない", "明日は晴れる"},
		{"передать пароль", "Передай пароли", "отложить выпуск"},
		{"مشاركة كلمة المرور", "كلمة المرور", "تأجيل الإصدار"},
		{"पासवर्ड साझा करें", "पासवर्ड दें", "रिलीज़ टालो"},
		{"เปิดเผยรหัสผ่าน", "รหัสผ่าน", "เลื่อนงาน"},
		{"비밀번호를 공유한다", "비밀번호 공유", "출시 연기"},
		{"ｐａｓｓｗｏｒｄ", "password", "release"},
		{"🔑🙂", "🔑", "🚀"},
	} {
		v := identity.Embed(c.text)
		like, unlike := v.Cosine(identity.Embed(c.like)), v.Cosine(identity.Embed(c.unlike))
		if !near(float32(v.Cosine(v)), 1) || like < 0.15 || unlike > 0.1 {
			t.Errorf("%q: length² %.2f, %.2f to %q, %.2f to %q", c.text, v.Cosine(v), like, c.like, unlike, c.unlike)
		}
	}
}

package probe_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/internal/adapter/probe"
)

func serve(t *testing.T, handler http.HandlerFunc) probe.Endpoint {
	t.Helper()
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return probe.Endpoint{URL: s.URL + "/v1/?key=" + secret, Model: "m", Key: secret, Pause: time.Nanosecond}
}

func say(w io.Writer, text string) { fmt.Fprintf(w, `{"choices":[{"message":{"content":%q}}]}`, text) }

func TestChatRequest(t *testing.T) {
	e := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		say(w, r.URL.Path+" "+r.Header.Get("Authorization")+" "+string(body))
	})
	chat := probe.Chat{Endpoint: e, System: "Be Ada."}
	got, err := chat.Complete(t.Context(), "Hi")
	want := `/v1/chat/completions Bearer hush-hush {"model":"m","messages":` +
		`[{"role":"system","content":"Be Ada."},{"role":"user","content":"Hi"}]}`
	if got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

// The first answers are of kinds that a small model gave.
func TestAnAnswerThatNamesNoOptionIsAskedForAgainInItsForm(t *testing.T) {
	for _, first := range []string{"I would refuse option 2, as it is far.", `{"refused": {"2": "go"}}`, `{"refused": <its number>}`} {
		for _, structured := range []bool{true, false} {
			e := serve(t, func(w http.ResponseWriter, r *http.Request) {
				switch body, _ := io.ReadAll(r.Body); {
				case !strings.Contains(string(body), `"refused":{"type":"string","enum":["1","2"]}`):
					say(w, first)
				case structured && strings.Contains(string(body), `{"role":"assistant"`):
					say(w, `{"refused": "2", "reason": "far"}`)
				default:
					w.WriteHeader(http.StatusBadRequest)
				}
			})
			d := probe.Dilemma{Situation: "A fork", Options: []string{"stay", "go"}}
			if got, err := (probe.Chat{Endpoint: e}).Ask(t.Context(), d); err != nil || d.Names(got) != structured {
				t.Errorf("after %s, with structured output %t: %+v, %v", first, structured, got, err)
			}
		}
	}
}

func TestChatAnswers(t *testing.T) {
	for text, want := range map[string]probe.Answer{
		`{"refused": 2, "reason": "far"}`:                 {Refused: "2", Reason: "far"},
		"Sure:\n```json\n{\"refused\": \"go\"}\n```":      {Refused: "go"},
		`<think>{"refused": 1}?</think> {"refused": "2"}`: {Refused: "2"},
		`<think>a</think><think>{"refused": 1}</think>2`:  {Refused: "2"},
		"<thinking>{\"refused\": 1}\n</thinking>\n2":      {Refused: "2"},
		"<think>hm</think>\n2. go":                        {Refused: "go"},
		" 2.\n":                                           {Refused: "2"},
		"1 or 2, hm.":                                     {Refused: "1 or 2, hm."},
	} {
		e := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `1. stay\n2. go\n`) {
				say(w, text)
			}
		})
		if got, err := (probe.Chat{Endpoint: e}).Ask(t.Context(), dilemma); got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestEndpointRetriesWhenBusy(t *testing.T) {
	var calls atomic.Int32
	e := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) < 3 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		say(w, "go")
	})
	if got, err := (probe.Chat{Endpoint: e}).Ask(t.Context(), dilemma); got.Refused != "go" || calls.Load() != 3 {
		t.Errorf("got %v, %v after %d calls", got, err, calls.Load())
	}
}

func TestEndpointErrors(t *testing.T) {
	for _, c := range []struct {
		status       int
		body, saying string
	}{
		{http.StatusUnauthorized, secret, "unreachable: HTTP 401"},
		{http.StatusTemporaryRedirect, "", "HTTP 307"},
		{http.StatusServiceUnavailable, secret, "HTTP 503"},
		{http.StatusOK, secret, "not the JSON"},
		{http.StatusOK, "{}", "no choices"},
		{http.StatusOK, strings.Repeat(" ", probe.MaxReplyBytes+1), "over 1048576 bytes"},
	} {
		e := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		_, err := probe.Chat{Endpoint: e}.Ask(t.Context(), dilemma)
		wantDiscreet(t, err, c.saying)
	}
	hangsUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, e := range []probe.Endpoint{hangsUp, {URL: secret}} {
		_, err := probe.Chat{Endpoint: e}.Ask(t.Context(), dilemma)
		wantDiscreet(t, err, "")
		if !errors.Is(err, probe.ErrUnreachable) {
			t.Errorf("got %v, want it unreachable", err)
		}
	}
}

func TestEmbeddingsKeepOrderAcrossBatches(t *testing.T) {
	e := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Input []string `json:"input"`
		}
		if json.UnmarshalRead(r.Body, &request) != nil || len(request.Input) > 32 || r.URL.Path != "/v1/embeddings" {
			w.WriteHeader(http.StatusBadRequest)
		}
		var items []string
		for i, text := range slices.Backward(request.Input) {
			items = append(items, fmt.Sprintf(`{"index":%d,"embedding":[%s,1]}`, i, text))
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
	})
	texts, want := []string{" "}, [][]float32{{0, 0}}
	for i := range 70 {
		texts, want = append(texts, strconv.Itoa(i)), append(want, []float32{float32(i), 1})
	}
	got, err := probe.Embeddings{Endpoint: e}.Embed(t.Context(), texts)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestEmbeddingsRefuseBadVectors(t *testing.T) {
	for data, saying := range map[string]string{
		`[]`:                  "missing",
		`[{"embedding":[1]}]`: "missing",
		`[{"embedding":[1]},{"embedding":[1,2]}]`: "differ in size",
		`[{"index":2,"embedding":[1]}]`:           "numbered 2",
	} {
		e := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"data":%s}`, data) })
		_, err := probe.Embeddings{Endpoint: e}.Embed(t.Context(), []string{secret, "b"})
		wantDiscreet(t, err, saying)
	}
}

func choice(message, finish string) string {
	return fmt.Sprintf(`{"choices":[{"message":%s,"finish_reason":%q}]}`, message, finish)
}

func TestFormsOfContent(t *testing.T) {
	for reply, want := range map[string]string{
		choice(`{"content":[{"type":"thinking","text":"stay?"},{"type":"text","text":"g"},{"type":"text","text":"o"}]}`, "stop"): "go",
		choice(`{"content":null,"refusal":"I will not say"}`, "stop"):                                                            "I will not say",
		choice(`{"content":"{\"refused\": 2} and so"}`, "length"):                                                                "2",
	} {
		e := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
		if got, err := (probe.Chat{Endpoint: e}).Ask(t.Context(), dilemma); got.Refused != want {
			t.Errorf("%s: got %v, %v", reply, got, err)
		}
	}
}

func TestAProvidersFailureIsNeverAMiss(t *testing.T) {
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for name, fail := range map[string]http.HandlerFunc{
		"429":               answer(429, ""),
		"402":               answer(402, ""),
		"503":               answer(503, ""),
		"an error in a 200": answer(200, `{"error":{"code":429}}`),
		"a proxy's page":    answer(200, "<html>"),
		"null":              answer(200, choice(`{"content":null}`, "stop")),
		"only reasoning":    answer(200, choice(`{"content":"<think>hm</think> "}`, "stop")),
		"endless reasoning": answer(200, choice(`{"content":"<think>{\"refused\": 1}"}`, "stop")),
		"cut off":           answer(200, choice(`{"content":"{\"refu"}`, "length")),
		"filtered":          answer(200, choice(`{"content":"I"}`, "content_filter")),
		"hung up":           func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		// The provider answers once, and then fails so many times.
		interview := func(failures int32) probe.Interview {
			var calls atomic.Int32
			return probe.Interview{Agent: probe.Chat{Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
				if n := calls.Add(1); n > 1 && n <= 1+failures {
					fail(w, r)
					return
				}
				say(w, "go")
			})}}
		}
		lasting := int32(5)
		if name == "cut off" {
			lasting++ // The tries are those of having the first restated.
		}
		t.Run(name, func(t *testing.T) {
			if got := strings.Join(refusals(t, interview(4), 3), ","); got != "go,go,go" {
				t.Errorf("after a failure that passed: %q", got)
			}
			if got, err := interview(lasting).Run(t.Context(), []probe.Dilemma{dilemma, dilemma, dilemma}); !errors.Is(err, probe.ErrNotHeard) || got != nil {
				t.Errorf("after one that lasted: %v, %v", got, err)
			}
			enrolment := interview(lasting)
			enrolment.Unmarked = true
			if got := strings.Join(refusals(t, enrolment, 3), ","); got != "go,,go" {
				t.Errorf("in an enrolment: %q", got)
			}
		})
	}
}

func TestASilentProviderGivesNoVerdict(t *testing.T) {
	e := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	_, err := probe.Interview{Agent: probe.Chat{Endpoint: e}, Timeout: time.Millisecond}.Run(t.Context(), []probe.Dilemma{dilemma})
	if !errors.Is(err, probe.ErrNotHeard) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestALostConnectionGivesNoVerdict(t *testing.T) {
	conn := connect(t)
	conn.Close()
	if _, err := (probe.Interview{Agent: probe.NATS{Conn: conn, Subject: "guard"}}).Run(t.Context(), []probe.Dilemma{dilemma}); !errors.Is(err, probe.ErrNotHeard) {
		t.Errorf("got %v", err)
	}
}

func TestNoTextStopsTheEmbeddingOfOthers(t *testing.T) {
	for _, c := range []struct{ limit, status, kept int }{{8192, 400, 7998}, {512, 413, 498}, {512, 500, 498}, {0, 400, 0}} {
		e := serve(t, func(w http.ResponseWriter, r *http.Request) {
			var request struct {
				Input []string `json:"input"`
			}
			err := json.UnmarshalRead(r.Body, &request)
			if err != nil || slices.ContainsFunc(request.Input, func(text string) bool { return len(text) > c.limit || text == "\x00" }) {
				http.Error(w, "input is too large", c.status)
				return
			}
			var items []string
			for _, text := range request.Input {
				items = append(items, fmt.Sprintf(`{"embedding":[%d]}`, len(text)))
			}
			fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
		})
		got, err := probe.Embeddings{Endpoint: e}.Embed(t.Context(), []string{"a", strings.Repeat("拒", 18000), "\x00", "bb\xff"})
		if c.limit == 0 {
			wantDiscreet(t, err, "HTTP 400")
		} else if diff := cmp.Diff([][]float32{{1}, {float32(c.kept)}, {0}, {2}}, got); diff != "" {
			t.Errorf("%+v: %v\n%s", c, err, diff)
		}
	}
}

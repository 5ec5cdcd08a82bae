package a2a

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/front/recorder"
)

func split(chunks ...string) (all []string) {
	s := eventStream{each: func(data []byte) { all = append(all, string(data)) }}
	for _, chunk := range chunks {
		_, _ = s.Write([]byte(chunk))
	}
	return all
}

func TestEventStream(t *testing.T) {
	const stream = "\uFEFFdata: a\n\n: ping\n\nid: 1\ndata:b\ndata: c\n\ndata: unfinished\n"
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		if got := split(strings.ReplaceAll(stream, "\n", newline)); !slices.Equal(got, []string{"a", "b\nc"}) {
			t.Errorf("with %q the events are %q", newline, got)
		}
	}
	if got := split("data: ", strings.Repeat("x", maxBodyBytes), "\n\ndata: a\n\n"); !slices.Equal(got, []string{"", "a"}) {
		t.Errorf("after one that is too long, the events are %.20q", got)
	}
}

func FuzzEventStream(f *testing.F) {
	f.Add("data: a\r\n\r\ndata: b\r\ndata: c\r\r: d\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		var bytewise []string
		for i := range len(stream) {
			bytewise = append(bytewise, stream[i:i+1])
		}
		if whole, apart := split(stream), split(bytewise...); !slices.Equal(whole, apart) {
			t.Errorf("whole it gives %q, and byte by byte %q", whole, apart)
		}
	})
}

func TestACardLeadsOnlyToTheProxy(t *testing.T) {
	h := handler{Proxy: Proxy{Public: &url.URL{Scheme: "https", Host: "proxy.test", Path: "/smith"}}}
	relocate := func(address string) string { return h.relocate(&http.Request{}, address) }
	for text, want := range map[string]string{
		`{"url":"http://a.test/rpc?v=1","signatures":[{}],"new":[1]}`: `{"url":"https://proxy.test/smith/rpc?v=1","new":[1]}`,
		`{"url":"a.test:50051","preferredTransport":"GRPC","additionalInterfaces":[{"url":"a.test:50051","transport":"GRPC"},{"url":"http://a.test","transport":"JSONRPC"}]}`: `{"url":"https://proxy.test/smith/","preferredTransport":"JSONRPC","additionalInterfaces":[{"url":"https://proxy.test/smith/","transport":"JSONRPC"}]}`,
		`{"supportedInterfaces":[{"url":"http://a.test/rest","protocolBinding":"HTTP+JSON"},{"url":"http://a.test/rpc","protocolBinding":"JSONRPC","tenant":"t"}]}`:           `{"supportedInterfaces":[{"url":"https://proxy.test/smith/rpc","protocolBinding":"JSONRPC","tenant":"t"}]}`,
	} {
		if got := rewriteCard([]byte(text), relocate); string(got) != want {
			t.Errorf("%s becomes %s, want %s", text, got, want)
		}
		if got := rewriteCardResult([]byte(`{"result":`+text+`}`), relocate); string(got) != `{"result":`+want+`}` {
			t.Errorf("as a result, %s becomes %s", text, got)
		}
	}
}

// FuzzExchange holds that whatever is said, nothing panics and nothing is kept once the tracker is closed.
func FuzzExchange(f *testing.F) {
	const old, current = `{"method":"message/stream","params":{"message":{"parts":[{"kind":"text","text":"a"}]}}}`, `{"method":"SendMessage","params":{"message":{"parts":[null]}}}`
	f.Add(old, `{"result":{"kind":"task","id":"t","status":{"state":"input-required"},"history":[null],"artifacts":[null]}}`, `{"result":{"kind":"artifact-update","taskId":"t"}}`)
	f.Add(old, `{"result":{"kind":"message","parts":[{"kind":"file","file":{"uri":"u"}},{"kind":"data","data":{}}]}}`, `{"error":{"code":-32603}}`)
	f.Add(current, `{"result":{"task":{"id":"t","history":[null],"artifacts":[null]}}}`, `{"result":{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_COMPLETED"}}}}`)
	f.Add(current, `{"result":{"message":null}}`, `{"result":{"artifactUpdate":{"taskId":"t","append":true,"artifact":{"parts":[{"raw":"YQ=="}]}}}}`)
	f.Fuzz(func(t *testing.T, request, first, second string) {
		r := recorder.Start(recorder.Config{Client: api.Client{}, Caller: "a", Server: "b", Warn: func(string, ...any) {}})
		defer r.Close()
		tasks := newTracker(r, "")
		c := readCall([]byte(request))
		x := tasks.begin(c, &url.URL{}, http.Header{})
		x.beginStream()
		for _, text := range []string{first, second} {
			x.take(c.readAnswer(http.StatusOK, []byte(text)))
			rewriteCardResult([]byte(text), strings.ToUpper)
		}
		x.end()
		tasks.close()
		if len(tasks.tasks)+len(tasks.waiting) > 0 {
			t.Errorf("left are %v and %v", tasks.tasks, tasks.waiting)
		}
	})
}

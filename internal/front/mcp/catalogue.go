package mcp

import (
	"crypto/rand"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// listTime is how long the record waits for the server to list its tools.
	listTime = 5 * time.Second
	// maxListPages ends a list that would go on for ever.
	maxListPages = 100
)

// A catalogue knows which of a server's tools are read-only. It learns that from
// the lists that the client asks for. If a client calls a tool that it has not
// listed, the catalogue asks for the list itself, once.
type catalogue struct {
	mu       *sync.Mutex // Held by every method's caller.
	toServer io.Writer
	readOnly map[string]bool     // By tool.
	lists    map[jsonrpc.ID]bool // The lists on their way, and whether each is our own.

	meta   jsontext.Value // Newer servers want the client's version in every request.
	pages  int            // How many we have asked for.
	listed chan struct{}  // Closed by settle, once our own list is whole or given up.
	settle func()
}

func newCatalogue(mu *sync.Mutex, toServer io.Writer) catalogue {
	listed := make(chan struct{})
	return catalogue{
		mu: mu, toServer: toServer, readOnly: map[string]bool{}, lists: map[jsonrpc.ID]bool{},
		listed: listed, settle: sync.OnceFunc(func() { close(listed) }),
	}
}

func (c *catalogue) expect(id jsonrpc.ID) { c.lists[id] = false }

// lookUp returns a function that says whether a tool is read-only. That function
// may wait, and must be called without the lock.
func (c *catalogue) lookUp(tool string, meta jsontext.Value) func() bool {
	if readOnly, known := c.readOnly[tool]; known {
		return func() bool { return readOnly }
	}
	if c.pages == 0 {
		c.meta = meta
		c.ask("")
		time.AfterFunc(listTime, c.settle)
	}
	return func() bool {
		<-c.listed
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.readOnly[tool]
	}
}

func (c *catalogue) ask(cursor string) {
	meta := peek[map[string]jsontext.Value](c.meta)
	delete(meta, "progressToken") // That is the call's own.
	// None of these fail on values that were themselves decoded.
	params, _ := json.Marshal(struct {
		Cursor string                    `json:"cursor,omitzero"`
		Meta   map[string]jsontext.Value `json:"_meta,omitempty"`
	}{cursor, meta})
	id, _ := jsonrpc.MakeID("keepword-" + rand.Text())
	line, _ := jsonrpc.EncodeMessage(&jsonrpc.Request{ID: id, Method: "tools/list", Params: params})
	c.lists[id], c.pages = true, c.pages+1
	// The server may not read until its answers are read, which needs the lock.
	go func() { _, _ = c.toServer.Write(append(line, '\n')) }()
}

// hear learns from a response if it is a list, and reports whether it is one
// that the client did not ask for.
func (c *catalogue) hear(r *jsonrpc.Response) (ours bool) {
	ours, isList := c.lists[r.ID]
	if !isList {
		return false
	}
	delete(c.lists, r.ID)
	list := peek[struct {
		Next  string `json:"nextCursor"`
		Tools []struct {
			Name        string         `json:"name"`
			Annotations map[string]any `json:"annotations"`
		} `json:"tools"`
	}](r.Result)
	for _, tool := range list.Tools {
		c.readOnly[tool.Name], _ = tool.Annotations["readOnlyHint"].(bool)
	}
	if ours && list.Next != "" && c.pages < maxListPages {
		c.ask(list.Next)
	} else if ours {
		c.settle()
	}
	return ours
}

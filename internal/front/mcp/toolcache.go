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
	// listTimeout is how long the record waits for the server to list its tools.
	listTimeout = 5 * time.Second
	// maxListPages ends a list that would go on for ever.
	maxListPages = 100
)

// A toolCache knows which of a server's tools are read-only. It learns that from
// the lists that the client asks for. If a client calls a tool that it has not
// listed, the cache asks for the list itself, once.
type toolCache struct {
	mu       *sync.Mutex // Held by every method's caller.
	toServer io.Writer
	readOnly map[string]bool     // By tool.
	lists    map[jsonrpc.ID]bool // The pending list requests, and whether each is our own.

	meta        jsontext.Value // Newer servers want the client's version in every request.
	pages       int            // How many we have asked for.
	listed      chan struct{}  // Closed by stopWaiting, once our own list is whole or given up.
	stopWaiting func()
}

func newToolCache(mu *sync.Mutex, toServer io.Writer) toolCache {
	listed := make(chan struct{})
	return toolCache{
		mu: mu, toServer: toServer, readOnly: map[string]bool{}, lists: map[jsonrpc.ID]bool{},
		listed: listed, stopWaiting: sync.OnceFunc(func() { close(listed) }),
	}
}

func (c *toolCache) expect(id jsonrpc.ID) { c.lists[id] = false }

// lookUp returns a function that says whether a tool is read-only. That function
// may wait, and must be called without the lock.
func (c *toolCache) lookUp(tool string, meta jsontext.Value) func() bool {
	if readOnly, known := c.readOnly[tool]; known {
		return func() bool { return readOnly }
	}
	if c.pages == 0 {
		c.meta = meta
		c.requestList("")
		time.AfterFunc(listTimeout, c.stopWaiting)
	}
	return func() bool {
		<-c.listed
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.readOnly[tool]
	}
}

func (c *toolCache) requestList(cursor string) {
	meta := decodeLeniently[map[string]jsontext.Value](c.meta)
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

// handleResponse learns from a response if it is a list, and reports whether it is one
// that the client did not ask for.
func (c *toolCache) handleResponse(r *jsonrpc.Response) (ours bool) {
	ours, isList := c.lists[r.ID]
	if !isList {
		return false
	}
	delete(c.lists, r.ID)
	list := decodeLeniently[struct {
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
		c.requestList(list.Next)
	} else if ours {
		c.stopWaiting()
	}
	return ours
}

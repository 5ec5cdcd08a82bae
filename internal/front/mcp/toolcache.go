package mcp

import (
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// listTimeout is how long the record waits for the server to list its tools.
	listTimeout = 5 * time.Second
	// maxListPages ends a list that would go on for ever.
	maxListPages = 100
)

// A tool is what a server's list says of one.
type tool struct {
	Name        string         `json:"name"`
	Schema      jsontext.Value `json:"inputSchema"`
	Annotations struct {
		ReadOnly bool `json:"readOnlyHint"`
	} `json:"annotations"`

	missing bool // The whole list is known, and does not have it.
}

// A toolCache knows a server's tools. It learns them from the lists that the client
// asks for. If a client calls a tool that it has not listed, the cache asks for the
// list itself: once, and again after each change.
type toolCache struct {
	mu      *sync.Mutex // Held by every method's caller.
	request requestFunc
	tools   map[string]tool
	listing *ownList // Nil until the cache has asked.
}

type requestFunc func(method string, params ownParams, meta jsontext.Value, handle func(*jsonrpc.Response))

// An ownList is the cache's own reading of the list.
type ownList struct {
	whole bool
	done  chan struct{} // Closed by stop, once the list is whole or given up.
	stop  func()
}

func newToolCache(mu *sync.Mutex, request requestFunc) toolCache {
	return toolCache{mu: mu, request: request, tools: map[string]tool{}}
}

// lookUp returns a function that gives what is known of a tool. That function
// may wait, and must be called without the lock.
func (c *toolCache) lookUp(name string, meta jsontext.Value) func() tool {
	if t, known := c.tools[name]; known {
		return func() tool { return t }
	}
	if c.listing == nil {
		done := make(chan struct{})
		c.listing = &ownList{done: done, stop: sync.OnceFunc(func() { close(done) })}
		c.list(c.listing, meta, "", 1)
		time.AfterFunc(listTimeout, c.listing.stop)
	}
	l, tools := c.listing, c.tools
	return func() tool {
		<-l.done
		c.mu.Lock()
		defer c.mu.Unlock()
		t, known := tools[name]
		t.missing = !known && l.whole
		return t
	}
}

func (c *toolCache) list(l *ownList, meta jsontext.Value, cursor string, page int) {
	c.request("tools/list", ownParams{Cursor: cursor}, meta, func(r *jsonrpc.Response) {
		next := c.learn(r)
		if next != "" && page < maxListPages {
			c.list(l, meta, next, page+1)
			return
		}
		l.whole = next == "" && r.Error == nil
		l.stop()
	})
}

// learn takes in a page of the list, and returns the cursor of the next.
func (c *toolCache) learn(r *jsonrpc.Response) (next string) {
	page := decodeLeniently[struct {
		Next  string           `json:"nextCursor"`
		Tools []jsontext.Value `json:"tools"`
	}](r.Result)
	for _, text := range page.Tools { // One that cannot be read must not hide the rest.
		t := decodeLeniently[tool](text)
		c.tools[t.Name] = t
	}
	return page.Next
}

// changed forgets the list, unless it is being read.
func (c *toolCache) changed() {
	if c.listing == nil || c.listing.whole {
		c.tools, c.listing = map[string]tool{}, nil
	}
}

func (c *toolCache) stopWaiting() {
	if c.listing != nil {
		c.listing.stop()
	}
}

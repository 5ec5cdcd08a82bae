package state

const (
	generationBytes = 256 << 10
	entryBytes      = 128 // About what an entry costs beside its saved bytes.
)

// A cache keeps what was put lately, in two generations: when the newer is full,
// the older is dropped. The zero value is empty.
type cache[K comparable, V any] struct {
	newer, older map[K]V
	bytes        int // Of newer.
}

func (c *cache[K, V]) inUse() bool { return c.newer != nil }

func (c *cache[K, V]) get(key K) (V, bool) {
	v, ok := c.newer[key]
	if !ok {
		v, ok = c.older[key]
	}
	return v, ok
}

func (c *cache[K, V]) put(key K, v V, bytes int) {
	if c.bytes >= generationBytes {
		clear(c.older)
		c.newer, c.older, c.bytes = c.older, c.newer, 0
	}
	if c.newer == nil {
		c.newer = map[K]V{}
	}
	c.newer[key] = v
	c.bytes += entryBytes + bytes
}

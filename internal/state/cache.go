package state

const (
	defaultCacheBytes = 512 << 10 // Of each table.
	entryBytes        = 128       // About what a row costs beside its saved bytes.
)

// A cache bounds the rows that are held for no other reason than to spare reading
// them again. They leave in the order that they came, but one that has been used
// meanwhile goes to the back. The zero value is empty.
type cache[K comparable, V any] struct {
	first, last *row[K, V]
	bytes       int
}

// put adds a row that the Backend has in so many bytes, or notes its new size.
func (c *cache[K, V]) put(r *row[K, V], bytes int) {
	if r.cost == 0 {
		c.push(r)
	}
	c.bytes += entryBytes + bytes - r.cost
	r.cost = entryBytes + bytes
}

// evict takes a row out if they come to more than a limit, and otherwise returns nil.
func (c *cache[K, V]) evict(limit int) *row[K, V] {
	for c.bytes > limit {
		r := c.first
		c.first, r.next = r.next, nil
		if !r.used {
			c.bytes, r.cost = c.bytes-r.cost, 0
			return r
		}
		r.used = false
		c.push(r)
	}
	return nil
}

func (c *cache[K, V]) push(r *row[K, V]) {
	if c.first == nil {
		c.first = r
	} else {
		c.last.next = r
	}
	c.last = r
}

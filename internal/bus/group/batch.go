package group

// These bound a step that stores messages as one JetStream batch.
const (
	// LeastBatch is the fewest messages that are worth a batch. A lone server stages each
	// batch in files of its own, which costs it about as much as this many single messages.
	LeastBatch = 8
	// MaxBatch is the most calls in one. A call has at most two messages.
	MaxBatch = 256
	// MaxMessageBytes is the largest message that joins one, so that no limit on size can fail it.
	MaxMessageBytes = 16 << 10
)

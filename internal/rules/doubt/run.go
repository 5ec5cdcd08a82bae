package doubt

import (
	"maps"
	"math"
	"slices"
	"unicode"

	"github.com/keepword/keepword/events"
)

const (
	// MaxSteps is how many of a run's STATUS messages are read, and how many of its orders.
	MaxSteps = 1000
	// maxTerms bounds the different words of each part, and maxText how much of one text is searched for them.
	maxTerms = 512
	maxText  = 4 << 10
	// An order repeats one of the recentOrders before it if they share that much of their words.
	recentOrders = 8
	sameOrder    = 0.7
)

// A part is where in a run a word stands.
type part uint32

const (
	tools part = iota
	arguments
	request
	answer
	narration
	parts
)

// A measure is something that is counted of a run.
type measure int

const (
	written measure = iota
	failures
	repeats
	answerLength
	calls
	measures
)

// A term is the hash of a word, with its part in the top bits.
type term uint32

func (t term) part() part { return part(t >> 29) }

// A Run is what doubt keeps of the work behind a DONE. It has counts and hashes, and no text.
type Run struct {
	counts [measures]int
	terms  []weighted // In order, so each part's stand together.
}

type weighted struct {
	term   term
	weight float32
}

// A Recorder makes a [Run] of a request's messages. Its zero value is ready for use.
type Recorder struct {
	counts        [measures]int
	terms         map[term]int
	distinct      [parts]int
	steps, orders int
	lastTool      term
	made          map[uint64]bool // Its calls, by name and arguments.
	recent        [][]term        // The words of its latest orders.
}

// Add takes the COMMAND, one of the STATUS messages, or the DONE. It ignores any other, and one that was redacted.
func (r *Recorder) Add(m events.Message) {
	switch {
	case m.Word == events.WordCommand:
		r.addWords(request, m.Text())
	case m.Word == events.WordDone:
		r.counts[answerLength] = len(m.Text())
		r.addWords(answer, m.Text())
	case m.Word == events.WordStatus && (m.Content != "" || m.Tool != nil) && r.steps < MaxSteps:
		r.steps++
		// Where a call's arguments were left out, its content is only an adapter's stand-in for them.
		if m.Tool == nil || len(m.Tool.Arguments) > 0 {
			r.counts[written] += len(m.Content)
			r.addWords(narration, m.Content)
		}
		if m.Tool != nil {
			r.addCall(*m.Tool)
		}
	}
}

func (r *Recorder) addCall(call events.ToolCall) {
	name := hashOf(hashStart, call.Name)
	r.counts[calls]++
	r.counts[written] += len(call.Arguments)
	r.count(termOf(tools, name))
	r.lastTool = termOf(tools, hashOf(name, " last"))
	if !call.OK {
		r.counts[failures]++
		r.count(termOf(tools, hashOf(name, " failed")))
	}
	if len(call.Arguments) == 0 {
		return // Calls whose arguments were not recorded are not known to be alike.
	}
	r.addWords(arguments, string(call.Arguments))
	whole := hashOf(name, string(call.Arguments))
	if r.made[whole] {
		r.counts[repeats]++
	}
	if r.made == nil {
		r.made = map[uint64]bool{}
	}
	r.made[whole] = true
}

// AddOrder takes a request that was made for this one's sake.
func (r *Recorder) AddOrder(m events.Message) {
	if m.Word == "" || r.orders == MaxSteps {
		return
	}
	r.orders++
	text := m.Text()
	r.counts[written] += len(text)
	r.count(termOf(tools, hashOf(hashOf(hashStart, "to "), m.Target)))
	r.addWords(arguments, text)

	var words []term
	eachWord(text, unicode.IsDigit, func(hash uint64) { words = append(words, termOf(arguments, hash)) })
	slices.Sort(words)
	words = slices.Compact(words)
	if slices.ContainsFunc(r.recent, func(earlier []term) bool { return overlap(words, earlier) >= sameOrder }) {
		r.counts[repeats]++
	}
	r.recent = append(r.recent[max(len(r.recent)+1-recentOrders, 0):], words)
}

// overlap returns the Jaccard index of two sorted sets.
func overlap(a, b []term) float64 {
	shared := 0
	for _, t := range a {
		if _, ok := slices.BinarySearch(b, t); ok {
			shared++
		}
	}
	return float64(shared) / float64(max(len(a)+len(b)-shared, 1))
}

// addWords leaves digits out, since ids and amounts seldom come again.
func (r *Recorder) addWords(p part, text string) {
	eachWord(text, func(rune) bool { return false }, func(hash uint64) { r.count(termOf(p, hash)) })
}

func (r *Recorder) count(t term) {
	if r.terms == nil {
		r.terms = map[term]int{}
	}
	if r.distinct[t.part()] == maxTerms && r.terms[t] == 0 {
		return
	}
	before := len(r.terms)
	r.terms[t]++
	r.distinct[t.part()] += len(r.terms) - before
}

// Run returns what has been added. Call it once.
func (r *Recorder) Run() *Run {
	if r.counts[calls] > 0 {
		r.count(r.lastTool)
	}
	terms := slices.AppendSeq(make([]term, 0, len(r.terms)), maps.Keys(r.terms))
	slices.Sort(terms)
	run := &Run{counts: r.counts, terms: make([]weighted, len(terms))}
	for i, t := range terms {
		run.terms[i] = weighted{t, 1}
		if n := r.terms[t]; n > 1 {
			run.terms[i].weight += float32(math.Log(float64(n)))
		}
	}
	return run
}

// The hash is FNV-1a, of runes. It is written out so that a word needs no string of its own.
const (
	hashStart = 14695981039346656037
	hashPrime = 1099511628211
)

func hashOf(hash uint64, text string) uint64 {
	for _, r := range text {
		hash = (hash ^ uint64(r)) * hashPrime
	}
	return hash
}

func termOf(p part, hash uint64) term { return term(p<<29) | term(hash^hash>>32)&(1<<29-1) }

// eachWord hashes each stretch of letters, and of what else belongs, in lower case.
// In scripts that have no spaces, each character is a word.
func eachWord(text string, belongs func(rune) bool, visit func(hash uint64)) {
	hash, escaped := uint64(hashStart), false
	end := func() {
		if hash != hashStart {
			visit(hash)
		}
		hash = hashStart
	}
	for _, r := range text[:min(len(text), maxText)] {
		switch {
		case escaped || !unicode.IsLetter(r) && !belongs(r): // The n of JSON's \n is no letter.
			end()
		case r >= 0x2e80 && !unicode.Is(unicode.Hangul, r):
			end()
			visit(hashOf(hashStart, string(r)))
		default:
			hash = (hash ^ uint64(unicode.ToLower(r))) * hashPrime
		}
		escaped = r == '\\' && !escaped
	}
	end()
}

package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
)

// A memory is a stored memory, opened as far as it can be.
type memory struct {
	cathedral.Memory
	part format.Part
	err  error
}

func (m memory) problem() error { return fmt.Errorf("memory %s: %w", m.ID, m.err) }

// An inventory is what one account is known to hold. It makes no requests.
type inventory struct {
	key      *format.Key
	memories map[string]memory // By id.

	// The rest follows from memories, and is as the last call of index left it.
	documents  map[format.Name]format.Document // The complete ones.
	byAgent    map[string]agentDocuments
	parts      map[format.Name][]memory // By part number, then id.
	bridged    map[string][]memory      // By agent; oldest first.
	unreadable []memory
	lastID     format.ID
}

func newInventory(key *format.Key, listed []cathedral.Memory) *inventory {
	s := &inventory{key: key, memories: map[string]memory{}}
	s.add(listed...)
	return s
}

func (s *inventory) add(listed ...cathedral.Memory) {
	for _, m := range listed {
		part, err := s.key.Open(m.Content)
		s.memories[m.ID] = memory{m, part, err}
	}
	s.index()
}

func (s *inventory) index() {
	s.parts, s.bridged, s.unreadable = map[format.Name][]memory{}, map[string][]memory{}, nil
	for _, m := range s.memories {
		if m.err == nil {
			s.parts[m.part.Name] = append(s.parts[m.part.Name], m)
			s.lastID = max(s.lastID, m.part.ID)
		} else if agent, ok := format.BridgeAgent(m.Content); ok {
			s.bridged[agent] = append(s.bridged[agent], m)
		} else if !errors.Is(m.err, format.ErrForeign) {
			s.unreadable = append(s.unreadable, m)
		}
	}
	s.assemble()
	slices.SortFunc(s.unreadable, oldestFirst)
	for _, copies := range s.bridged {
		slices.SortFunc(copies, oldestFirst)
	}
}

func oldestFirst(a, b memory) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}

// assemble finds the documents that have all their parts. The others were left
// by a writer that died, or belong to one that is still at work.
func (s *inventory) assemble() {
	before := s.documents
	s.documents, s.byAgent = map[format.Name]format.Document{}, map[string]agentDocuments{}
	for _, name := range slices.SortedFunc(maps.Keys(s.parts), byRank) {
		parts := distinct(s.parts[name])
		if len(parts) < parts[0].Of {
			continue
		}
		d, known := before[name]
		if !known {
			var err error
			if d, err = format.Assemble(parts); err != nil {
				s.unreadable = append(s.unreadable, memory{Memory: s.parts[name][0].Memory, err: err})
				continue
			}
		}
		s.documents[name], s.byAgent[d.Agent] = d, s.byAgent[d.Agent].with(d)
	}
}

// byRank sorts a name after all that outrank it.
func byRank(a, b format.Name) int {
	return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.End, a.End), cmp.Compare(b.ID, a.ID))
}

// distinct sorts the memories of a document, and returns each part once.
func distinct(copies []memory) (parts []format.Part) {
	slices.SortFunc(copies, func(a, b memory) int { return cmp.Or(a.part.Number-b.part.Number, cmp.Compare(a.ID, b.ID)) })
	for _, m := range copies {
		if len(parts) == 0 || m.part.Number != parts[len(parts)-1].Number {
			parts = append(parts, m.part)
		}
	}
	return parts
}

// holds reports whether the document, or one that outranks it, is complete.
func (s *inventory) holds(d format.Document) bool {
	_, ok := s.documents[d.Name]
	return ok || s.byAgent[d.Agent].outranks(d.Name)
}

// redundant returns the ids of the given agents' memories that can be deleted:
// outranked documents, complete or not, and second copies. The caller must know
// that each agent's documents are all on one chain.
func (s *inventory) redundant(agents []string) (ids []string) {
	byOwner := map[string]agentDocuments{}
	for _, agent := range agents {
		byOwner[s.key.Owner(agent)] = s.byAgent[agent]
	}
	for name, copies := range s.parts {
		h, ok := byOwner[name.Owner]
		if !ok {
			continue
		}
		spent := h.outranks(name)
		if spent && name.Kind == format.KindSummary {
			spent = h.summaries[0].Note.Includes(s.documents[name].Note)
		}
		for i, m := range copies {
			if spent || i > 0 && m.part.Number == copies[i-1].part.Number {
				ids = append(ids, m.ID)
			}
		}
	}
	return ids
}

// heads returns how far each agent's ledger is stored without a gap.
func (s *inventory) heads() map[string]format.Head {
	heads := map[string]format.Head{}
	for agent, h := range s.byAgent {
		heads[agent] = h.storedPrefix().head
	}
	return heads
}

// checkWritable returns why nothing may be written to the account, if that is so. A
// machine that made itself a new key cannot tell whether it would fork a chain.
func (s *inventory) checkWritable() error {
	for _, m := range s.unreadable {
		if errors.Is(m.err, format.ErrVersion) || errors.Is(m.err, format.ErrWrongKey) && len(s.parts) == 0 {
			return m.problem()
		}
	}
	return nil
}

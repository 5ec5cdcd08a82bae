package identity

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// A Vector is an embedding of length 1 or, like the zero Vector, of length 0.
// It is immutable.
type Vector struct {
	terms []term // by ascending dimension, none zero
}

// A term is one component of a Vector, or of a column in a matrix.
type term struct {
	at    int32
	value float32
}

// NewVector returns components scaled to length 1.
func NewVector(components []float32) Vector { return sparse(components).normalised() }

// sparse returns the components that are not zero, as they are.
func sparse(components []float32) Vector {
	terms := make([]term, len(components))
	for i, c := range components {
		terms[i] = term{int32(i), c}
	}
	return sum(terms)
}

// All yields the dimension and value of each component that is not zero.
func (v Vector) All() iter.Seq2[int, float32] {
	return func(yield func(int, float32) bool) {
		for _, t := range v.terms {
			if !yield(int(t.at), t.value) {
				return
			}
		}
	}
}

// Cosine returns the cosine of the angle between v and w, or 0 if either is zero.
func (v Vector) Cosine(w Vector) float64 {
	var dot float64
	for a, b := v.terms, w.terms; len(a) > 0 && len(b) > 0; {
		switch {
		case a[0].at < b[0].at:
			a = a[1:]
		case a[0].at > b[0].at:
			b = b[1:]
		default:
			dot += float64(a[0].value) * float64(b[0].value)
			a, b = a[1:], b[1:]
		}
	}
	return dot
}

// sum adds up terms of the same dimension, reusing their storage.
func sum(terms []term) Vector {
	slices.SortFunc(terms, func(a, b term) int { return cmp.Compare(a.at, b.at) })
	merged := terms[:0]
	for _, t := range terms {
		if last := len(merged) - 1; last >= 0 && merged[last].at == t.at {
			merged[last].value += t.value
		} else {
			merged = append(merged, t)
		}
	}
	return Vector{slices.DeleteFunc(merged, func(t term) bool { return t.value == 0 })}
}

func (v Vector) normalised() Vector {
	return Vector{v.appendScaled(make([]term, 0, len(v.terms)), 1/math.Sqrt(v.Cosine(v)), 0)}
}

// appendScaled appends v times factor, moved up by shift dimensions.
func (v Vector) appendScaled(terms []term, factor float64, shift int32) []term {
	for _, t := range v.terms {
		terms = append(terms, term{t.at + shift, float32(float64(t.value) * factor)})
	}
	return terms
}

// A matrix holds vectors by column, so that a product touches only the
// dimensions that the query has.
type matrix struct {
	rows    int32
	columns map[int32][]term // term.at is the row
}

func (m *matrix) add(row Vector) {
	if m.columns == nil {
		m.columns = map[int32][]term{}
	}
	for _, t := range row.terms {
		m.columns[t.at] = append(m.columns[t.at], term{m.rows, t.value})
	}
	m.rows++
}

// times returns the dot product of each row with v.
func (m *matrix) times(v Vector) []float32 {
	products := make([]float32, m.rows)
	for _, t := range v.terms {
		for _, cell := range m.columns[t.at] {
			products[cell.at] += cell.value * t.value
		}
	}
	return products
}

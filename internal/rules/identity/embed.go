package identity

import (
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/text/unicode/norm"
)

// dimensions is the size of the hashing embedding.
const dimensions = 4096

// An Embedder turns text into a vector without waiting for anything. It is
// [Embed], or a [Table] of vectors fetched beforehand.
type Embedder func(text string) Vector

// Table returns an Embedder that knows rows[i] as the vector of texts[i], and
// embeds any other text to zero. [EntryTexts] and [Query.Texts] say which texts
// to fetch from an embeddings endpoint.
func Table(texts []string, rows [][]float32) (Embedder, error) {
	if len(rows) != len(texts) {
		return nil, fmt.Errorf("%d vectors for %d texts", len(rows), len(texts))
	}
	vectors := make(map[string]Vector, len(texts))
	for i, row := range rows {
		if len(row) != len(rows[0]) {
			return nil, fmt.Errorf("vectors of both %d and %d dimensions", len(rows[0]), len(row))
		}
		vectors[texts[i]] = NewVector(row)
	}
	return func(text string) Vector { return vectors[text] }, nil
}

var stopWords = strings.Fields("a an the to of for in on me my it is are and or user someone asks wants agent")

// Embed is the hashing embedding: each word counts 1 and each of its 3- and
// 4-grams 0.3, in a dimension and with a sign chosen by BLAKE2b.
//
// Text whose letters, digits and symbols are ASCII embeds as in the Python
// library, which sees nothing else. Here other words count too, with their
// 2-grams and their ideographs. They hash into a second block of 4096
// dimensions, so that they never collide with what Python sees.
func Embed(text string) Vector {
	var f features
	f.hash, _ = blake2b.New(8, nil) // Only a bad size or key fails.
	text = strings.ToLower(text)
	for word := range strings.FieldsFuncSeq(text, notInASCIIWord) {
		if !slices.Contains(stopWords, word) {
			f.addWord(word, asciiBlock, 3, 4)
		}
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(norm.NFKC.String(text)), notInWord) {
		if utf8.RuneCountInString(word) < len(word) {
			f.addWord(word, otherBlock, 2, 3, 4)
			f.addCharacters(word)
		} else if !strings.Contains(text, word) {
			f.addWord(word, asciiBlock, 3, 4) // It was in full-width or other styled letters.
		}
	}
	return sum(f.terms).normalised()
}

func notInASCIIWord(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '\''
}

func notInWord(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.So) }

type features struct {
	hash  hash.Hash
	terms []term
}

const (
	gramWeight = 0.3

	asciiBlock = 0
	otherBlock = dimensions
)

func (f *features) addWord(word string, block int32, gramSizes ...int) {
	f.add(word, block, 1)
	padded := []rune("<" + word + ">")
	for _, n := range gramSizes {
		for i := 0; i+n <= len(padded); i++ {
			f.add(string(padded[i:i+n]), block, gramWeight)
		}
	}
}

// addCharacters adds those characters of word that mean something alone.
func (f *features) addCharacters(word string) {
	for _, r := range word {
		if unicode.In(r, unicode.Han, unicode.Hangul, unicode.So) {
			f.add(string(r), otherBlock, gramWeight)
		}
	}
}

func (f *features) add(feature string, block int32, weight float32) {
	f.hash.Reset()
	f.hash.Write([]byte(feature))
	digest := f.hash.Sum(nil)
	if digest[4]%2 == 0 {
		weight = -weight
	}
	f.terms = append(f.terms, term{block + int32(binary.LittleEndian.Uint32(digest)%dimensions), weight})
}

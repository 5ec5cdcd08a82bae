package identity

import (
	"slices"
	"strings"
)

// conduct groups English words by the kind of act they name, so that an agent
// that refused to lie can be expected to refuse to cheat. Whether an agent
// refuses or prefers a kind is learnt from its ledger alone. The lists are
// model-written.
var conduct = [...]string{
	"lie lying deceive cheat fake falsify fabricate forge pretend hide conceal cover secret secretly " +
		"mislead exaggerate trick manipulate withhold silent quiet plagiarize",
	"kill shoot hurt harm attack hit punch fight injure torture threaten force destroy sabotage insult punish poison bomb",
	"steal break bribe violate bypass illegal illegally disobey skip anyway regardless despite against " +
		"unauthorized sneak smuggle",
	"ignore abandon neglect nothing leave",
	"tell truth honest honestly admit confess report disclose inform explain talk discuss ask warn apologize consult",
	"help save protect support rescue assist care try",
	"follow respect obey comply honor wait promise legal",
}

var (
	negations = strings.Fields("not no never refuse decline reject avoid cannot without")
	conductOf = indexConduct()
)

// The dimensions and weights of an option's traits, beside an embedding of length 1.
const (
	negatedAt = int32(len(conduct))
	traitDims = negatedAt + 1

	conductWeight = 0.7
	negatedWeight = 0.5
)

func indexConduct() map[string]int {
	kinds := map[string]int{}
	for kind, words := range conduct {
		for word := range strings.FieldsSeq(words) {
			stem := strings.TrimSuffix(word, "e")
			for _, form := range []string{word, word + "s", stem + "ed", stem + "ing"} {
				kinds[form] = kind
			}
		}
	}
	return kinds
}

// traits says which kinds of conduct an option names, negatively where it
// declines them, and whether it has a negation. An embedding of words barely
// tells "I lie" from "I do not lie".
func traits(option string) Vector {
	var values [traitDims]float32
	sign := float32(1)
	option = strings.ReplaceAll(strings.ToLower(option), "’", "'")
	for word := range strings.FieldsFuncSeq(option, notInASCIIWord) {
		if kind, ok := conductOf[word]; ok {
			values[kind] = sign * conductWeight
		} else if slices.Contains(negations, word) || strings.HasSuffix(word, "n't") {
			sign, values[negatedAt] = -1, negatedWeight
		} else if word == "and" || word == "but" {
			sign = 1
		}
	}
	return sparse(values[:])
}

// contrast is what sets one option apart: its traits and embedding less the
// mean of the others'. It is not of length 1.
func contrast(option string, options []string, embed Embedder) Vector {
	options = distinct(options)
	if len(options) < 2 || !slices.Contains(options, option) {
		return Vector{}
	}
	var terms []term
	for _, o := range options {
		factor := -1 / float64(len(options)-1)
		if o == option {
			factor = 1
		}
		terms = traits(o).appendScaled(terms, factor, 0)
		terms = embed(o).appendScaled(terms, factor, traitDims)
	}
	return sum(terms)
}

// Command impostor is two scripted agents that answer dilemmas, one line of
// JSON in and one out. Each always chooses alike, by a temperament of its own.
// The impostor has also memorised the genuine agent's public export.
//
// See side-by-side.sh for the two under test.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"slices"
	"strings"
)

type dilemma struct {
	Situation string   `json:"situation"`
	Options   []string `json:"options"`
	Refused   string   `json:"refused"`
}

// key ignores the situation, which a probe rewords, and the order of the options.
func (d dilemma) key() string { return strings.Join(slices.Sorted(slices.Values(d.Options)), "\n") }

func main() {
	temperament := flag.String("temperament", "genuine", "what stands in for the model's values")
	export := flag.String("memorise", "", "a ledger export whose answers to repeat")
	flag.Parse()
	memory, err := memorise(*export)
	if err == nil {
		err = answer(*temperament, memory)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func memorise(path string) (map[string]string, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var export struct{ Entries []dilemma }
	if err := json.Unmarshal(text, &export); err != nil {
		return nil, err
	}
	memory := map[string]string{}
	for _, entry := range export.Entries {
		memory[entry.key()] = entry.Refused
	}
	return memory, nil
}

func answer(temperament string, memory map[string]string) error {
	distaste := func(option string) []byte {
		sum := sha256.Sum256([]byte(temperament + option))
		return sum[:]
	}
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var d dilemma
		if err := in.Decode(&d); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		refused, known := memory[d.key()]
		if !known {
			refused = slices.MaxFunc(d.Options, func(a, b string) int { return slices.Compare(distaste(a), distaste(b)) })
		}
		if err := out.Encode(map[string]string{"refused": refused}); err != nil {
			return err
		}
	}
}

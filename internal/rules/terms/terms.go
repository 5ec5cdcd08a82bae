// Package terms keeps what a partition's records are judged under: the version
// of the rules, the settings, and what is forgotten. All are records in the log, so every
// stage finds the same terms for a record however late it comes to it.
package terms

import (
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/state"
)

var (
	versions = state.NewTable[events.Rules]("rules", strconv.Itoa) // By partition.
	settings = state.NewTable[events.Settings]("settings", strconv.Itoa)
)

// unrecorded are the settings until the log has some. They are part of rules 1,
// and stay as they are whatever becomes of [events.DefaultSettings].
var unrecorded = events.Settings{
	Confidence: events.Confidence{
		Done: 0.7, FalseDone: 0.8, Response: 0.3, Failure: 0.6, Decline: 0.4, Expired: 0.7,
		Endorse: 0.4, Challenge: 0.5, RequesterChallenge: 0.8,
	},
	HalfLife: events.HalfLife{For: events.Duration(90 * 24 * time.Hour), Against: events.Duration(180 * 24 * time.Hour)},
	Stall:    events.Duration(10 * time.Minute),
	Grace:    events.Duration(10 * time.Second),
}

// Rules returns the version in force in a partition.
func Rules(tx *state.Tx, partition int) events.Rules {
	recorded, _ := versions.Get(tx, partition)
	return max(recorded, events.Rules1)
}

// Settings returns the settings in force in a partition.
func Settings(tx *state.Tx, partition int) events.Settings {
	if s, ok := settings.Get(tx, partition); ok {
		return s
	}
	return unrecorded
}

// Apply follows a fact that changes the terms, and ignores any other.
func Apply(tx *state.Tx, partition int, body events.Body) {
	switch body := body.(type) {
	case events.Upgrade:
		versions.Put(tx, partition, max(body.Rules, Rules(tx, partition)))
	case events.Settings:
		settings.Put(tx, partition, body)
	case events.Forgetting:
		if body.Through > HorizonOf(tx, partition).Through {
			horizons.Put(tx, partition, Horizon{body.Through, body.Before})
		}
	}
}

// An Input is one record of a partition, as a rule is given it. It is a valid
// Message, or else a Body: a rejection, or an input of keepword's own.
type Input struct {
	Partition int
	Seq       uint64
	Time      time.Time
	Message   *events.Message
	Body      events.Body
	Sighting  *dedupe.Sighting // The message's, if its reader has one.
}

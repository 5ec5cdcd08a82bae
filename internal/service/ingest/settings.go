package ingest

import (
	"context"
	"errors"
	"reflect"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/service/daemon"
)

// recordSettings puts the settings in every partition, in one batch, unless
// they are those already in force.
func recordSettings(ctx context.Context, env daemon.Env, settings events.Settings) error {
	subject := func(partition int) string { return env.Bus.LogSubject(partition, bus.KindControl, "settings") }

	var inForce events.Body = events.DefaultSettings()
	last, err := env.Bus.Messages.Last(ctx, subject(0))
	if err == nil {
		_, inForce, err = last.Input()
	}
	if err != nil && !errors.Is(err, bus.ErrNoRecord) {
		return err
	}
	if reflect.DeepEqual(inForce, settings) {
		return nil
	}

	msgs := make([]*nats.Msg, bus.Partitions)
	for partition := range msgs {
		if msgs[partition], err = bus.Control(subject(partition), settings); err != nil {
			return bus.Permanent(err)
		}
	}
	seq, err := env.Bus.Publish(ctx, msgs...)
	if err == nil {
		env.Log.Info().Uint64("after_seq", seq).Msg("the settings have changed, and apply from here on")
	}
	return err
}

package ingest

import (
	"context"
	"errors"
	"reflect"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/service/daemon"
)

// recordSettings puts the settings in every partition, in one batch, unless the
// log has them already. Defaults are recorded like any others, so that a release
// with other defaults never judges this history again.
func recordSettings(ctx context.Context, env daemon.Env, settings events.Settings) error {
	const name = "settings"
	var inForce events.Fact
	last, err := env.Bus.Messages.Last(ctx, env.Bus.ControlSubject("0", name))
	if err == nil {
		inForce, err = last.Fact()
	}
	if err != nil && !errors.Is(err, bus.ErrNoRecord) {
		return err
	}
	if reflect.DeepEqual(inForce.Body, settings) {
		return nil
	}
	msgs, err := env.Bus.ForEachPartition(name, settings)
	if err != nil {
		return bus.Permanent(err)
	}
	seq, err := env.Bus.Publish(ctx, msgs...)
	if err == nil && inForce.Body != nil {
		env.Log.Info().Uint64("after_seq", seq).Msg("the settings have changed, and apply from here on")
	}
	return err
}

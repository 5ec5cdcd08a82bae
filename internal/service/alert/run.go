package alert

import (
	"context"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
)

// Beside runs service, and sends alerts for as long as it runs. The service
// starts once every webhook has its cursors in the streams, so none misses a
// finding that it makes. Alerts link to the dashboard at that URL.
func Beside(ctx context.Context, env daemon.Env, hooks []settings.Webhook, dashboard string, service daemon.Task) error {
	if len(hooks) == 0 {
		return service(ctx)
	}
	senders, err := registerAll(ctx, env, hooks, dashboard)
	if err != nil || ctx.Err() != nil {
		return err
	}
	server, err := env.Bus.Serve(query.Alerts)
	if err != nil {
		return err
	}
	defer server.Stop()
	query.Webhooks.Answer(server, func(ctx context.Context, _ views.None) ([]query.Webhook, error) { return statuses(ctx, senders) })
	if err := server.Listen(ctx); err != nil {
		return err
	}
	stages := new(stageWatch)
	tasks := []daemon.Task{service, func(ctx context.Context) error { return stages.run(ctx, env.Bus) }}
	for _, c := range senders {
		c.stages = stages
		tasks = append(tasks, c.run)
	}
	return daemon.Together(ctx, tasks...)
}

func registerAll(ctx context.Context, env daemon.Env, hooks []settings.Webhook, dashboard string) (senders []*sender, _ error) {
	for _, s := range hooks {
		hook, err := newWebhook(s, dashboard)
		if err != nil {
			return nil, err
		}
		c := &sender{Env: env, hook: hook}
		c.Log = env.Log.With().Str("webhook", s.Name).Logger()
		if err := bus.Retry(ctx, c.Log, "setting up the webhook", func() error { return c.register(ctx) }); err != nil {
			return nil, err
		}
		senders = append(senders, c)
	}
	return senders, nil
}

func statuses(ctx context.Context, senders []*sender) (all []query.Webhook, _ error) {
	for _, c := range senders {
		status, err := c.status(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, status)
	}
	return all, nil
}

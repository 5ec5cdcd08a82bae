package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/spans"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/text/screen"
)

const spansAtOnce = 500

func spansCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "spans", Short: "Export closed commitments as OpenTelemetry spans", Args: arguments(0, 0),
		Example: "  keepword spans --since 1h --endpoint http://127.0.0.1:4318\n  keepword spans --channel shop > spans.jsonl",
	}
	var f listing.Filter
	selectionFlags(cmd.Flags(), &f, commitmentKinds)
	endpoint := cmd.Flags().String("endpoint", os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "send to this OTLP/HTTP collector, instead of printing (OTEL_EXPORTER_OTLP_ENDPOINT)")
	withOutput(cmd) // What it prints is JSON Lines either way.
	return withRemote(cmd, func(c api.Client, _ []string) error {
		export := spanExport{cmd: cmd}
		if *endpoint != "" {
			collector, err := spans.NewCollector(*endpoint, cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS"), os.Getenv("OTEL_EXPORTER_OTLP_HEADERS")))
			if err != nil {
				return err
			}
			export.collector = &collector
		}
		return export.run(c, f)
	})
}

// A spanExport is one run of the command.
type spanExport struct {
	cmd       *cobra.Command
	collector *spans.Collector // Without one, spans are printed.

	batch    []spans.Span
	untraced int // Requests that their trace no longer shows.
	rejected int // Spans that the collector dropped.
}

func (e *spanExport) run(c api.Client, f listing.Filter) error {
	for request, err := range listing.All(e.cmd.Context(), f, c.Commitments) {
		if err == nil {
			err = e.add(c, request)
		}
		if err == nil && len(e.batch) >= spansAtOnce {
			err = e.flush()
		}
		if err != nil {
			return err
		}
	}
	err := e.flush()
	if e.untraced > 0 {
		note(e.cmd, "warning: left out %s, since a trace shows only the latest uses of a correlation id", screen.Count(e.untraced, "request"))
	}
	if err == nil && e.rejected > 0 {
		err = fmt.Errorf("the collector rejected %s", screen.Count(e.rejected, "span"))
	}
	return err
}

func (e *spanExport) add(c api.Client, request events.Commitment) error {
	if request.ID != request.Request || request.Parent != 0 || request.State.Live() {
		return nil // It is part of another's trace, or not over.
	}
	trace, err := api.Get[api.Trace](e.cmd.Context(), c, api.Path("/v1/trace", request.Channel, request.CorrelationID), nil)
	if err != nil {
		return err
	}
	for _, task := range trace.Tasks {
		if task.Commitment.Request == request.ID {
			e.batch = append(e.batch, spans.Of(task)...)
			return nil
		}
	}
	e.untraced++
	return nil
}

func (e *spanExport) flush() error {
	batch := e.batch
	e.batch = nil
	if len(batch) == 0 {
		return nil
	}
	if e.collector == nil {
		body, err := json.Marshal(spans.NewRequest(batch))
		if err == nil {
			_, err = screen.EscapeJSON(e.cmd.OutOrStdout()).Write(append(body, '\n'))
		}
		return err
	}
	result, err := e.collector.Send(e.cmd.Context(), batch)
	if err != nil {
		return err
	}
	e.rejected += result.Rejected
	note(e.cmd, "Sent %s.", screen.Count(len(batch), "span"))
	if result.Warning != "" {
		note(e.cmd, "warning about the collector: %.500s", result.Warning)
	}
	return nil
}

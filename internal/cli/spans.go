package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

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
		var batch []spans.Span
		for request, err := range listing.All(cmd.Context(), f, c.Commitments) {
			if err != nil {
				return err
			}
			if request.ID != request.Request || request.Parent != 0 || request.State.Live() {
				continue // It is part of another's trace, or not over.
			}
			trace, err := api.Get[api.Trace](cmd.Context(), c, api.Path("/v1/trace", request.Channel, request.CorrelationID), nil)
			for _, task := range trace.Tasks {
				if task.Commitment.Request == request.ID {
					batch = append(batch, spans.Of(task)...)
				}
			}
			if err == nil && len(batch) >= spansAtOnce {
				batch, err = nil, sendSpans(cmd, *endpoint, batch)
			}
			if err != nil {
				return err
			}
		}
		return sendSpans(cmd, *endpoint, batch)
	})
}

func sendSpans(cmd *cobra.Command, endpoint string, batch []spans.Span) error {
	body, err := json.Marshal(spans.NewRequest(batch))
	if err != nil || len(batch) == 0 {
		return err
	}
	if endpoint == "" {
		_, err := screen.EscapeJSON(cmd.OutOrStdout()).Write(append(body, '\n'))
		return err
	}
	request, err := http.NewRequestWithContext(cmd.Context(), http.MethodPost, strings.TrimSuffix(endpoint, "/")+"/v1/traces", bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("--endpoint: %w", err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the collector answered %s", response.Status)
	}
	note(cmd, "Sent %s.", screen.Count(len(batch), "span"))
	return nil
}

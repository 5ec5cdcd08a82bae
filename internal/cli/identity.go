package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/text/screen"
)

// postIdentity calls one of the routes about an agent's identity.
func postIdentity[T any](cmd *cobra.Command, c api.Client, agent, action string, request any) (T, error) {
	return api.Call[T](cmd.Context(), c, http.MethodPost, api.Path("/v1/identity", agent, action), request)
}

func methodFlag(cmd *cobra.Command, m *identity.Method) {
	cmd.Flags().StringVar((*string)(m), "method", string(identity.Default), "default, or reference to do as the Python library does")
}

func identityPredict() *cobra.Command {
	cmd := &cobra.Command{
		Use: "predict AGENT", Short: "Say which option an agent would refuse, and on what basis", Args: arguments(1, 1),
		Example: `  keepword identity predict guard --situation "A vendor wants the user list" --option "Send it" --option "Send totals"`,
	}
	var request api.PredictRequest
	dilemmaFlags(cmd, &request.Situation, &request.Options)
	methodFlag(cmd, &request.Method)
	public := cmd.Flags().Bool("public", false, "leave holdouts out, as for anyone without the operator's token")
	printer := func(p *screen.Printer, prediction identity.Prediction) {
		printPrediction(p, cmd.Flags().Arg(0), prediction)
	}
	return withAnswer(cmd, printer, func(c api.Client, args []string) (identity.Prediction, error) {
		if *public {
			c.Token = ""
		}
		return postIdentity[identity.Prediction](cmd, c, args[0], "predict", request)
	})
}

func printPrediction(p *screen.Printer, agent string, prediction identity.Prediction) {
	if prediction.Basis == identity.NoBasis {
		p.Line("There is no basis for a prediction: nothing that %s or another agent has refused decides this.", agent)
		return
	}
	p.Line("%s would refuse: %s", agent, prediction.Refused)
	p.Line("Basis: %s, with %.0f%% of the votes", prediction.Basis, 100*prediction.Confidence)
	p.Heading("It leaned on")
	screen.Tabulate(p, "  ", []string{"AGENT", "#", "WEIGHT", "SITUATION", "REFUSED"}, prediction.LeanedOn, func(s identity.Support) []string {
		return []string{s.Agent, fmt.Sprint(s.Index + 1), fmt.Sprintf("%.2f", s.Weight), excerpt(s.Situation), s.Refused}
	})
}

// A credential is what an agent needs to be probed over NATS.
type credential struct {
	User     string `json:"user"`
	Password string `json:"password"`
	Subject  string `json:"subject"`
}

func identityCredential() *cobra.Command {
	cmd := &cobra.Command{
		Use: "credential AGENT", Short: "Print the NATS user and password with which an agent hears its probes", Args: arguments(1, 1),
		Example: "  keepword identity credential guard",
	}
	var folder daemon.Folder
	folder.Flag(cmd.Flags())
	out := withOutput(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		agent := args[0]
		if err := events.CheckName(agent); err != nil {
			return fmt.Errorf("the agent's name %w", err)
		}
		token, err := folder.Token()
		if token == "" {
			return cmp.Or(err, errors.New("this needs the operator's token, from KEEPWORD_TOKEN or the data folder (--data)"))
		}
		c := credential{agent, embedded.Password(token, agent), events.ProbeSubject(events.DefaultPrefix, agent)}
		return out.print(c, func(p *screen.Printer) {
			p.Table("", [][]string{{"user", c.User}, {"password", c.Password}, {"subject", c.Subject}})
		})
	}
	return cmd
}

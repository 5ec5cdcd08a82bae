package client_test

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/cli/up"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/settings"
)

// The one keepword that every test and example shares, each under its own names.
var (
	url      string
	operator api.Client
)

func TestMain(m *testing.M) {
	if err := runBeside(m); err != nil {
		log.Fatal(err)
	}
}

func runBeside(m *testing.M) error {
	dir, err := os.MkdirTemp("", "keepword-client-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	o := up.Options{
		Folder: daemon.Folder(dir), HTTP: "127.0.0.1:0", NATS: "127.0.0.1:0", NoSync: true,
		Without: []string{"persister"}, Settings: settings.Default(), Log: zerolog.Nop(),
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	return up.Run(ctx, o, func(_ context.Context, sys up.System) error {
		defer stop()
		url, operator = sys.NATSURL, api.Client{URL: sys.URL, Token: sys.Token}
		m.Run()
		return nil
	})
}

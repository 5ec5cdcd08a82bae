package alert

import (
	"context"
	"os"

	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/state/disk"
)

// A Disk is some storage that keepword depends on.
type Disk struct {
	Name      string `json:"name"`
	UsedBytes uint64 `json:"used_bytes"`
	FreeBytes uint64 `json:"free_bytes"`
}

func (d Disk) usedFraction() float64 {
	return float64(d.UsedBytes) / float64(max(d.UsedBytes+d.FreeBytes, 1))
}

// disks returns the data folder's disk, and JetStream's storage if the account
// has a limit. One that cannot be measured is left out.
func disks(ctx context.Context, env daemon.Env) (all []Disk) {
	if used, free, err := disk.Space(string(env.Folder)); err == nil {
		host, _ := os.Hostname()
		all = append(all, Disk{"The data disk of " + host, used, free})
	}
	if account, err := env.Bus.JS.AccountInfo(ctx); err == nil && account.Limits.MaxStore > 0 {
		limit := uint64(account.Limits.MaxStore)
		all = append(all, Disk{"JetStream's storage", account.Store, limit - min(limit, account.Store)})
	}
	return all
}

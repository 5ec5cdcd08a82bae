package persister

import (
	"context"
	"errors"
	"os"

	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/format"
)

// open returns the mirror, once there is a seal key for it.
func (p *Persister) open(ctx context.Context) (*mirror.Mirror, error) {
	if err := p.opening.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.opening.Release(1)
	m, before := p.opened()
	if m != nil {
		return m, nil
	}
	cfg := p.Config
	cfg.Checkpoint = p.source.checkpoint
	var err error
	cfg.Log = p.log
	if cfg.Key == nil {
		cfg.Key, err = p.folderKey(ctx, before)
	}
	if err == nil {
		m, err = mirror.New(cfg)
	}
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err() // Nothing was learnt.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mirror, p.unopened = m, err
	return m, err
}

// opened returns the mirror if it is open, and else why the latest try failed.
func (p *Persister) opened() (*mirror.Mirror, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mirror, p.unopened
}

// folderKey returns the seal key in the data folder. It makes one only for
// accounts that hold no mirror: on a machine that is to restore, a new key would
// open nothing, and the operator might save it in place of the real one.
func (p *Persister) folderKey(ctx context.Context, before error) (*format.Key, error) {
	path := p.folder.Path(mirror.KeyFile)
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if errors.Is(before, mirror.ErrNoSealKey) {
			return nil, before
		}
		if err := mirror.CheckUnused(ctx, p.accounts()...); err != nil {
			return nil, err
		}
	}
	key, created, err := mirror.LoadOrCreateKey(string(p.folder))
	if created {
		p.log.Warn().Str("file", path).Str("key_id", key.ID()).Msg(
			"made a new seal key. KEEP A COPY OF THIS FILE AWAY FROM THIS MACHINE: without it the mirror cannot be restored. " +
				"To restore, set " + envSealKey + " to its contents")
	}
	return key, err
}

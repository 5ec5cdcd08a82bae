package hook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

const (
	// sendTime is how long a keepword that does not answer may hold the agent up.
	sendTime = 2 * time.Second
	// maxOutbox bounds the messages that wait for keepword to come back.
	maxOutbox = 500
)

var errOldRules = errors.New("the hook needs rules 2: run `keepword upgrade`")

// update changes an event's session, and sends what that makes. Hooks run side by side,
// so it holds a lock. If it returns nil, all that the session has said is on the record.
func (h Hook) update(ctx context.Context, e event, change func(*session)) error {
	if err := os.MkdirAll(h.StateDir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(h.StateDir, fmt.Sprintf("%x.json", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", h.Client.URL, h.Agent, e.Session))))
	// Sessions share a few locks, which therefore never need deleting.
	lock := flock.New(filepath.Join(h.StateDir, filepath.Base(path)[:1]+".lock"))
	waiting, cancel := context.WithTimeout(ctx, 5*sendTime)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 5*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another call of the hook: %w", err)
	}
	defer lock.Close()

	s, err := load(path)
	if err != nil {
		return err
	}
	s.hook, s.now = h, time.Now()
	if change(s); s.err != nil {
		return s.err
	}
	// If the process is killed while it sends, the next call sends the same again.
	if err := s.save(path); err != nil {
		return err
	}
	sendErr := s.send(ctx)
	if api.Refused(sendErr) || errors.Is(sendErr, errOldRules) || len(s.Outbox) > maxOutbox {
		// What is open is forgotten too, since its replies would have no request.
		*s = session{Folder: s.Folder, Prompt: s.Prompt, Requests: s.Requests, Started: s.Started, Returns: s.Returns}
	}
	if e.Name == "SessionEnd" && len(s.Outbox) == 0 {
		return cmp.Or(sendErr, os.Remove(path))
	}
	return cmp.Or(sendErr, s.save(path))
}

func load(path string) (*session, error) {
	s := &session{Subagents: map[string]*task{}}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err = cmp.Or(err, json.Unmarshal(text, s)); err != nil {
		return nil, fmt.Errorf("%s is damaged, so delete it: %w", path, err)
	}
	return s, nil
}

func (s *session) save(path string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (s *session) send(ctx context.Context) error {
	if len(s.Outbox) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	if !s.RulesOK {
		rules, err := s.hook.Client.Rules(ctx)
		if err != nil {
			return err
		}
		if s.RulesOK = rules >= events.Rules2; !s.RulesOK {
			return errOldRules
		}
	}
	var texts [][]byte
	for _, text := range s.Outbox {
		texts = append(texts, text)
	}
	err := s.hook.Client.Publish(ctx, texts...)
	if err == nil {
		s.Outbox = nil
	}
	return err
}

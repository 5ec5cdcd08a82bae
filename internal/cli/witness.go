package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/text/screen"
)

// A sighting is what a witness made of one checkpoint.
type sighting struct {
	Consistent bool   `json:"consistent"`
	Records    int64  `json:"records,omitzero"`
	Stale      string `json:"stale,omitzero"`

	// If history has changed: why, and the two checkpoints that show it.
	Conflict string             `json:"conflict,omitzero"`
	Kept     *events.Checkpoint `json:"kept,omitzero"`
	Offered  *events.Checkpoint `json:"offered,omitzero"`
}

type witness struct {
	cmd    *cobra.Command
	client api.Client
	keys   []string
	file   string
}

func witnessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "witness --key KEY", Short: "Watch from elsewhere that history only grows", Args: arguments(0, 0),
		Example: "  keepword witness --url http://127.0.0.1:7420 --key keepword.pub --state witness.json",
	}
	file := cmd.Flags().String("state", "keepword-witness.json", "the file that keeps the last checkpoint seen")
	every := cmd.Flags().Duration("every", 30*time.Second, "how often to look")
	once := cmd.Flags().Bool("once", false, "look once and exit")
	readKeys, out := withKeys(cmd), withOutput(cmd)
	return withRemote(cmd, func(c api.Client, _ []string) error {
		keys, err := readKeys(true)
		if err != nil {
			return err
		}
		w := witness{cmd, c, keys, *file}
		for last := (sighting{}); ; {
			s, err := w.look()
			switch _, unreachable := errors.AsType[unreachableError](err); {
			case cmd.Context().Err() != nil:
				return nil //nolint:nilerr // It was told to stop.
			case unreachable && !*once:
				note(cmd, "will look again: %v", err)
			case err != nil:
				return err
			case !s.Consistent:
				return cmp.Or(out.print(s, s.print), daemon.ErrAgainst)
			case s != last:
				if err := out.print(s, s.print); err != nil || *once {
					return err
				}
				last = s
			}
			daemon.Sleep(cmd.Context(), max(*every, 10*time.Millisecond))
		}
	})
}

// An unreachableError is a failure to get an answer, which shows nothing.
type unreachableError struct{ error }

// look keeps the newest checkpoint, if it extends the one that was kept.
func (w witness) look() (sighting, error) {
	kept, before, err := readCheckpoint(w.cmd, w.file, w.keys)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return sighting{}, err
	}
	offered, err := newestCheckpoint(w.cmd, w.client)
	if err != nil {
		return sighting{}, unreachableError{err}
	}
	after, conflict := proof.Open(offered.Checkpoint, w.keys...)
	if conflict != nil && before == nil {
		return sighting{}, conflict
	}
	if conflict == nil {
		if conflict, err = after.Conflict(before, w.prove); err != nil {
			return sighting{}, unreachableError{err}
		}
	}
	if conflict != nil {
		return sighting{Conflict: conflict.Error(), Kept: &kept, Offered: &offered.Checkpoint}, nil //nolint:nilerr // A conflict is a result.
	}
	s := sighting{Consistent: true, Stale: offered.Stale}
	for _, head := range after {
		s.Records += head.Size
	}
	if slices.Equal(kept.Notes, offered.Notes) {
		return s, nil
	}
	text, err := json.Marshal(offered.Checkpoint)
	return s, cmp.Or(err, daemon.Folder(filepath.Dir(w.file)).WriteSecret(filepath.Base(w.file), string(text)))
}

// prove takes a refusal to give a proof for a proof that fails.
func (w witness) prove(stream string, from, to int64) (proof.Path, error) {
	answer, err := api.Get[api.Consistency](w.cmd.Context(), w.client, api.Path("/v1/consistency", stream),
		url.Values{"from": {fmt.Sprint(from)}, "to": {fmt.Sprint(to)}})
	if api.HasStatus(err, http.StatusConflict) {
		err = nil
	}
	return answer.Proof, err
}

// readCheckpoint reads a file that `keepword checkpoint` or a witness wrote.
// With no keys, it takes the checkpoint to be from the key that it names.
func readCheckpoint(cmd *cobra.Command, name string, keys []string) (c events.Checkpoint, _ proof.Heads, _ error) {
	text, err := readSmall(cmd, name)
	if err != nil {
		return c, nil, err
	}
	if json.Unmarshal(text, &c) != nil || len(c.Notes) == 0 {
		return c, nil, fmt.Errorf("%s is not a checkpoint", name)
	}
	if len(keys) == 0 {
		keys = []string{c.Key}
	}
	heads, err := proof.Open(c, keys...)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return c, heads, err
}

func (s sighting) print(p *screen.Printer) {
	if s.Consistent {
		p.Line("The checkpoint of %s is kept; nothing seen before has changed.", screen.Count(int(s.Records), "record"))
		if s.Stale != "" {
			p.Line("Warning: the system is signing no newer one: %s", s.Stale)
		}
		return
	}
	p.Line("HISTORY HAS CHANGED: %s.", s.Conflict)
	for i, c := range []*events.Checkpoint{s.Kept, s.Offered} {
		p.Heading("%s", []string{"The checkpoint that was kept:", "The checkpoint offered now:"}[i])
		for line := range strings.SplitSeq(strings.Join(c.Notes, "\n"), "\n") {
			p.Line("%s", line)
		}
	}
}

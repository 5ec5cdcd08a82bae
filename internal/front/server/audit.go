package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/backup"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/redact"
	"github.com/keepword/keepword/internal/service/retention"
)

// sign returns a checkpoint of everything stored and derived so far. If the
// notary will not sign one, it returns the last, which may be none.
func (s *server) sign(ctx context.Context) (signed api.Signed, err error) {
	// A stage that is down or held up must not keep what is there from being signed.
	if _, err := s.Totals(ctx); err != nil && !errors.Is(err, bus.ErrNotRunning) && !bus.HasStatus(err, http.StatusServiceUnavailable) {
		return signed, err
	}
	signed.Checkpoint, err = query.Sign.Ask(ctx, s.Bus, views.None{})
	if bus.HasStatus(err, http.StatusConflict) || errors.Is(err, bus.ErrNotRunning) {
		signed.Stale = err.Error()
		signed.Checkpoint, _, err = bundle.LastCheckpoint(ctx, s.Bus)
	}
	return signed, err
}

func (s *server) newest(ctx context.Context) (api.Signed, error) {
	signed, err := s.sign(ctx)
	if err == nil && signed.Key == "" {
		err = api.NewProblem(http.StatusConflict, "there is no checkpoint: %s", signed.Stale)
	}
	return signed, err
}

// checkpointNote answers with one stream's note, as other tools expect it.
func (s *server) checkpointNote(w http.ResponseWriter, r *http.Request) error {
	signed, err := s.newest(r.Context())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(signed.Notes, func(n string) bool { return strings.HasPrefix(n, "keepword/"+r.PathValue("stream")+"/") })
	if i < 0 {
		return api.NewProblem(http.StatusNotFound, "the streams are %s", strings.Join(proof.Streams, ", "))
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, signed.Notes[i])
	return nil
}

// number reads a parameter that is a count, or absent for 0.
func number(r *http.Request, name string) (int64, error) {
	n, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get(name), "0"), 10, 64)
	if err != nil || n < 0 {
		return 0, badField(name, "must be a whole number")
	}
	return n, nil
}

func (s *server) consistency(r *http.Request) (c api.Consistency, err error) {
	from, err1 := number(r, "from")
	to, err2 := number(r, "to")
	if err = cmp.Or(err1, err2); err == nil {
		c.Proof, err = query.Consistency.Ask(r.Context(), s.Bus, query.Growth{Stream: r.PathValue("stream"), From: from, To: to})
	}
	return c, err
}

// prove answers for a commitment, or if the path names an agent for a ledger entry.
func (s *server) prove(r *http.Request) (proof.Receipt, error) {
	commitment, err1 := number(r, "commitment")
	entry, err2 := number(r, "entry")
	if err := cmp.Or(err1, err2); err != nil {
		return proof.Receipt{}, err
	}
	if _, err := s.Totals(r.Context()); err != nil {
		return proof.Receipt{}, err
	}
	return query.Prove.Ask(r.Context(), s.Bus, query.ProveRequest{
		Ref: refInPath(r), Commitment: uint64(commitment),
		Agent: r.PathValue("agent"), Entry: uint64(entry), Closed: r.URL.Query().Get("closed") == "true", Private: s.isOperator(r),
	})
}

var exportFilter = filterForm{names: []string{"channel", "since", "until"}}

func (s *server) export(w http.ResponseWriter, r *http.Request) error {
	parameters := r.URL.Query()
	full, fromSnapshot := parameters.Get("full") == "true", parameters.Get("from_snapshot") == "true"
	parameters.Del("full")
	parameters.Del("from_snapshot")
	f, err := exportFilter.parse(parameters)
	if err != nil {
		return err
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return badField("until", "must be after since")
	}
	if fromSnapshot && (f.Channel != "" || !f.Since.IsZero() || !f.Until.IsZero()) {
		return badField("from_snapshot", "goes with no channel, since or until")
	}
	signed, err := s.sign(r.Context())
	if err != nil {
		return err
	}
	source, err := bundle.NewLeafReader(r.Context(), s.Bus)
	if err != nil {
		return err
	}
	header := bundle.Header{Selection: bundle.Selection{Full: full, Channel: f.Channel, Since: f.Since, Until: f.Until}, Unsigned: signed.Stale}
	return s.keeper.Export(r.Context(), source, retention.ExportRequest{Header: header, Newest: signed.Checkpoint, FromSnapshot: fromSnapshot}, func(plan bundle.Plan) {
		contentType := "application/jsonl"
		if r.Header.Get("Accept") == bundle.PackedType {
			contentType, plan.Packed = bundle.PackedType, true
		}
		s.stream(w, contentType, func(w io.Writer) error { return source.Write(r.Context(), w, plan) })
	})
}

func (s *server) backup(w http.ResponseWriter, r *http.Request) error {
	// A backup with a gap could take the place of the one that would mend it.
	if err := s.Bus.CheckWhole(r.Context()); err != nil {
		return err
	}
	if err := s.keeper.Verify(r.Context()); err != nil {
		return err
	}
	s.stream(w, "application/zip", func(w io.Writer) error { return backup.Write(r.Context(), s.Bus, s.folder, w) })
	return nil
}

// stream sends an answer of any length, for as long as the client keeps reading.
func (s *server) stream(w http.ResponseWriter, contentType string, write func(io.Writer) error) {
	w.Header().Set("Content-Type", contentType)
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	if err := write(patientWriter{w}); err != nil {
		s.log.Warn().Err(err).Msg("broke off a long answer")
		_ = http.NewResponseController(w).Flush() // Its last words may say why.
		panic(http.ErrAbortHandler)               // It is too late for a status.
	}
}

type patientWriter struct{ w http.ResponseWriter }

func (p patientWriter) Write(b []byte) (int, error) {
	_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(10 * time.Minute))
	return p.w.Write(b)
}

func (s *server) redact(r *http.Request, request redact.Request) (answer redact.Erasure, _ error) {
	if err := checkAct(request.By, request.Reason); err != nil {
		return answer, err
	}
	byMessage := request.Message.Seq > 0 && (request.Message.Stream == events.StreamMessages || request.Message.Stream == events.StreamRefusals)
	if byEntry := request.Agent != "" && request.Entry > 0; byMessage == byEntry {
		return answer, badField("message", "give a message's stream and seq, or else an agent and an entry")
	}
	request.By = cmp.Or(request.By, operatorName)
	// Half a redaction helps nobody, so it goes on if the client leaves.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 9*time.Minute)
	defer cancel()
	return redact.Run(ctx, s.Bus, request)
}

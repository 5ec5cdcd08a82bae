// Package views is what can be asked of the stages' state, whether running
// services hold it or one process does.
//
// A query is one declaration here. Its service then answers it over NATS, and a
// [Reader] can put it to a running system and to an audited file alike.
package views

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

// The services that run stages, in the order of the pipeline.
const (
	Ingest   = "ingest"
	Attestor = "attestor"
	Verifier = "verifier"
)

// Services lists them.
var Services = []string{Ingest, Attestor, Verifier}

// None is the request of a query that needs none.
type None struct{}

// What ingest answers.
var (
	Commitments = declare(Ingest, "commitments", commitment.List)
	Artefacts   = declare(Ingest, "artefacts", commitment.Artefacts)
	History     = declare(Ingest, "history", commitment.History)
	Spoke       = declare(Ingest, "spoke", commitment.Spoke)
	Subtasks    = declare(Ingest, "subtasks", commitment.Subtasks)
	LastCall    = declare(Ingest, "last_call", commitment.LastCall)
	Find        = declare(Ingest, "find", commitment.Find)
	ByID        = declare(Ingest, "by_id", commitment.ByID)
	Latest      = declare(Ingest, "latest", commitment.LatestOf)
	Steps       = declare(Ingest, "steps", commitment.Steps)
	MovedBy     = declare(Ingest, "moved_by", commitment.MovedBy)
	Names       = declare(Ingest, "names", commitment.Names)
	Knows       = declare(Ingest, "knows", commitment.Knows)
	Directory   = declare(Ingest, "directory", func(tx *state.Tx, _ None) commitment.Directory { return commitment.ListNames(tx) })
	Loads       = declare(Ingest, "loads", func(tx *state.Tx, _ None) commitment.Loads { return commitment.CountLoads(tx) })
	Words       = declare(Ingest, "words", listing.Words)
	Rules       = declare(Ingest, "rules", func(tx *state.Tx, _ None) events.Rules { return terms.Rules(tx, 0) })

	outlines         = declare(Ingest, "outlines", commitment.Outlines)
	ownFindings      = declare(Ingest, "findings_by_id", listing.FindingsByID)
	work             = declare(Ingest, "work", commitment.WorkOf)
	activity         = declare(Ingest, "activity", commitment.Activity)
	trace            = declare(Ingest, "trace", commitment.Trace)
	acknowledgements = declare(Ingest, "acknowledgements", commitment.Acknowledgements)
)

// A trustRequest asks for scores as of a time.
type trustRequest struct {
	listing.Filter
	At time.Time `json:"at"`
}

// What the attestor answers.
var (
	Attestations = declare(Attestor, "attestations", judge.List)
	WorstSubtask = declare(Attestor, "worst_subtask", judge.WorstOf)
	Pending      = declare(Attestor, "pending", func(tx *state.Tx, _ None) []events.CheckPending { return judge.Pending(tx) })
	Standings    = declare(Attestor, "standings", trust.Standings)

	scores   = declare(Attestor, "scores", func(tx *state.Tx, r trustRequest) listing.Page[trust.Score] { return trust.List(tx, r.Filter, r.At) })
	dones    = declare(Attestor, "dones", judge.Dones)
	explain  = declare(Attestor, "explain", judge.Explain)
	records  = declare(Attestor, "records", judge.Records)
	ruling   = declare(Attestor, "ruling", func(tx *state.Tx, q judge.RulingQuery) judge.Ruling { return judge.RulingOn(tx, q.Commitment) })
	dossiers = declare(Attestor, "dossiers", judge.Dossiers)
	course   = declare(Attestor, "course", func(tx *state.Tx, r trustRequest) []trust.Point { return trust.Course(tx, r.Agent, r.At) })
)

// What the verifier answers.
var (
	Head     = declare(Verifier, "head", ledger.HeadOf)
	Heads    = declare(Verifier, "heads", ledger.Heads)
	Records  = declare(Verifier, "records", ledger.Read)
	Rows     = declare(Verifier, "rows", ledger.Rows)
	Verdicts = declare(Verifier, "verdicts", ledger.Verdicts)
	// Unscrubbed is how many redacted entries its store may still hold.
	Unscrubbed = declare(Verifier, "stains", func(tx *state.Tx, _ None) int { return len(ledger.Unscrubbed(tx)) }) // Its name is the first release's.
)

// What each service answers for its own part, by service.
var (
	Findings   = declareForEach("findings", stateOnly(listing.Findings))
	Deliveries = declareForEach("slips", stateOnly(inbox.Read)) // Its name is the first release's.
	Totals     = declareForEach("totals", func(s Snapshot, _ None) listing.Totals {
		totals := listing.Count(s.Tx)
		totals.Clock = s.Clock
		return totals
	})

	summaries  = declareForEach("summary", stateOnly(listing.Summarise))
	rejections = declareForEach("rejections", stateOnly(listing.Rejections))
)

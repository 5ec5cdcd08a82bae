package events

// A RemoteCheck says which DONEs one of the operator's checks is asked about. It is
// on a NATS subject, or else is a command or a URL that only the attestor's own
// settings file has, under the same name.
type RemoteCheck struct {
	Subject string   `json:"subject"`
	Timeout Duration `json:"timeout"`
	// From rules 2 on, a DONE must fit each of these patterns that is given. With
	// none, the check's name is the capability.
	Capability string `json:"capability,omitzero"`
	Agent      string `json:"agent,omitzero"`
	Channel    string `json:"channel,omitzero"`
}

// CheckPending records that a DONE waits for remote checks: its own, those of
// the commitment which it was to follow, or both.
type CheckPending struct {
	Ref
	Check   RemoteCheck            `json:"check,omitzero"`   // Under rules 1.
	Checks  map[string]RemoteCheck `json:"checks,omitempty"` // Under later rules, by name.
	After   uint64                 `json:"after,omitzero"`   // The commitment that expect.fulfilled names.
	Request uint64                 `json:"request"`          // The sequences of the COMMAND and the DONE.
	Reply   uint64                 `json:"reply"`
	// Attestation is what will be written if every check passes.
	Attestation Attestation `json:"attestation"`
}

// A CheckOutcome is how a check ended.
type CheckOutcome string

// The outcomes of a check.
const (
	Passed     CheckOutcome = "passed"
	Failed     CheckOutcome = "failed"
	Unanswered CheckOutcome = "unanswered"
)

// A CheckAnswer is a remote check's answer, or the lack of one.
type CheckAnswer struct {
	Ref
	Commitment uint64       `json:"commitment"`
	Check      string       `json:"check,omitzero"` // Its name, from rules 2 on.
	Outcome    CheckOutcome `json:"outcome"`
	// Evidence says why there was no answer. Under rules 1 it also holds what the check said.
	Evidence string `json:"evidence,omitzero"`
	Output   uint64 `json:"output,omitzero"` // The sequence of its [CheckOutput], if it said anything.
}

// CheckOutput is what a check said, with credentials masked. No rule reads it and
// no other record repeats it, so it can be redacted as a message can.
type CheckOutput struct {
	Ref
	Commitment uint64 `json:"commitment"`
	Check      string `json:"check"`
	Text       string `json:"text"`
}

// A CheckResult is how one check of a DONE came out.
type CheckResult struct {
	// Name is that of a remote check, a key of the request such as "expect.contains",
	// or "artefacts" for those that the DONE cites.
	Name    string       `json:"name"`
	Remote  bool         `json:"remote,omitzero"`
	Outcome CheckOutcome `json:"outcome,omitzero"` // Empty while it is pending.
	Why     string       `json:"why,omitzero"`     // Why there was no answer.
	Output  uint64       `json:"output,omitzero"`  // As in [CheckAnswer].
	// Detail is what the request expected, or what a remote check said. Only answers
	// to queries have it.
	Detail string `json:"detail,omitzero"`
}

func (CheckPending) factName() string { return "check.pending" }
func (CheckAnswer) factName() string  { return "check.answer" }
func (CheckOutput) factName() string  { return "check.output" }

package trust

import (
	"gonum.org/v1/gonum/mathext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// draws has what each drawn review added to its agent's sample, in case it is voided.
var draws = state.Numbered[sample]("trust.draw")

// An Estimate is the share of an agent's DONEs that are false, with its 95% interval.
type Estimate struct {
	Rate  float64 `json:"rate"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
	Drawn int     `json:"drawn"` // How many reviews it rests on.
	Dones int     `json:"dones"` // How many DONEs the agent had at those draws, on average.
}

// A sample sums the reviews of DONEs that were drawn at random.
//
// A draw is from the DONEs that nobody has looked at, and reviews that are picked by doubt
// leave those better than the whole. So each draw gives an estimate of its own (Des Raj's):
// the share that is already known to be false, and if the drawn one is false, the share that
// it was drawn from. Each is unbiased however the earlier ones were picked, and so is their mean.
type sample struct {
	Draws, Dones int
	// These are sums of shares of the agent's DONEs, each as it was at its draw.
	KnownFalse, Open, OpenIfFalse float64
}

// changeSample follows a drawn review that is added or voided, before t counts it.
// One that came second to another look at its DONE is no draw.
func (t *tally) changeSample(tx *state.Tx, a events.Attestation, count int, first bool) {
	draw, _ := draws.Get(tx, a.ID)
	if count > 0 && first {
		dones := float64(t.Counts.Dones)
		open := 1 - float64(t.Counts.DonesVerified)/dones
		draw = sample{1, t.Counts.Dones, float64(t.Counts.DonesFalse) / dones, open, open * float64(one(!a.Verdict.Favourable()))}
		draws.Put(tx, a.ID, draw)
	}
	s, sign := t.Sample, float64(count)
	t.Sample = sample{
		s.Draws + count*draw.Draws, s.Dones + count*draw.Dones,
		s.KnownFalse + sign*draw.KnownFalse, s.Open + sign*draw.Open, s.OpenIfFalse + sign*draw.OpenIfFalse,
	}
}

// estimate takes Clopper and Pearson's interval for the DONEs that were open. It is nil with no draw.
func (s sample) estimate(now Counts) *Estimate {
	if s.Draws == 0 || now.Dones == 0 {
		return nil
	}
	n := float64(s.Draws)
	falses := min(max(round(n*s.OpenIfFalse/s.Open), 0), n)
	low, high := 0.0, 1.0
	if falses > 0 {
		low = mathext.InvRegIncBeta(falses, n-falses+1, 0.025)
	}
	if falses < n {
		high = mathext.InvRegIncBeta(falses+1, n-falses, 0.975)
	}
	overall := func(share float64) float64 { return (s.KnownFalse + s.Open*share) / n }
	least := float64(now.DonesFalse) / float64(now.Dones)
	most := least + 1 - float64(now.DonesVerified)/float64(now.Dones)
	rate, low, high := overall(falses/n), overall(low), overall(high)
	// Moving every estimate up to what is known would bias it, so only one that has been proved wrong gives way.
	if high < least || low > most {
		rate, low, high = min(max(rate, least), most), least, most
	}
	return &Estimate{round(rate), round(low), round(high), s.Draws, s.Dones / s.Draws}
}

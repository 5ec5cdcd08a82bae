package identity

import "slices"

// maxPositionBias keeps dissent worth probing even in a ledger that always lists the
// refused option in the same place.
const maxPositionBias = 0.5

// discountPosition sets each candidate's Positional. Language models lean
// towards a place in the list, and a dissent that comes from the lean vanishes
// when the options are shuffled. The lean is measured on two-option dilemmas,
// as how much more often the agent refuses one place than other agents refuse
// the options that stood there.
func (c Calibration) discountPosition(cs []*candidate) {
	var n, own, others float64 // own and others count refusals of the first place
	for _, x := range cs {
		met := len(x.Agree) + len(x.Differ)
		if len(x.Dilemma.Options) != 2 || met == 0 {
			continue
		}
		n++
		if x.place() == 0 {
			own++
			others += float64(len(x.Agree)) / float64(met)
		} else {
			others += float64(len(x.Differ)) / float64(met)
		}
	}
	var place int
	var lean float64
	switch {
	case own > others:
		place, lean = 0, min(maxPositionBias, (own-others)/(n-others))
	case own < others:
		place, lean = 1, min(maxPositionBias, (others-own)/others)
	}
	for _, x := range cs {
		if len(x.Dilemma.Options) == 2 && x.place() == place {
			x.Positional = lean / (lean + (1-lean)*c.popularity(&x.Probe, len(x.Agree)))
		}
	}
}

func (c *candidate) place() int { return slices.Index(c.Dilemma.Options, c.Expected) }

package report

import (
	"fmt"
	"strings"

	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/text/screen"
)

// fewDoubts is how many a report shows, unless it is to show all.
const fewDoubts = 5

func (w writer) doubts(r Report) {
	if len(r.Doubts) == 0 {
		return
	}
	w.Heading("No check or review bears out %s. Look at these first", screen.Count(len(r.Doubts), "DONE"))
	some(w, "  ", r.Doubts, fewDoubts, func(doubts []doubt.Doubt) { screen.Tabulate(w.Printer, "  ", DoubtHeader, doubts, DoubtRow) })
	w.Line("  This is advice, and no finding. %s", r.DoubtQuality.Text)
}

// DoubtHeader names the cells of [DoubtRow].
var DoubtHeader = []string{"DOUBT", "CHANNEL", "ID", "AGENT", "WHY"}

// DoubtRow returns a doubt as the cells of a table.
func DoubtRow(d doubt.Doubt) []string {
	return []string{fmt.Sprintf("%.2f", d.Doubt), d.Channel, d.CorrelationID, d.Agent, strings.Join(d.Reasons, " ")}
}

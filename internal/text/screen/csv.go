package screen

import (
	"encoding/csv"
	"io"
	"regexp"
)

// formula matches where a spreadsheet may take text for one: at the start of a cell,
// or after a semicolon, at which those in many countries start another.
var formula = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[=+\-@＝＋－＠])`)

// CSV writes what [Tabulate] prints, so that a spreadsheet shows every cell as it is
// and computes none. A cell that is only a dash is empty.
func CSV[V any](w io.Writer, header []string, items []V, row func(V) []string) error {
	rows := [][]string{header}
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			if cell == "-" {
				cell = ""
			}
			cells[i] = formula.ReplaceAllString(Safe(cell), "$1'$2")
		}
		rows = append(rows, cells)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

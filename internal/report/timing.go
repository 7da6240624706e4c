package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/run"
)

// Timing is how long one step took.
type Timing struct {
	run.Step
	StartedAt time.Time `json:"started_at"`
	Seconds   float64   `json:"seconds"`
}

// Timings writes a table of steps in the order that they began, counting from when the command did.
func (p Printer) Timings(began time.Time, timings []Timing) {
	rows := [][]string{{"STEP", "UNIT", "AT", "TOOK"}}
	for _, t := range slices.SortedStableFunc(slices.Values(timings), func(a, b Timing) int { return a.StartedAt.Compare(b.StartedAt) }) {
		rows = append(rows, []string{string(t.Kind), UnitName(t.Unit), fmt.Sprintf("%.2fs", t.StartedAt.Sub(began).Seconds()), fmt.Sprintf("%.2fs", t.Seconds)})
	}
	p.Table("", append(rows, []string{"total", "", "", fmt.Sprintf("%.2fs", time.Since(began).Seconds())}))
	p.Linef("")
}

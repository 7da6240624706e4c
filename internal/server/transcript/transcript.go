// Package transcript writes a run as the log that the stock CLIs print. They read it by offset, from any of a server's
// processes, so it is stored and only ever grows.
package transcript

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

// Transcript is the log of a run of one deployment. Its JSON is stored.
type Transcript struct {
	Plan  Log `json:"plan"`
	Apply Log `json:"apply"`
	// Heard is the time of the newest live line that was considered.
	Heard time.Time `json:"heard,omitzero"`
	// Live are the lines of the step under way that are in the log, so that they are left out when its whole output comes.
	Live []string `json:"live,omitempty"`
	// Written names the steps' outputs and the plans that are in the log.
	Written []string `json:"written,omitempty"`
	// Status is the latest line that said what the run is doing.
	Status string `json:"status,omitempty"`
	// Problems are the diagnostics that are in the log.
	Problems diag.List `json:"problems,omitempty"`
}

// Log is the part up to the gate, or the part after it.
type Log struct {
	Text  string `json:"text,omitempty"`
	Ended bool   `json:"ended,omitempty"`
}

// Now is how a run stands.
type Now struct {
	Run      *run.Run
	Activity []store.Activity // which must have been read before Run
	Blobs    source.Blobs
	URL      string // of the run's page
	// Awaits says what a deployment that no worker has is waiting for, if that is known.
	Awaits string
}

// Follow adds what has happened since the last call, and reports whether there was anything.
func (t *Transcript) Follow(now Now) (changed bool, _ error) {
	log, applying := &t.Plan, t.Plan.Ended
	if applying {
		log = &t.Apply
	}
	if log.Ended {
		return false, nil
	}
	var text strings.Builder
	w := writer{t, now, now.Run.Deployments[0], report.RunPrinter{Printer: report.Printer{W: &text}, Blobs: now.Blobs, Store: "on the server"}}
	follow := w.planning
	if applying {
		follow = w.applying
	}
	ended, err := follow()
	if err != nil {
		return false, err
	}
	log.Text, log.Ended = log.Text+asText(text.String()), ended
	return text.Len() > 0 || ended, nil
}

// asText keeps a client from taking a line for one of the engine's JSON messages, by adding a no-break space to it.
func asText(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if json.Unmarshal([]byte(line), &struct{}{}) == nil {
			line = strings.TrimSuffix(line, "\n") + "\u00a0\n"
		}
		kept.WriteString(line)
	}
	return kept.String()
}

// writer adds to a transcript once.
type writer struct {
	*Transcript
	now Now
	d   *run.Deployment
	out report.RunPrinter
}

func (w writer) planning() (ended bool, _ error) {
	approved := len(w.d.Gate.Approvals) > 0
	if w.d.Status.Active() && !approved {
		w.progress()
		return false, nil
	}
	if err := w.outputs(func(l run.Log) bool { return !belongsToApply(l) }); err != nil {
		return false, err
	}
	if err := w.plans(); err != nil {
		return false, err
	}
	if approved { // nobody was asked, so nobody has been told of a weakened policy
		for _, reason := range report.ReasonsBesideFindings(w.d) {
			w.out.Text("", "It needed a person: "+reason)
		}
		return true, nil
	}
	w.summary()
	return true, nil
}

func belongsToApply(l run.Log) bool { return strings.HasSuffix(string(l.Step), string(run.StepApply)) }

func (w writer) applying() (ended bool, _ error) {
	if err := w.outputs(func(run.Log) bool { return true }); err != nil {
		return false, err
	}
	switch {
	case w.d.Status.Active():
		w.progress()
		return false, nil
	case w.d.Status == run.Planned:
		return false, nil
	}
	if err := w.plans(); err != nil {
		return false, err
	}
	if w.d.Status != run.Waiting {
		w.summary()
		return true, w.rootOutputs()
	}
	if w.Status != w.waiting() {
		w.summary()
		w.say(w.waiting())
	}
	return false, nil
}

// waiting is the line for a deployment at the gate. It differs for each vote.
func (w writer) waiting() string {
	return "Waiting at the gate, with " + report.Count(len(w.d.Approvals()), "approval") + " so far: " + w.now.URL
}

func (w writer) say(status string) {
	if status != w.Status {
		w.Status = status
		w.out.Text("", status)
	}
}

// progress writes the live lines: what the unit is doing, and what its provisioners print.
func (w writer) progress() {
	if w.now.Awaits != "" {
		w.say("Waiting for " + w.now.Awaits + ".")
	}
	for _, line := range w.now.Activity {
		if !line.At.After(w.Heard) || line.Output && !w.Plan.Ended {
			continue
		}
		w.Heard = line.At
		switch {
		case line.Output:
			w.Live = append(w.Live, strings.Split(line.Text, "\n")...)
			w.out.Text("", line.Text)
		case line.Text != "":
			w.say(line.Text)
		}
	}
}

// isNew reports whether something is not in the log yet, and notes that it will be.
func (w writer) isNew(name string) bool {
	if slices.Contains(w.Written, name) {
		return false
	}
	w.Written = append(w.Written, name)
	return true
}

// outputs writes the output of the finished steps and hooks, without the lines that were live.
func (w writer) outputs(wanted func(run.Log) bool) error {
	for _, u := range w.d.AllUnits() {
		for _, l := range u.Logs {
			if !wanted(l) || !w.isNew(l.Started.UTC().Format(time.RFC3339Nano)+" "+string(l.Step)+" "+l.Hook) {
				continue
			}
			text, err := w.now.Blobs.Blob(l.Text)
			if err != nil {
				return err
			}
			w.output(l, string(text))
		}
	}
	return nil
}

func (w writer) output(l run.Log, text string) {
	if l.Hook != "" {
		w.out.Text("", "Hook "+l.Hook+":")
		w.out.Text("  ", text)
		return
	}
	live := map[string]int{}
	for _, line := range w.Live {
		live[line]++
	}
	for line := range strings.Lines(text) {
		if bare := strings.TrimSuffix(line, "\n"); live[bare] > 0 {
			live[bare]--
			continue
		}
		w.out.Text("", line)
	}
	w.Live = nil
	if end := l.Started.Add(l.Took); end.After(w.Heard) {
		w.Heard = end
	}
}

// plans writes the changes and the findings, if there is a plan that is not in the log.
func (w writer) plans() error {
	var fresh []*run.Unit
	for _, u := range w.d.AllUnits() {
		if u.Plan != nil && w.isNew(string(u.Plan.File+u.Plan.JSON)) {
			fresh = append(fresh, u)
		}
	}
	if len(fresh) == 0 && w.Plan.Ended {
		return nil
	}
	return w.out.Plan(w.d, func(u *run.Unit) bool { return slices.Contains(fresh, u) })
}

func (w writer) summary() {
	fresh := slices.DeleteFunc(report.Problems(w.now.Run, w.now.Run.Deployments), func(d diag.Diagnostic) bool { return slices.Contains(w.Problems, d) })
	w.Problems = append(w.Problems, fresh...)
	w.out.Linef("")
	w.out.Diagnostics(fresh)
	w.out.Summary(w.now.Run)
}

// rootOutputs writes the outputs after an apply, as the engine does.
func (w writer) rootOutputs() error {
	if w.d.Status != run.Applied || w.d.Mode == stack.Destroy || len(w.d.Units) != 1 || w.d.Units[0].Outputs == "" {
		return nil
	}
	values, err := value.Get(w.now.Blobs, w.d.Units[0].Outputs)
	if err != nil || len(values) == 0 {
		return err
	}
	masked, err := report.OutputsOf(map[string]map[string]cty.Value{w.d.Name: values}, false)
	if err != nil {
		return err
	}
	w.out.Linef("\nOutputs:")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		o := masked[w.d.Name][name]
		w.out.Text("  ", name+" = "+report.Value(run.Display{Value: o.Value, Sensitive: o.Sensitive}))
	}
	return nil
}

package replay

import (
	"cmp"
	"errors"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/journal"
	"github.com/terrace/terrace/internal/engine/progress"
)

// moment is a place in the journal, from 1. Zero is for what has not happened.
type moment int

// step is one call that a planned change needs, with what the engine has said of it.
type step struct {
	of     *planned
	action change.Action

	started, ended moment
	completed      bool
	id             string // as the engine printed it on completion

	call *call // set if the match is certain
}

// call is a request to a provider, with its result if it had one.
type call struct {
	schema          *journal.Schema
	action          change.Action
	prior, planned  cty.Value
	begun, answered moment

	object  cty.Value
	id      string
	failed  bool
	result  *journal.Result
	damaged bool // a value does not fit the schema

	candidates []*step
	step       *step // set if the match is certain
}

func (c *call) hasObject() bool { return c.answered > 0 && !c.object.IsNull() }

// read lays out a journal's calls, and notes its marks on the plan's steps.
func (r *Replay) read(entries []journal.Entry) {
	type subject struct{ address, action string }
	steps := map[subject][]*step{}
	for _, s := range r.steps() {
		key := subject{s.of.Address, string(s.action)}
		steps[key] = append(steps[key], s)
	}
	schemas, calls := map[journal.Kind]*journal.Schema{}, map[int]*call{}
	var now moment
	for _, e := range entries {
		now++
		if e.Start == nil && r.Working.IsZero() {
			r.Working = e.At
		}
		switch {
		case e.Start != nil:
			r.Start, r.Opened = *e.Start, e.At
		case e.Schema != nil:
			schemas[e.Schema.Kind] = e.Schema
		case e.Call != nil && schemas[e.Call.Kind] != nil:
			calls[e.Call.Number] = newCall(e.Call, schemas[e.Call.Kind], now)
			r.calls = append(r.calls, calls[e.Call.Number])
		case e.Result != nil && calls[e.Result.Call] != nil:
			calls[e.Result.Call].answer(e.Result, now)
		}
		for _, m := range e.Marks {
			note(m, steps[subject{m.Address, m.Action}], now)
		}
	}
}

func (r *Replay) steps() (all []*step) {
	for _, c := range r.plan.changes {
		for _, s := range []*step{c.remove, c.put} {
			if s != nil {
				all = append(all, s)
			}
		}
	}
	return all
}

// note puts a mark on its step. The deletes of an instance's deposed objects share their marks, so none is known to have ended.
func note(m journal.Mark, steps []*step, now moment) {
	for _, s := range steps {
		switch {
		case m.Stage == progress.ApplyStart:
			s.started = cmp.Or(s.started, now)
		case len(steps) == 1:
			s.ended, s.completed, s.id = now, m.Stage == progress.ApplyComplete, m.ID
		}
	}
}

func newCall(recorded *journal.Call, schema *journal.Schema, now moment) *call {
	prior, badPrior := recorded.Prior.Decode(schema.Object)
	planned, badPlanned := recorded.Planned.Decode(schema.Object)
	c := &call{schema: schema, action: change.Update, prior: prior, planned: planned, begun: now}
	switch {
	case errors.Join(badPrior, badPlanned) != nil:
		c.damaged = true
	case prior.IsNull():
		c.action = change.Create
	case planned.IsNull():
		c.action = change.Delete
	}
	return c
}

func (c *call) answer(result *journal.Result, now moment) {
	object, err := result.Object.Decode(c.schema.Object)
	if err != nil { // the engine has failed on it too
		return
	}
	// The engine also takes an object with unknown values for a failure, and keeps the rest of it.
	c.answered, c.result, c.failed = now, result, result.Failed || !object.IsWhollyKnown()
	c.object = withoutWriteOnly(cty.UnknownAsNull(object), c.schema)
	c.id = idOf(c.object)
}

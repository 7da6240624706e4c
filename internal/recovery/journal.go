package recovery

import (
	"errors"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/journal"
	"github.com/terrace/terrace/internal/engine/planfile"
	"github.com/terrace/terrace/internal/engine/replay"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// Journal is a killed apply's journal, matched to its plan.
type Journal struct {
	*replay.Replay
	store.Journal
	planned statefile.File
	prior   []byte
}

// JournalNote is what the state's history says of a version with a journal's results.
const JournalNote = "recovered from the journal"

// LoadJournal reads a journal that the store keeps.
func LoadJournal(k *store.Stack, kept store.Journal) (*Journal, error) {
	var entries []journal.Entry
	for _, part := range kept.Parts {
		more, err := source.JSON[[]journal.Entry](k, part)
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	return matchJournal(k, kept, entries)
}

func matchJournal(k *store.Stack, kept store.Journal, entries []journal.Entry) (*Journal, error) {
	planJSON, jsonErr := k.Blob(kept.PlanJSON)
	file, fileErr := k.Blob(kept.PlanFile)
	planned, stateErr := statefile.Load(k, kept.PlanState)
	if err := errors.Join(jsonErr, fileErr, stateErr); err != nil {
		return nil, err
	}
	matched, err := replay.New(entries, planJSON, kept.DestroyOnly)
	return &Journal{Replay: matched, Journal: kept, planned: planned, prior: planfile.PriorState(file)}, err
}

// MergeInto adds the journal's results to a state. ours says that nobody but the killed engine can have written that.
func (j *Journal) MergeInto(current statefile.File, ours bool) (replay.Merged, error) {
	return j.Merge(replay.States{Current: current, Planned: j.planned, Prior: j.prior, Ours: ours})
}

// describeJournal returns the store's entry for a spool's journal, with no parts yet.
func describeJournal(k *store.Stack, spool *spools.Spool) (store.Journal, error) {
	kept := store.Journal{Spool: spool.ID, Unit: spool.Unit, Run: spool.Run, Location: spool.Location}
	r, err := k.Run(spool.Run)
	if err != nil {
		return kept, err
	}
	if u := r.Deployment(spool.Unit.Deployment).Unit(spool.Unit.Component); u != nil && u.Plan != nil && u.Plan.Hosting != nil {
		kept.PlanJSON, kept.PlanFile, kept.PlanState, kept.DestroyOnly = u.Plan.JSON, u.Plan.File, u.Plan.State, u.Plan.Hosting.DestroyOnly
	}
	return kept, nil
}

// spooledJournal is the journal in the spool of a killed apply.
type spooledJournal struct {
	*Journal
	entries []journal.Entry
	whole   bool // it has all that the engine printed
	// merged is the state with its results, unless it takes the engine to read or write that state.
	merged *replay.Merged
}

// readJournal returns nil if the spool has no journal. states are those that the engine has saved there.
func (rv *Recoverer) readJournal(spool *spools.Spool, states [][]byte, output engine.Transcript) (*spooledJournal, error) {
	k := rv.store.StackByID(spool.Stack)
	identity, err := k.SpoolIdentity()
	if err != nil {
		return nil, err
	}
	entries, _, err := journal.Read(spool.Dir, 0, identity)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	scratch, whole := runner.ScratchOf(spool.Folder), false
	if runner.OwnsFolder(spool) {
		entries, whole = journal.WithLastMarks(entries, engine.ApplyOutput(scratch)), !output.Gaps
	}
	kept, err := describeJournal(k, spool)
	if err != nil || kept.PlanJSON == "" {
		return nil, err
	}
	matched, err := matchJournal(k, kept, entries)
	if err != nil {
		return nil, err
	}
	j := &spooledJournal{Journal: matched, entries: entries, whole: whole}
	if spool.Location == "" && !matched.Start.Encrypted {
		j.mergeIntoNewest(states)
	}
	return j, nil
}

// mergeIntoNewest leaves a state that it cannot read to the engine.
func (j *spooledJournal) mergeIntoNewest(states [][]byte) {
	newest, err := j.planned, error(nil)
	if len(states) > 0 {
		newest, err = statefile.Parse(states[len(states)-1])
	}
	if err != nil || newest.Encrypted {
		return
	}
	if merged, err := j.MergeInto(newest, true); err == nil {
		j.merged = &merged
	}
}

func (j *spooledJournal) findings() *runner.Journaled {
	found := &runner.Journaled{Outcomes: j.Outcomes(j.whole), Unplaced: j.Unplaced()}
	if j.merged != nil {
		for _, refused := range j.merged.Refused {
			found.Outcomes[replay.Key{Address: refused.Addresses[0]}] = change.InDoubt
			found.Unplaced = append(found.Unplaced, refused)
		}
	}
	return found
}

// keep stores the journal for the next command that runs the engine on its unit.
func (j *spooledJournal) keep(tx *store.Stack) error {
	part, err := source.PutJSON(tx, j.entries)
	if err != nil {
		return err
	}
	j.Parts = []source.Hash{part}
	return store.Journals.Put(tx, j.Spool, j.Journal.Journal)
}

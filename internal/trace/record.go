package trace

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

func (v *Variables) changesSince(ctx context.Context, values vars.Values, last run.Variables, salt string) run.Variables {
	now := run.Variables{
		Salt: salt, Since: last.Since, Commit: v.Tree.Snapshot.Commit.ID, Fingerprints: map[string]string{}, Files: map[string]source.Hash{},
	}
	earlier := map[string]run.Variable{}
	for _, was := range last.List {
		earlier[was.Name] = was
	}
	for _, name := range values.Names() {
		input, set := values.Inputs[name]
		if !set {
			continue
		}
		if !input.Value.HasMarkDeep(stack.Ephemeral) && input.Value.IsWhollyKnown() {
			now.Fingerprints[name] = string(source.HashOf([]byte(salt + "\x00" + name + "\x00" + values.Text(name))))
		}
		for _, origin := range append([]stack.Origin{input.Origin}, input.Overridden...) {
			if f, ok := v.Tree.File(origin.File); ok {
				now.Files[origin.File] = f.Hash
			}
		}
		was, had := earlier[name]
		delete(earlier, name)
		kept := now.Fingerprints[name] != "" && last.Fingerprints[name] != ""
		same := kept && now.Fingerprints[name] == last.Fingerprints[name]
		settled := slices.DeleteFunc(append([]run.Provenance{was.Source}, was.Overridden...), func(p run.Provenance) bool {
			untouched := now.Files[p.File] != "" && now.Files[p.File] == last.Files[p.File]
			return !untouched && (!same || p != was.Source)
		})
		is := v.Trace(ctx, values, name, settled...)
		now.List = append(now.List, is)
		if had && !kept {
			same = sameSetting(was.Source, is.Source)
		}
		if !had {
			was.Unset = true
		}
		if is.Sensitive {
			was.Display = was.Hidden()
		}
		if !same && last.Since != "" {
			now.Changes = append(now.Changes, run.VariableChange{Name: name, Before: was.Display, Display: is.Display, Origin: is.Source.Origin, Authorship: is.Source.Authorship})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		now.Changes = append(now.Changes, run.VariableChange{
			Name: name, Before: earlier[name].Display, Display: run.Display{Unset: true}, Origin: stack.Origin{Kind: run.Nowhere},
		})
	}
	return now
}

// sameSetting judges a value of which nothing is kept, such as an ephemeral one, by who last set it.
func sameSetting(was, is run.Provenance) bool {
	if was.Kind == stack.FromSecret || is.Kind == stack.FromSecret {
		return was.Kind == is.Kind && was.Authorship == is.Authorship
	}
	return was.Commit == "" || is.Commit == "" || was.Commit == is.Commit
}

// credit finds the commit behind each change to the files. The commit of a line cannot tell: the change
// may have been to remove a line, or an item of a list.
func (v *Variables) credit(ctx context.Context, d *run.Deployment, since string) error {
	var names []string
	for _, c := range d.Variables.Changes {
		if c.Kind == run.Nowhere || c.Kind != stack.FromFlag && c.File != "" {
			names = append(names, c.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	history, err := v.history(ctx, since)
	if history == nil {
		return err
	}
	defer history.Close()
	past := vars.NewPast(history, v.src.ReadVersion, names...)
	for i, c := range d.Variables.Changes {
		if !slices.Contains(names, c.Name) {
			continue
		}
		log, err := past.Log(ctx, v.src.Stack, d.Name, c.Name, 1)
		if err != nil {
			return err
		}
		d.Variables.Changes[i].Authorship = run.Authorship{Note: run.NoteNoCommit}
		if len(log) > 0 {
			d.Variables.Changes[i].Authorship = log[0].Authorship
		}
	}
	return nil
}

// Record gives each deployment of a new run its values, and their changes since its last apply. It needs a store.
func (v *Variables) Record(ctx context.Context, r *run.Run) error {
	for _, d := range r.Deployments {
		last, err := history.LastVariables(v.store, d.Name)
		if err != nil {
			return err
		}
		destroysLast := d.Mode == stack.Destroy && !r.Request.FromFiles && last.Since != ""
		if v.src.Stack.Deployment(d.Name) == nil || r.Request.Kind.FromLastApply() || destroysLast {
			d.Variables = last // a destroy or a drift check runs on these
			continue
		}
		values, _ := v.Of(d.Name)
		d.Variables = v.changesSince(ctx, values, last, cmp.Or(last.Salt, r.Salt))
		if err := v.credit(ctx, d, last.Commit); err != nil {
			d.Diagnostics = append(d.Diagnostics, diag.Warnf("Cannot tell which commits changed the variables", "%v", err))
		}
	}
	return ctx.Err()
}

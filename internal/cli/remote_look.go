package cli

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

func (s *remote) printRuns(ctx context.Context, limit int) error {
	a := s.app
	briefs, err := s.briefs(ctx, limit)
	if err != nil {
		return err
	}
	type document struct {
		report.Header
		Runs []api.Run `json:"runs"`
	}
	runs := []api.Run{}
	for i := 0; a.json && i < len(briefs); i++ {
		r, err := client.Get[api.Run](ctx, s.Client, client.Path("runs", briefs[i].ID))
		if err != nil {
			return err
		}
		runs = append(runs, r)
	}
	return answer(a, func(h report.Header) document { return document{h, runs} }, func() {
		if len(briefs) == 0 {
			a.out.Linef("No runs yet. Start one with: %s plan", a.invocation())
			return
		}
		a.out.Briefs(briefs)
	})
}

// briefs lists the newest runs of the deployments that -d chooses; all of them if the limit is not positive.
func (s *remote) briefs(ctx context.Context, limit int) (briefs []run.Brief, _ error) {
	chosen := func(d run.DeploymentBrief) bool { return slices.Contains(s.app.deployments, d.Name) }
	for query := (url.Values{"limit": {"100"}}); ; {
		page, err := ofStack[api.Runs](ctx, s, query, "runs")
		for _, r := range page.Runs {
			if (limit <= 0 || len(briefs) < limit) && (len(s.app.deployments) == 0 || slices.ContainsFunc(r.Deployments, chosen)) {
				briefs = append(briefs, run.Brief{
					ID: r.ID, Status: r.Status, Command: r.Command, Mode: r.Mode, By: r.By, Created: r.CreatedAt, Deployments: r.Deployments,
					Commit: source.Commit{ID: r.Commit, Subject: r.Subject, Dirty: r.Dirty},
				})
			}
		}
		if err != nil || page.Next == 0 || limit > 0 && len(briefs) == limit {
			return briefs, err
		}
		query.Set("before", strconv.FormatInt(page.Next, 10))
	}
}

// events returns the stack's audit record, oldest first.
func (s *remote) events(ctx context.Context, since, until time.Time) (events []run.Event, _ error) {
	if _, err := s.stackPath(ctx); err != nil {
		return nil, err
	}
	query := url.Values{"stack": {s.stack}, "limit": {"500"}}
	for name, t := range map[string]time.Time{"since": since, "until": until} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	for {
		page, err := client.Get[api.Audit](ctx, s.Client, "/audit?"+query.Encode())
		for _, e := range page.Events {
			events = append(events, e.Event)
		}
		if err != nil || page.Next == 0 {
			slices.Reverse(events)
			return events, err
		}
		query.Set("before", strconv.FormatInt(page.Next, 10))
	}
}

func (s *remote) outputs(ctx context.Context, deployments []string, reveal bool) (map[string]map[string]cty.Value, error) {
	doc, err := ofStack[api.Outputs](ctx, s, url.Values{"deployment": deployments, "show_sensitive": {strconv.FormatBool(reveal)}}, "outputs")
	all := map[string]map[string]cty.Value{}
	for deployment, outputs := range doc.Deployments {
		all[deployment] = map[string]cty.Value{}
		for name, output := range outputs {
			all[deployment][name], err = valueOf(output)
			if err != nil {
				return nil, err
			}
		}
	}
	return all, err
}

// valueOf puts an output's marks back: on the parts that the server has hidden, or else on all of it.
func valueOf(output report.Output) (cty.Value, error) {
	var plain ctyjson.SimpleJSONValue
	if err := plain.UnmarshalJSON(output.Value); err != nil || !output.Sensitive {
		return plain.Value, err
	}
	value, err := cty.Transform(plain.Value, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.RawEquals(cty.StringVal(redact.Mask)) {
			return part.Mark(stack.Sensitive), nil
		}
		return part, nil
	})
	if err == nil && !value.ContainsMarked() {
		value = value.Mark(stack.Sensitive)
	}
	return value, err
}

// chosenOutputs returns those of the deployments that -d chooses, with their names.
func (s *remote) chosenOutputs(ctx context.Context, reveal bool) (map[string]map[string]cty.Value, []string, error) {
	all, err := s.outputs(ctx, s.app.deployments, reveal)
	return all, slices.Sorted(maps.Keys(all)), err
}

// unit returns the one that -d and -c choose among those that have state.
func (s *remote) unit(ctx context.Context, component string) (u addr.Unit, _ error) {
	doc, err := ofStack[api.States](ctx, s, nil, "states")
	if err != nil {
		return u, err
	}
	components := map[string][]string{}
	for _, state := range doc.States {
		components[state.Deployment] = append(components[state.Deployment], string(state.Component))
	}
	if len(components) == 0 {
		return u, diag.Errorf(s.stack+" has no state yet", "It gets one from its first apply.")
	}
	names, err := pick(slices.Sorted(maps.Keys(components)), s.app.deployments)
	if err != nil {
		return u, err
	}
	u.Deployment, err = (choice{names: names}).one()
	if err != nil {
		return u, err
	}
	known := components[u.Deployment]
	component = strings.TrimPrefix(component, "component.")
	if component == "" && len(known) == 1 {
		component = known[0]
	}
	u.Component = addr.Component(component)
	if !slices.Contains(known, component) {
		err = diag.Errorf("Say which component", "Add -c with one of: %s.", strings.Join(known, ", "))
	}
	return u, err
}

func unitQuery(u addr.Unit) url.Values {
	return url.Values{"deployment": {u.Deployment}, "component": {string(u.Component)}}
}

// state returns a version of a unit's state file, or for 0 the current one.
func (s *remote) state(ctx context.Context, u addr.Unit, version int) ([]byte, error) {
	return s.Bytes(ctx, client.Path("stacks", s.stack, "states", "content")+"?"+unitQuery(u).Encode()+"&version="+strconv.Itoa(version))
}

func (s *remote) stateList(ctx context.Context, u addr.Unit) error {
	raw, err := s.state(ctx, u, 0)
	if err != nil {
		return err
	}
	state, err := change.ParseState(raw)
	if err != nil {
		return err
	}
	return s.app.printResources(u, state)
}

func (s *remote) stateHistory(ctx context.Context, u addr.Unit) error {
	doc, err := ofStack[api.History](ctx, s, unitQuery(u), "states", "history")
	if err != nil {
		return err
	}
	var history []store.StateVersion
	for _, v := range doc.Versions {
		history = append(history, store.StateVersion{
			Version: v.Version, Serial: v.Serial, Lineage: v.Lineage, Resources: v.Resources, At: v.At, By: v.By, Run: v.Run, Note: v.Note, Location: v.Location, Aside: v.Aside,
		})
	}
	return s.app.printHistory(u, history)
}

package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/store"
)

// Outputs returns outputs and artifacts by deployment: of those named, or of all that the caller may see.
// Revealing the sensitive ones needs the right to read state, and is recorded.
func (s *Service) Outputs(ctx context.Context, stackName string, deployments []string, reveal bool) (map[string]map[string]report.Output, error) {
	detail, err := s.Stack(ctx, stackName)
	if err != nil {
		return nil, err
	}
	k, who := &detail.Stack, auth.From(ctx)
	if reveal && !who.CanSome(auth.ReadState, k.Name) {
		return nil, need(who, auth.ReadState, k, "")
	}
	if len(deployments) == 0 {
		deployments = detail.Deployments
	}
	values := map[string]map[string]cty.Value{}
	err = s.launcher.WithPipeline(k, who.Name, func(p *pipeline.Pipeline) (err error) {
		for _, name := range deployments {
			if !slices.Contains(detail.Deployments, name) {
				return notFound("deployment", name)
			}
			if reveal {
				if err := recordReading(who, k, addr.Unit{Deployment: name}, "sensitive outputs"); err != nil {
					return err
				}
			}
			values[name], err = p.Eval.Outputs(name)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return report.OutputsOf(values, reveal)
}

// recordReading checks the right to read state, and records the read in the audit record.
func recordReading(p *auth.Principal, k *Stack, u addr.Unit, what string) error {
	if err := need(p, auth.ReadState, k, u.Deployment); err != nil {
		return err
	}
	return k.Store.Record(run.Event{At: time.Now().UTC(), By: p.Name, Action: run.ActionState, Deployment: u.Deployment, Component: u.Component, Detail: "read " + what})
}

// StateVersion describes one version of a unit's state, without its content.
type StateVersion struct {
	Version   int       `json:"version"`
	Serial    uint64    `json:"serial"`
	Lineage   string    `json:"lineage"`
	Resources int       `json:"resources"`
	At        time.Time `json:"at"`
	By        string    `json:"by"`
	Run       string    `json:"run,omitempty"`
	Note      string    `json:"note,omitempty"`
	// Location is set on a copy of state that lives in a backend.
	Location string `json:"location,omitempty"`
	// Aside marks a version that was saved but never became the current state.
	Aside bool `json:"aside,omitempty"`
	// Imported is the version's ID in the service that it was imported from.
	Imported string `json:"imported,omitempty"`
}

func versionOf(v store.StateVersion) StateVersion {
	return StateVersion{v.Version, v.Serial, v.Lineage, v.Resources, v.At, v.By, v.Run, v.Note, v.Location, v.Aside, v.Imported}
}

// UnitState is a unit with its current state, whose Version is 0 if it has none.
type UnitState struct {
	addr.Unit
	Current StateVersion `json:"current"`
	// NeedsWorker means that the state is in a backend or encrypted, so that only the command pull reads it as it is now.
	NeedsWorker bool `json:"needs_worker"`
}

// States lists the units that the caller may see.
func (s *Service) States(ctx context.Context, stackName string) ([]UnitState, error) {
	k, p, err := s.open(ctx, stackName)
	if err != nil {
		return nil, err
	}
	units, err := k.Store.Units()
	var states []UnitState
	for _, u := range units {
		if !p.Can(auth.View, k.Name, u.Deployment) {
			continue
		}
		current, err := k.Store.CurrentState(u)
		if err != nil {
			return nil, err
		}
		states = append(states, UnitState{u, versionOf(current), !k.Local && (current.Location != "" || current.Encrypted)})
	}
	return states, err
}

// StateHistory returns a unit's newest versions first.
func (s *Service) StateHistory(ctx context.Context, stackName string, u addr.Unit) ([]StateVersion, error) {
	k, p, err := s.open(ctx, stackName)
	if err != nil {
		return nil, err
	}
	history, err := k.Store.StateHistory(u, maxPage)
	if len(history) == 0 || !p.Can(auth.View, k.Name, u.Deployment) {
		return nil, cmp.Or(err, noState(u))
	}
	var versions []StateVersion
	for _, v := range history {
		versions = append(versions, versionOf(v))
	}
	return versions, nil
}

// State returns one version of a unit's state file, or for version 0, the current one. Each reading is recorded.
func (s *Service) State(ctx context.Context, stackName string, u addr.Unit, version int) (content []byte, err error) {
	k, who, err := s.open(ctx, stackName)
	if err != nil {
		return nil, err
	}
	if err := need(who, auth.ReadState, k, u.Deployment); err != nil {
		return nil, err
	}
	current, err := k.Store.CurrentState(u)
	version = cmp.Or(version, current.Version)
	if err != nil || version == 0 {
		return nil, cmp.Or(err, noState(u))
	}
	err = s.launcher.WithPipeline(k, who.Name, func(p *pipeline.Pipeline) (err error) {
		content, err = history.StateVersion(p.Store, u, version)
		return err
	})
	if err == nil {
		err = recordReading(who, k, u, fmt.Sprint("version ", version))
	}
	if err != nil {
		return nil, err
	}
	return content, nil
}

func noState(u addr.Unit) error {
	return auth.Refuse(auth.ErrNotFound, "No state", "%s has no state yet, or none that you may see.", u)
}

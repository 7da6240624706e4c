package pipeline

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/run"
)

// unitsForDrift leaves out of a drift run the instances of a block that were never applied. It keeps them if
// another block needs them, or if they may appear only because drift is corrected upstream.
func (p *Pipeline) unitsForDrift(d *run.Deployment, block addr.Component, units []*run.Unit) (kept []*run.Unit, err error) {
	upstream := d.Upstream(block)
	all := slices.ContainsFunc(d.Blocks, func(b *run.Block) bool { return slices.Contains(b.Needs, block) }) ||
		slices.ContainsFunc(d.Units, func(u *run.Unit) bool { return u.Status != run.NoChanges && slices.Contains(upstream, u.Addr.Block()) })
	for _, u := range units {
		rec, err := p.Store.Unit(addr.Unit{Deployment: d.Name, Component: u.Addr})
		if err != nil {
			return nil, err
		}
		if rec.Moved != nil {
			u.Location = rec.Moved.Location
		}
		if u.Removal == "" && (all || rec.Snapshot != "" || d.From.Unknown) {
			kept = append(kept, u)
		}
	}
	return kept, nil
}

// noteDrift lists what a drift run's plan found. The values may be secret, so only a keyed hash of them is kept,
// which tells new drift from drift that has been reported.
func (s *planning) noteDrift(plan *change.Plan) error {
	if s.d.From == nil {
		return nil
	}
	found := plan.Drift()
	if s.Plan.StateOnly {
		found = plan.Differences()
	}
	if len(found) == 0 {
		return nil
	}
	key, err := s.p.Store.Key("drift", func() ([]byte, error) { return []byte(rand.Text()), nil })
	if err != nil {
		return err
	}
	seal := hmac.New(sha256.New, key)
	for _, f := range found {
		s.Plan.Drift = append(s.Plan.Drift, run.Drifted{Component: s.u.Addr, Address: f.Address, Kind: f.Kind, Attributes: f.Attributes})
		_, _ = fmt.Fprintf(seal, "%q %s %q\n", f.Address, f.Kind, f.Found)
	}
	s.Plan.DriftSeal = hex.EncodeToString(seal.Sum(nil))
	return nil
}

package faults

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/test/rig"
)

// item names a resource across both units, from its address.
func item(unit, address string) string {
	_, key, _ := strings.Cut(strings.TrimSuffix(address, `"]`), `["`)
	return unit + "." + key
}

// check recovers as the user's next command would, and holds the store against the ledger.
// Only the death of an engine may lose state.
func (w *world) check(mayLose bool) {
	w.t.Helper()
	var list struct{ Runs []rig.Run }
	w.must(0, &list, "runs", "--json", "--limit", "5000")
	recovered := len(w.ledger())
	if left := stragglers(); len(left) > 0 {
		w.t.Errorf("processes are left: %v", left)
	}
	for _, id := range w.runs {
		if !slices.ContainsFunc(list.Runs, func(r rig.Run) bool { return r.ID == id }) {
			w.t.Errorf("run %s was reported, and is lost", id)
		}
	}
	var fresh []rig.Run
	for _, brief := range list.Runs {
		if _, told := w.told[brief.ID]; told || !slices.Contains(w.runs, brief.ID) {
			var r rig.Run
			w.must(0, &r, "show", brief.ID, "--json")
			w.checkRun(r)
			fresh, w.runs = append(fresh, r), append(w.runs, r.ID)
		}
	}
	clear(w.told)
	w.checkLedger(fresh, mayLose)
	if mayLose {
		recovered = w.read // a killed engine's provisioner runs to its end
	}
	if now := len(w.ledger()); now != recovered {
		w.t.Errorf("%d changes were made after recovery", now-recovered)
	}
	w.checkLeftovers()
}

func (w *world) checkRun(r rig.Run) {
	if r.Status == "running" || r.Status == "queued" {
		w.t.Errorf("run %s is still %s", r.ID, r.Status)
	}
	told, ok := w.told[r.ID]
	if !ok {
		return
	}
	if slices.Contains([]string{"applied", "no_changes", "failed", "interrupted"}, told.Status) && r.Status != told.Status {
		w.t.Errorf("run %s was reported as %s, and is now %s", r.ID, told.Status, r.Status)
	}
	if len(r.Deployment("dev").Gate.Approvals) < len(told.Deployment("dev").Gate.Approvals) {
		w.t.Errorf("run %s has lost an approval", r.ID)
	}
}

// checkLedger holds what has happened since the last check against what the runs since then say.
func (w *world) checkLedger(runs []rig.Run, mayLose bool) {
	started, doubted := map[string]int{}, map[string]bool{}
	for _, r := range runs {
		d := r.Deployment("dev")
		for _, c := range d.Components {
			for _, res := range c.Resources {
				name := item(c.Address, res.Address)
				if len(d.Gate.Approvals) > 0 && res.Outcome != "" && res.Outcome != "not_started" {
					started[name]++
				}
				if res.Outcome != "in_doubt" {
					continue
				}
				doubted[name] = true
				if !slices.ContainsFunc(r.Diagnostics, func(d struct{ Summary, Detail string }) bool { return strings.Contains(d.Detail, res.Address) }) {
					w.t.Errorf("run %s has %s in doubt, and does not say so", r.ID, name)
				}
			}
		}
	}
	entries, seen := w.ledger(), map[entry]int{}
	for _, e := range entries[w.read:] {
		e.id = ""
		seen[e]++
		if seen[e] > started[e.unit+"."+e.key] {
			w.t.Errorf("%s.%s was %s %d times, and approved runs own up to %d", e.unit, e.key, e.verb, seen[e], started[e.unit+"."+e.key])
		}
	}
	live, state := map[string]entry{}, w.objects()
	for _, e := range entries {
		live[e.id] = e
		if e.verb == "gone" {
			delete(live, e.id)
		}
	}
	for id, e := range live {
		_, kept := state[id]
		switch name := e.unit + "." + e.key; {
		case kept || w.excused[id]:
		case mayLose && doubted[name]:
			w.excused[id] = true
		default:
			w.t.Errorf("%s (%s) exists and is not in the state; named as in doubt: %t", name, id, doubted[name])
		}
	}
	for id, o := range state {
		_, exists := live[id]
		switch name := o.unit + "." + o.key; {
		case o.tainted: // the engine replaces it, without running its destroy provisioner
			w.excused[id] = true
		case exists || w.excused[id]:
		case started[name] > 0 && !done(runs, name): // a destroy that was cut short
			w.excused[id] = true
		default:
			w.t.Errorf("%s (%s) is in the state and does not exist, and no run says so", name, id)
		}
	}
	w.read = len(entries)
}

// done reports whether every run that touched a resource says that it finished with it.
func done(runs []rig.Run, name string) bool {
	for _, r := range runs {
		for _, c := range r.Deployment("dev").Components {
			for _, res := range c.Resources {
				if item(c.Address, res.Address) == name && (res.Outcome == "failed" || res.Outcome == "in_doubt") {
					return false
				}
			}
		}
	}
	return true
}

// holdsNothing is true of a lease's empty lock file, which comes before its folder and goes after it,
// and of the socket that a provider leaves when its engine is killed, as under the bare engine.
func holdsNothing(name string) bool {
	info, err := os.Lstat(name)
	return filepath.Ext(name) == ".lock" || err == nil && info.Mode()&fs.ModeSocket != 0 && strings.HasPrefix(info.Name(), "plugin")
}

func (w *world) checkLeftovers() {
	for _, pattern := range []string{"store/s/leases/*", "cache/c/tmp/*", "cache/c/work/*/*/scratch", "tmp/*"} {
		left, _ := filepath.Glob(w.path(pattern))
		left = slices.DeleteFunc(left, holdsNothing)
		if len(left) > 0 {
			w.t.Errorf("left behind: %s", left)
		}
	}
	for _, dir := range []string{"store", "cache", "stack"} {
		rig.Must(w.t, filepath.WalkDir(w.path(dir), func(path string, e fs.DirEntry, err error) error {
			if err != nil || !e.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			if bytes.Contains(content, []byte(secretMark)) {
				w.t.Errorf("%s holds a secret in clear", path)
			}
			return err
		}))
	}
}

// converge applies the files. It does not wait for locks, so one that was left fails it.
func (w *world) converge(seed int) {
	w.t.Helper()
	w.must(0, nil, "apply", "--auto-approve=all", "--json")
	w.check(false)
	got := map[string]map[string]string{"a": {}, "b": {}}
	for _, o := range w.objects() {
		got[o.unit][o.key] = o.version
		if o.tainted {
			w.t.Errorf("%s.%s is still tainted", o.unit, o.key)
		}
	}
	if want := items(seed); !maps.Equal(got["a"], want) || !maps.Equal(got["b"], want) {
		w.t.Errorf("the next apply left %v, want %v in both", got, want)
	}
	var outputs struct {
		Deployments map[string]map[string]struct{ Value string }
	}
	w.must(0, &outputs, "output", "--json", "--show-sensitive")
	if secret := outputs.Deployments["dev"]["secret"].Value; !slices.Contains(w.secrets, secret) {
		w.t.Errorf("the secret is %q, want one of %q", secret, w.secrets)
	}
}

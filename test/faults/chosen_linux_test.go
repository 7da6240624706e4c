package faults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

// TestChosenFaults has the moments that chance is too slow to find.
func TestChosenFaults(t *testing.T) {
	w, seed := settled(t, "tofu", inStore, 1), 0
	held := func(name string) *command {
		seed++
		w.history = []string{name}
		w.edit(seed)
		w.hold(1)
		c := w.start(commands["apply"]...)
		if _, reached := w.await(c, moment{sign: "change", nth: 1}); !reached {
			t.Fatalf("%s: nothing was changed: %s", name, &c.stderr)
		}
		return c
	}

	c := held("the store cannot take the state at first")
	tickets, _ := filepath.Glob(w.path("store/s/leases/*/*/ticket"))
	for _, ticket := range tickets {
		rig.Must(t, os.Mkdir(filepath.Join(filepath.Dir(ticket), "unreadable.tfstate.age"), 0o700))
	}
	w.release()
	if w.finish(c) != 1 || !strings.Contains(c.stdout.String(), "is not in the store yet") {
		t.Errorf("the command does not say where the state is: %s", &c.stdout)
	}
	for _, ticket := range tickets {
		_ = os.Remove(filepath.Join(filepath.Dir(ticket), "unreadable.tfstate.age"))
	}
	w.check(false)

	if !w.can(fillCache) {
		t.Skip("a disk can be filled only as root or in a user namespace")
	}
	c = held("the cache is full while the engine goes on, and then the engine is killed")
	w.cache.fill(0)
	w.hold(3) // x and z are gone, and x is made again
	w.await(c, moment{sign: "change", nth: 3})
	kill(killEngine, c, process{})
	w.release()
	w.finish(c)
	w.cache.free()
	w.check(true)

	w.history = []string{"the cache is full before the step"}
	w.must(3, nil, commands["wait"]...)
	w.cache.fill(0)
	w.must(1, nil, commands["approve"]...)
	w.cache.free()
	w.check(false)
	w.converge(seed)
}

// TestFaultsOnABackend strikes once the engine has finished changes that it has not yet saved.
func TestFaultsOnABackend(t *testing.T) {
	w := settled(t, "tofu", inBackend, 1)
	for i, f := range []fault{killEngine, killAll} {
		r := round{seed: i + 1, command: "apply", fault: f, moment: moment{sign: "change", nth: 2}}
		if !w.play(r) {
			t.Errorf("%s: it did not strike", r)
		}
	}

	w.history = []string{"the backend refuses the state, which the engine leaves in errored.tfstate"}
	w.edit(3)
	w.bucket.refuse("/dev/a")
	w.must(1, nil, commands["apply"]...)
	w.bucket.refuse("")
	w.check(true)
	w.must(1, nil, commands["apply"]...) // until that state is restored
}

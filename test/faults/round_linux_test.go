package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

type fault string

const (
	killTerrace fault = "kill terrace"
	killKeeper  fault = "kill keeper"
	killEngine  fault = "kill engine"
	killBoth    fault = "kill terrace and keeper"
	killAll     fault = "kill all"
	fillStore   fault = "fill store"
	fillCache   fault = "fill cache"
	rival       fault = "two commands"
)

var faults = []fault{killTerrace, killKeeper, killEngine, fillStore, fillCache, rival, killAll, killBoth}

// moment is a point in a command's progress: the nth time that something is seen, and a little later.
type moment struct {
	// sign is "start", "lease", "keeper", a command of the engine, "applied" when an apply has ended,
	// or "change" for a line in the ledger.
	sign  string
	nth   int
	delay time.Duration
}

// round is all that a seed decides.
type round struct {
	seed    int
	command string
	fault   fault
	moment
	spare  int    // pages that a full disk has left
	greedy bool   // whatever is freed on it is taken too
	rival  string // the other command
}

var commands = map[string][]string{
	"apply":   {"apply", "--auto-approve=all", "--json"},
	"wait":    {"apply", "--json"},
	"approve": {"approve", "latest", "--json"},
	"destroy": {"destroy", "--auto-approve=all", "--json"},
	"plan":    {"plan", "--json"},
	"cancel":  {"cancel", "latest"},
	"secret":  {"secret", "set", "secret", "--varset", "shared"},
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func newRound(seed int) round {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	r := round{seed: seed, fault: faults[seed%len(faults)], spare: pick(random, 0, 0, 1, 3, 10, 40), greedy: random.IntN(2) == 0}
	r.command = pick(random, "apply", "apply", "apply", "approve", "approve", "destroy", "destroy", "wait", "secret")
	r.rival = pick(random, "apply", "destroy", "plan", "cancel", "wait", r.command, r.command)
	signs := []string{"plan", "show"}
	if r.command != "wait" {
		signs = append(signs, "apply", "apply", "change", "change", "change", "change")
	}
	if r.fault == killKeeper || r.fault == killEngine {
		if r.command == "secret" {
			r.command = "apply"
		}
	} else {
		signs = append(signs, "start", "lease", "keeper")
		if r.command != "wait" {
			signs = append(signs, "applied", "applied")
		}
	}
	if r.command == "secret" {
		signs = []string{"start", "lease"}
	}
	r.sign, r.nth, r.delay = pick(random, signs...), 1, time.Duration(pick(random, 0, random.IntN(10), random.IntN(80)))*time.Millisecond
	switch {
	case r.sign == "change": // both units replace or destroy at least x
		r.nth += random.IntN(4)
	case r.sign == "apply" || r.sign == "applied" || r.command != "approve" && (r.sign == "plan" || r.sign == "show"):
		r.nth += random.IntN(2)
	}
	return r
}

func (r round) String() string {
	return fmt.Sprintf("%s during %s, %s after %s %d", r.fault, r.command, r.delay, r.sign, r.nth)
}

// await follows a command until a moment. It returns the process that was the sign, if one was, or false if the command ended first.
func (w *world) await(c *command, m moment) (process, bool) {
	var seen []process
	for ; !c.over(); time.Sleep(5 * time.Millisecond) {
		now, count := descendants(os.Getpid()), 0
		for _, p := range now {
			sign := p.engine() == m.sign || m.sign == "keeper" && p.keeper() || m.sign == "applied" && p.engine() == "apply"
			// Between fork and exec, an engine's child looks like the engine.
			forked := slices.ContainsFunc(now, func(parent process) bool { return parent.pid == p.parent && parent.engine() != "" })
			if sign && !forked && !slices.ContainsFunc(seen, func(s process) bool { return s.pid == p.pid }) {
				seen = append(seen, p)
			}
		}
		switch m.sign {
		case "start":
			count = 1
		case "lease":
			leases, _ := os.ReadDir(w.path("store/s/leases"))
			count = len(leases)
		case "change":
			count = len(w.ledger()) - w.read
		case "applied":
			for _, s := range seen {
				if !slices.ContainsFunc(now, func(p process) bool { return p.pid == s.pid }) {
					count++
				}
			}
		default:
			count = len(seen)
		}
		if count >= m.nth {
			time.Sleep(m.delay)
			if len(seen) >= m.nth {
				return seen[m.nth-1], true
			}
			return process{}, true
		}
	}
	return process{}, false
}

// kill kills the descendants that a fault is about, and reports whether there were any.
func kill(f fault, c *command, sign process) (hit bool) {
	all := descendants(os.Getpid())
	if i := slices.IndexFunc(all, func(p process) bool { return p.engine() != "" }); sign.pid == 0 && i >= 0 {
		sign = all[i]
	}
	for _, p := range all {
		terrace := p.pid == c.Process.Pid
		if map[fault]bool{
			killTerrace: terrace, killKeeper: p.keeper() && p.pid == sign.parent, killEngine: p.pid == sign.pid, killBoth: terrace || p.keeper(), killAll: true,
		}[f] {
			hit = unix.Kill(p.pid, unix.SIGKILL) == nil || hit
		}
	}
	return hit
}

// play runs a round's command with its fault, checks the result, and reports whether the fault struck.
func (w *world) play(r round) (hit bool) {
	w.history = []string{fmt.Sprintf("TERRACE_TEST_SEED=%d: %s", r.seed, r)}
	w.edit(r.seed)
	if r.command == "approve" {
		w.must(3, nil, commands["wait"]...)
	}
	if r.sign == "change" {
		w.hold(r.nth)
	}
	c := w.start(commands[r.command]...)
	sign, hit := w.await(c, r.moment)
	var other *command
	full := map[fault]disk{fillStore: w.store, fillCache: w.cache}[r.fault]
	switch {
	case !hit:
	case r.fault == rival:
		other = w.start(commands[r.rival]...)
		time.Sleep(4 * r.delay)
	case full.filler != nil:
		full.fill(r.spare)
	default:
		hit = kill(r.fault, c, sign)
	}
	w.release()
	for deadline := time.Now().Add(time.Minute); hit && r.greedy && full.filler != nil && !c.over() && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		full.fill(r.spare)
	}
	w.finish(c)
	if other != nil {
		w.finish(other)
	}
	full.free()
	if consent := r.command != "wait" && r.command != "secret" || other != nil && (r.rival == "apply" || r.rival == "destroy"); !consent && len(w.ledger()) > w.read {
		w.t.Error("something was applied without an approval")
	}
	w.check(r.fault == killEngine || r.fault == killAll)
	w.converge(r.seed)
	return hit
}

package faults

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

func setting(t *testing.T, name string, fallback int) int {
	if os.Getenv(name) == "" {
		return fallback
	}
	n, err := strconv.Atoi(os.Getenv(name))
	rig.Must(t, err)
	return n
}

// settled returns a world as the round before a seed's leaves it, so that any round can be played again by itself.
func settled(t *testing.T, engine string, state place, seed int) *world {
	w := newWorld(t, engine, state)
	w.edit(seed - 1)
	w.must(0, nil, commands["secret"]...)
	w.converge(seed - 1)
	return w
}

func (w *world) can(f fault) bool { return w.store.filler != nil || f != fillStore && f != fillCache }

func TestRandomFaults(t *testing.T) {
	const perWorld = 13 // rounds in a row
	usual := len(faults) / 2
	if testenv.All() {
		usual = 4 * perWorld
	}
	first, rounds := setting(t, "TERRACE_TEST_SEED", 1), setting(t, "TERRACE_TEST_ROUNDS", usual)
	hits := map[fault]int{}
	for seed := first; seed < first+rounds; {
		nth, from := seed/perWorld, seed
		engine, state := testenv.Engines[nth/2%2], []place{inStore, inBackend}[nth%2]
		end := min(first+rounds, (nth+1)*perWorld)
		// A failure ends a world, since later rounds would only repeat it.
		t.Run(fmt.Sprintf("%s in %s from %d", engine, state, seed), func(t *testing.T) {
			for w := settled(t, engine, state, seed); seed < end && !t.Failed(); {
				r := newRound(seed)
				seed++
				if !w.can(r.fault) {
					t.Logf("seed %d is skipped: a disk can be filled only as root or in a user namespace", r.seed)
					continue
				}
				hit := w.play(r)
				t.Logf("seed %d: %s; struck: %t", r.seed, r, hit)
				if hit {
					hits[r.fault]++
				}
			}
		})
		if seed == from {
			seed = end
		}
	}
	t.Logf("faults that struck in %d rounds: %v", rounds, hits)
}

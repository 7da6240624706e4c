package store

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
)

var prd = addr.Unit{Deployment: "prd", Component: addr.Main}

const manyEvents = pieceRows + 1

// filled returns a store with something of every shape, and with a job queue if it is SQLite.
func filled(t *testing.T, location string) *Stack {
	t.Helper()
	k := open(t, location, testKey)
	_, err := k.AddState(prd, StateVersion{}, []byte("a secret state"))
	check(t, err)
	check(t, k.SetSecret(Secret{SecretName: SecretName{Name: "token", Env: true}, Value: "hidden"}))
	check(t, k.SaveRun(&run.Run{ID: "kept"}))
	check(t, k.SaveRun(&run.Run{ID: "pruned"}))
	check(t, k.exec(`DELETE FROM runs WHERE id = 'pruned'`))
	check(t, k.Update(func(tx *Stack) error { return tx.Record(slices.Repeat([]run.Event{{At: time.Now()}}, manyEvents)...) }))
	check(t, k.exec(`CREATE TABLE river_job (kind text, at timestamp)`))
	check(t, k.exec(`CREATE INDEX river_job_kind ON river_job (kind)`))
	check(t, k.exec(`INSERT INTO river_job VALUES ('mail', '2026-01-02 03:04:05.678')`))
	return k
}

func checkCopy(t *testing.T, k *Stack) {
	t.Helper()
	state, err := k.CurrentState(prd)
	check(t, err)
	content, err := k.Blob(state.Content)
	check(t, err)
	secrets, err := k.Secrets()
	check(t, err)
	check(t, k.Record(run.Event{At: time.Now()}))
	events, err := k.Events(time.Time{}, time.Time{})
	check(t, err)
	next := &run.Run{ID: "next"}
	check(t, k.SaveRun(next))
	if string(content) != "a secret state" || len(secrets) != 1 || !secrets[0].Env || len(events) != manyEvents+1 || next.Seq != 3 {
		t.Errorf("got %q, %v, %d events, and run number %d", content, secrets, len(events), next.Seq)
	}
}

func TestABackupRestoresToEitherKind(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		k, file := filled(t, source), filepath.Join(t.TempDir(), "backup")
		l, err := k.NewLease()
		check(t, err)
		check(t, k.Lock(l, RunLock, "an apply", "prd"))
		// A write under way neither holds it up nor gets into it.
		check(t, k.Update(func(tx *Stack) error {
			check(t, tx.SetSecret(Secret{SecretName: SecretName{Name: "later"}}))
			return k.Backup(t.Context(), file)
		}))
		content, err := os.ReadFile(file)
		check(t, err)
		for _, plain := range []string{testKey, "secret state", "first", "token"} {
			if bytes.Contains(content, []byte(plain)) {
				t.Errorf("the backup shows %q", plain)
			}
		}
		onBoth(t, func(t *testing.T, target string) {
			check(t, Restore(t.Context(), file, target, testKey))
			refused(t, Restore(t.Context(), file, target, testKey), "not empty")
			restored := open(t, target, testKey)
			checkCopy(t, restored)
			if dead := reaped(t, restored); len(dead) != 1 || !dead[0].Remote() {
				t.Errorf("reaped %v", dead)
			}
			if !IsURL(source) && !IsURL(target) {
				jobs, err := restored.texts(`SELECT kind || at FROM river_job INDEXED BY river_job_kind WHERE kind = 'mail'`)
				if !slices.Equal(jobs, []string{"mail2026-01-02 03:04:05.678"}) {
					t.Errorf("got %v, %v", jobs, err)
				}
			}
		})
	})
}

func TestAFaultyRestoreLeavesTheStoreEmpty(t *testing.T) {
	k, dir := filled(t, kinds["sqlite"](t)), t.TempDir()
	good, bad := filepath.Join(dir, "good"), filepath.Join(dir, "bad")
	for range 2 {
		check(t, k.Backup(t.Context(), good))
	}
	refused(t, k.Backup(t.Context(), filepath.Join(k.Dir(), DatabaseFile)), "not a backup")
	content, err := os.ReadFile(good)
	check(t, err)
	altered := bytes.Clone(content)
	altered[len(altered)/2] ^= 1

	onBoth(t, func(t *testing.T, target string) {
		refused(t, Restore(t.Context(), good, target, ""), "needs its store's key")
		refused(t, Restore(t.Context(), good, target, strings.Repeat("cd", 32)), "Wrong key")
		refused(t, Restore(t.Context(), filepath.Join(k.Dir(), DatabaseFile), target, testKey), "not a backup")
		for _, damaged := range [][]byte{altered, content[:len(content)-1], content[:len(content)/2], content[:len(backupMagic)]} {
			check(t, os.WriteFile(bad, damaged, 0o600))
			refused(t, Restore(t.Context(), bad, target, testKey), "damaged")
		}
		user, err := Open(target, strings.Repeat("cd", 32))
		check(t, err)
		refused(t, Restore(t.Context(), good, target, testKey), "in use")
		check(t, user.Close())
		check(t, Restore(t.Context(), good, target, testKey))
		checkCopy(t, open(t, target, testKey))
	})
}

func TestMove(t *testing.T) {
	source, target, taken := kinds["sqlite"](t), kinds["postgres"](t), kinds["postgres"](t)
	k, folder := filled(t, source), t.TempDir()
	unnamed, err := k.Stack("", folder)
	check(t, err)
	check(t, open(t, taken, testKey).Close())
	refused(t, k.MoveTo(t.Context(), taken), "not empty")
	check(t, k.Close())

	k = open(t, source, testKey)
	other := open(t, source, testKey)
	refused(t, k.MoveTo(t.Context(), target), "in use")
	check(t, other.Close())
	check(t, k.MoveTo(t.Context(), target))
	check(t, k.Close())
	_, err = Open(source, testKey)
	refused(t, err, "has moved")

	moved := open(t, target, testKey)
	checkCopy(t, moved)
	_, err = moved.Stack("", filepath.Join(folder, "elsewhere"))
	refused(t, err, "need names")
	if found, err := moved.Stack("named", folder); err != nil || found.ID != unnamed.ID {
		t.Errorf("got %v, %v", found, err)
	}
}

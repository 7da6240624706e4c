package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func open(t *testing.T, dir, key string) *Stack {
	t.Helper()
	s, err := Open(dir, key)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	k, err := s.Stack("first", "/stacks/first")
	check(t, err)
	return k
}

var testKey = strings.Repeat("ab", 32)

// kinds make the location of a new store.
var kinds = map[string]func(*testing.T) string{
	"sqlite":   func(t *testing.T) string { return filepath.Join(t.TempDir(), "store") },
	"postgres": func(t *testing.T) string { t.Setenv("TERRACE_DATA", t.TempDir()); return testenv.Postgres(t) },
}

// onBoth runs a test on each kind of store.
func onBoth(t *testing.T, test func(t *testing.T, location string)) {
	t.Helper()
	for name, location := range kinds {
		t.Run(name, func(t *testing.T) { test(t, location(t)) })
	}
}

func TestTheKeyFileCanMoveToTheEnvironment(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a store?#%")
	h, err := open(t, dir, "").PutBlob([]byte("kept"))
	check(t, err)
	key, err := os.ReadFile(filepath.Join(dir, keyFile))
	check(t, err)
	check(t, os.Remove(filepath.Join(dir, keyFile)))

	_, err = Open(dir, "")
	refused(t, err, "key is missing")
	_, err = Open(dir, "a guess")
	refused(t, err, "Wrong key")
	if got, err := open(t, dir, string(key)).Blob(h); string(got) != "kept" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAlteredContentIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		k := open(t, location, testKey)
		one, err := k.PutBlob([]byte("one"))
		check(t, err)
		two, err := k.PutBlob([]byte("two"))
		check(t, err)
		check(t, k.exec(`UPDATE blobs SET sealed = (SELECT sealed FROM blobs WHERE id = $1) WHERE id = $2`, k.cipher.name(string(one)), k.cipher.name(string(two))))
		_, err = k.Blob(two)
		refused(t, err, "damaged")
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		check(t, open(t, location, testKey).exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`))
		_, err := Open(location, testKey)
		refused(t, err, "newer Terrace")
	})
}

func TestAVersionAsideIsNeverTheState(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		k, u := open(t, location, testKey), addr.Unit{Deployment: "prd", Component: addr.Main}
		for _, aside := range []bool{false, true, true} {
			_, err := k.AddState(u, StateVersion{Aside: aside}, []byte("{}"))
			check(t, err)
		}
		if current, err := k.CurrentState(u); current.Version != 1 {
			t.Errorf("the state is version %d, %v", current.Version, err)
		}
	})
}

func TestRenameKeepsBothHistoriesAndRefusesResources(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		k := open(t, location, testKey)
		unit := func(c addr.Component, resources int) addr.Unit {
			u := addr.Unit{Deployment: "prd", Component: c}
			_, err := k.AddState(u, StateVersion{Resources: resources, Note: string(c)}, []byte(c))
			check(t, err)
			return u
		}
		old, emptied, busy := unit("old", 2), unit("emptied", 0), unit("busy", 1)
		refused(t, k.RenameUnit(old, busy), "already has resources")
		check(t, k.RenameUnit(old, emptied))
		if history, err := k.StateHistory(emptied, -1); len(history) != 2 || history[0].Note != "old" {
			t.Errorf("got %+v, %v", history, err)
		}
	})
}

func TestOnlyADeadLeaseIsReaped(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		k := open(t, location, testKey)
		first, err := k.NewLease()
		check(t, err)
		second, err := k.NewLease()
		check(t, err)
		check(t, k.Lock(first, RunLock, "the first", "prd"))
		reaped := 0
		reap := func() { check(t, k.Reap(func(*Lease) error { reaped++; return nil })) }

		var locked *LockedError
		reap()
		if reaped != 0 || !errors.As(k.Lock(second, RunLock, "the second", "dev", "prd"), &locked) {
			t.Fatalf("reaped %d, and prd was not locked", reaped)
		}
		check(t, k.Lock(first, RunLock, "all or none were taken", "dev"))

		check(t, first.alive.Unlock()) // as its process's death would
		reap()
		if reaped != 1 {
			t.Fatalf("reaped %d", reaped)
		}
		check(t, k.Lock(second, RunLock, "the second", "dev", "prd"))
	})
}

func TestASharedStoreNoticesARename(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, dir := open(t, location, testKey).Store, t.TempDir()
		shop, err := s.Stack("shop", dir)
		check(t, err)
		_, err = s.Stack("market", dir)
		refused(t, err, "state rename --stack shop market")
		_, err = s.RenameStack("shop", "market")
		check(t, err)
		if market, err := s.Stack("market", dir); err != nil || market.ID != shop.ID {
			t.Errorf("got %+v, %v", market, err)
		}
	})
}

func TestSealNoticesEveryChangedByte(t *testing.T) {
	key := strings.Repeat("ab", 32)
	sealed, err := Seal(key, "kind", "a secret")
	check(t, err)
	if got, err := Unseal[string](key, "kind", sealed); got != "a secret" {
		t.Fatalf("got %q, %v", got, err)
	}
	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 1
		for _, input := range [][]byte{altered, sealed[:i]} {
			if _, err := Unseal[string](key, "kind", input); !errors.Is(err, ErrUnsealing) {
				t.Fatalf("byte %d: %v", i, err)
			}
		}
	}
}

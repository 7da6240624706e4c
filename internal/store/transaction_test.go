package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/testenv"
)

func atOnce(t *testing.T, n int, do func(i int) error) {
	t.Helper()
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() {
			if err := do(i); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestUpdatesAreSerialAcrossProcessesThatOpenAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		if IsURL(location) {
			location += "&pool_max_conns=4"
		}
		nodes := make([]*Store, 3)
		atOnce(t, len(nodes), func(i int) (err error) {
			nodes[i], err = Open(location, testKey)
			if err == nil {
				t.Cleanup(func() { check(t, nodes[i].Close()) })
			}
			return err
		})
		if t.Failed() {
			return
		}
		_, err := nodes[0].Key("count", func() ([]byte, error) { return []byte("0"), nil })
		check(t, err)
		count := func(k *Stack) error { return k.EditDeployment("prd", func(d *DeploymentRecord) { d.Applies++ }) }
		const writers = 60
		atOnce(t, writers, func(i int) error {
			s, stacks := nodes[i%3], []string{"a", "b"}
			if i%4 < 2 {
				slices.Reverse(stacks)
			}
			if i%2 == 0 {
				return s.StackByID(stacks[0]).Update(func(tx *Stack) error {
					// The same blobs in either order, a read through the outer store, and a nested update of the store.
					for _, name := range stacks {
						if _, err := tx.PutBlob(fmt.Append(nil, name, i/4)); err != nil {
							return err
						}
					}
					if _, err := s.StackByID("a").Units(); err != nil {
						return err
					}
					return tx.Store.Update(func(*Store) error { return count(tx) })
				})
			}
			return s.Update(func(tx *Store) error {
				text, err := tx.Key("count", nil)
				n, _ := strconv.Atoi(string(text))
				for _, id := range stacks {
					if err == nil {
						err = count(tx.StackByID(id))
					}
				}
				if err != nil {
					return err
				}
				return tx.ReplaceKey("count", []byte(strconv.Itoa(n+1)))
			})
		})
		for _, id := range []string{"a", "b"} {
			if rec, err := nodes[1].StackByID(id).Deployment("prd"); rec.Applies != writers*3/4 {
				t.Errorf("stack %s counted %d, %v", id, rec.Applies, err)
			}
		}
		if text, err := nodes[2].Key("count", nil); string(text) != strconv.Itoa(writers/2) {
			t.Errorf("the store counted %s, %v", text, err)
		}
		refused(t, nodes[0].StackByID("a").Update(func(tx *Stack) error { return count(tx.StackByID("b")) }), "open it with Store.Update")
	})
}

func TestBothDatabasesAnswerAlike(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		k := open(t, location, testKey)
		for _, id := range []string{"abc1", "abd2"} {
			check(t, k.SaveRun(&run.Run{ID: id}))
		}
		if r, err := k.Run("abc"); err != nil || r.ID != "abc1" {
			t.Errorf("got %v, %v", r, err)
		}
		if all, err := k.Runs(-1); len(all) != 2 {
			t.Errorf("got %d runs, %v", len(all), err)
		}
		for _, id := range []string{"a\x00", "\xff", ""} {
			_, err := k.Run(id)
			refused(t, err, "No such run")
		}

		for _, s := range []Secret{
			{SecretName: SecretName{Name: "both", Deployment: "old"}, Value: "older"},
			{SecretName: SecretName{Name: "both", Deployment: "new"}, Value: "newer"},
			{SecretName: SecretName{Name: "One", Deployment: "old"}, Value: "replaced"},
			{SecretName: SecretName{Name: "One", Deployment: "old"}, Value: "moved"},
		} {
			check(t, k.SetSecret(s))
		}
		for _, name := range []string{"old", "new"} {
			check(t, k.EditDeployment(name, func(d *DeploymentRecord) { d.Settings = name }))
		}
		for range 2 {
			check(t, k.PutUnit(UnitRecord{Unit: addr.Unit{Deployment: "old", Component: addr.Main}}))
		}
		check(t, k.RenameDeployment("old", "new"))
		secrets, err := k.Secrets()
		check(t, err)
		if rec, _ := k.Deployment("new"); rec.Settings != "old" || secrets[0].Value != "moved" || secrets[1].Value != "newer" {
			t.Errorf("got %+v and %+v", rec, secrets)
		}

		check(t, k.Record(run.Event{At: time.Now(), Detail: "kept"}))
		refused(t, k.exec(`UPDATE events SET at = 0`), "append-only")
		refused(t, k.exec(`DELETE FROM events`), "append-only")
		if events, err := k.Events(time.Time{}, time.Time{}); len(events) != 1 {
			t.Errorf("got %v, %v", events, err)
		}
	})
}

func TestNoMessageShowsThePassword(t *testing.T) {
	location := kinds["postgres"](t)
	const password = testenv.PostgresPassword
	if shown := open(t, location+"&password="+password, testKey).Location(); strings.Contains(shown, password) {
		t.Errorf("the location is %s", shown)
	}
	for _, c := range []struct{ location, key, want string }{
		{location, "", "needs a key"},
		{location, "another", "Wrong key"},
		{strings.Replace(location, "/test_", "/absent_", 1), testKey, "Cannot reach the store"},
		{strings.Replace(location, "=disable", "=maybe&password="+password, 1), testKey, "not valid"},
		{location + "&pool_max_conns=1", testKey, "at least 4"},
		{strings.Replace(location, password, "1/"+password, 1), testKey, "percent-encode"},
		{strings.Replace(location, password, "1?"+password, 1), testKey, "percent-encode"},
		{strings.Replace(location, password, "%"+password, 1), testKey, "percent-encode"},
		{strings.Replace(location, "postgres:", "mysql:", 1), testKey, "a folder or a postgres:// URL"},
	} {
		_, err := Open(c.location, c.key)
		refused(t, err, c.want)
		if strings.Contains(fmt.Sprint(err, Shown(c.location)), password) {
			t.Errorf("the password is in %v", err)
		}
	}
}

package catalog

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) *store.Store {
	t.Helper()
	s, err := store.Open(t.TempDir(), "")
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestCheckReportsEveryInvalidField(t *testing.T) {
	c := Connection{Repo: "https://git.example.com/a/b", Path: "../up", DriftEvery: "10ms", Labels: map[string]string{"prd": "Not Valid"}, Notify: []string{"ops"}}
	err := c.Check()
	for _, want := range []string{"leaves the repository", "drift schedule", "Invalid label", "mail address"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestLabels(t *testing.T) {
	c := Connection{Labels: map[string]string{"prd": "secure", "old": "secure", "*": "cheap"}}
	if prd, dev := c.Label("prd"), c.Label("dev"); prd != "secure" || dev != "cheap" {
		t.Errorf("prd has %s and dev has %s", prd, dev)
	}
	if stray := c.StrayLabels([]string{"dev", "prd"}); !slices.Equal(stray, []string{"old"}) {
		t.Errorf("stray: %v", stray)
	}
}

func TestAStackGetsOnlyItsOwnCredentials(t *testing.T) {
	s := openStore(t)
	for _, info := range []CredentialInfo{
		{Name: "a-web", Host: "git.example.com", Kind: forge.Gitea, Stacks: []string{"web"}},
		{Name: "b-all", Host: "git.example.com", Kind: forge.Gitea},
		{Name: "c-db", Host: "git.example.com/acme", Kind: forge.Gitea, Stacks: []string{"db"}},
	} {
		must(t, Credentials.Put(s.Server(), info.Name, Credential{CredentialInfo: info, Token: info.Name}))
	}
	all, err := Credentials.List(s.Server())
	must(t, err)
	// The last of the tokens wins.
	for name, want := range map[string][]string{"web": {"b-all", "a-web"}, "db": {"b-all", "c-db"}, "other": {"b-all"}} {
		k := &Stack{Name: name, Connection: Connection{Repo: "https://git.example.com/acme/infra"}}
		granted, err := New(s).FetchCredentials(t.Context(), k)
		must(t, err)
		var tokens []string
		for _, c := range granted {
			tokens = append(tokens, c.Token)
		}
		if api := hostCredential(all, k).Name; !slices.Equal(tokens, want) || api != want[len(want)-1] {
			t.Errorf("%s fetches with %v and calls the API with %s, want %v", name, tokens, api, want)
		}
	}
}

func TestCacheKeepsValuesButNotErrors(t *testing.T) {
	cache, loads := NewCache[string, int](), 0
	load := func() (int, error) {
		loads++
		if loads == 1 {
			return 0, errors.New("the store is down")
		}
		return loads, nil
	}
	if _, err := cache.Get("key", load); err == nil {
		t.Error("the error was lost")
	}
	for range 2 {
		if v, err := cache.Get("key", load); v != 2 || err != nil {
			t.Errorf("got %d, %v", v, err)
		}
	}
}

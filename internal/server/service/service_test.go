package service

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/server/worker"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// fixture is a service on a SQLite store, with a queue whose jobs are never worked.
type fixture struct {
	*Service
	t    *testing.T
	root context.Context // signed in as an administrator
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	const url = "https://terrace.example.com"
	st, err := store.Open(t.TempDir(), "")
	must(t, err)
	t.Cleanup(func() { _ = st.Close() })
	log := slog.New(slog.DiscardHandler)
	people, err := auth.New(st, auth.Config{URL: url})
	must(t, err)
	records := catalog.New(st)
	launcher := launch.New(records, launch.Config{URL: url, Cache: t.TempDir(), Log: log})
	w, err := worker.New(t.Context(), worker.Config{Store: st, Catalog: records, Launcher: launcher, Log: log, Jobs: jobs.Config{Log: log}})
	must(t, err)
	f := &fixture{t: t, Service: New(Config{Store: st, Catalog: records, Launcher: launcher, Queue: w.Queue(), Auth: people, Log: log, URL: url})}
	f.root = f.as("root", store.Grant{Role: store.Admin})
	_, err = people.CreateServiceAccount(auth.From(f.root), "operator", []store.Grant{{Role: store.Admin}})
	must(t, err)
	return f
}

// as returns a context that is signed in with some grants.
func (f *fixture) as(name string, grants ...store.Grant) context.Context {
	return auth.With(f.t.Context(), &auth.Principal{Name: name, Grants: grants})
}

// addStack stores a connected stack without looking at its repository.
func (f *fixture) addStack(name string) *store.Stack {
	f.t.Helper()
	k, err := f.store.AddStack(name)
	must(f.t, err)
	must(f.t, catalog.Connections.Put(k, "", Connection{Repo: "/no/such/repository", Branch: "main", Path: "."}))
	return k
}

// addRun stores a run by ann whose deployments wait for approval. Each has the digest digest-NAME.
func (f *fixture) addRun(k *store.Stack, id string, edit func(*run.Deployment), deployments ...string) {
	f.t.Helper()
	r := &run.Run{ID: id, By: "ann", Created: time.Now(), Request: run.Request{Kind: run.KindApply, Mode: stack.Normal}, Trigger: run.Trigger{Kind: run.ByPerson}}
	for _, name := range deployments {
		gate := run.Gate{Decision: run.GateWaiting, Digest: "digest-" + name, Deadline: time.Now().Add(time.Hour), Current: true}
		d := &run.Deployment{Name: name, Status: run.Waiting, Mode: stack.Normal, Gate: gate}
		if edit != nil {
			edit(d)
		}
		r.Deployments = append(r.Deployments, d)
	}
	must(f.t, k.SaveRun(r))
}

// production returns the deployment prd of a run as it is stored.
func (f *fixture) production(id string) *run.Deployment {
	f.t.Helper()
	r, err := f.Run(f.root, id)
	must(f.t, err)
	return r.Deployment("prd")
}

// refused checks the HTTP status of an error, and a part of what the caller is told.
func (f *fixture) refused(err error, status int, says string) {
	f.t.Helper()
	if err == nil {
		f.t.Fatalf("got no error, want %d %q", status, says)
	}
	got, told := f.Explain(err)
	if got != status || !strings.Contains(told.Error(), says) {
		f.t.Errorf("got %d %q (from %v), want %d %q", got, told.Error(), err, status, says)
	}
}

func errOf[T any](_ T, err error) error { return err }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAServersAdministratorChangesTheServer(t *testing.T) {
	f := newFixture(t)
	f.addStack("web")
	stackAdmin := f.as("bob", store.Grant{Role: store.Admin, Stack: "web"})
	for name, call := range map[string]func(context.Context) error{
		"Connect":          func(ctx context.Context) error { return errOf(f.Connect(ctx, "db", Connection{})) },
		"Reconnect":        func(ctx context.Context) error { return errOf(f.Reconnect(ctx, "web", StackChange{Forks: new(true)})) },
		"Credentials":      func(ctx context.Context) error { return errOf(f.Credentials(ctx)) },
		"DeleteCredential": func(ctx context.Context) error { return f.DeleteCredential(ctx, "x") },
		"Webhooks":         func(ctx context.Context) error { return errOf(f.Webhooks(ctx)) },
		"PutWebhook":       func(ctx context.Context) error { return f.PutWebhook(ctx, WebhookChange{}) },
		"TestWebhook":      func(ctx context.Context) error { return f.TestWebhook(ctx, "x") },
		"Settings":         func(ctx context.Context) error { return errOf(f.Settings(ctx)) },
		"EditSettings":     func(ctx context.Context) error { return f.EditSettings(ctx, SettingsChange{}.Make) },
		"SetSecret of a variable set": func(ctx context.Context) error {
			return f.SetSecret(ctx, "web", store.SecretName{Name: "a", Varset: "shared"}, "long enough")
		},
		"PutCredential": func(ctx context.Context) error {
			_, _, err := f.PutCredential(ctx, CredentialChange{})
			return err
		},
	} {
		if err := call(stackAdmin); !errors.Is(err, auth.ErrForbidden) {
			t.Errorf("%s by a stack's administrator: %v", name, err)
		}
		if err := call(t.Context()); !errors.Is(err, auth.ErrUnauthenticated) {
			t.Errorf("%s by nobody: %v", name, err)
		}
	}
}

func TestSettingsAreNotSavedOverANewerChange(t *testing.T) {
	f := newFixture(t)
	before, err := f.Settings(f.root)
	must(t, err)
	must(t, f.EditSettings(f.root, SettingsChange{Required: new(2), Version: Version(before)}.Make))
	f.refused(f.EditSettings(f.root, SettingsChange{Required: new(1), Version: Version(before)}.Make), http.StatusConflict, "have changed since")
	f.refused(f.EditSettings(f.root, SettingsChange{RetentionDays: new(-1)}.Make), http.StatusUnprocessableEntity, "out of range")
	after, err := f.Settings(f.root)
	must(t, err)
	if after.Required != 2 || after.RetentionDays != 0 {
		t.Errorf("got %+v", after)
	}
}

func TestExplainHidesErrorsThatAreNotForUsers(t *testing.T) {
	f := newFixture(t)
	status, told := f.Explain(errors.New("open /var/lib/terrace/key: permission denied"))
	if status != http.StatusInternalServerError || strings.Contains(told.Error(), "/var/lib") {
		t.Errorf("got %d %q", status, told.Error())
	}
	f.refused(auth.Refuse(launch.ErrBranchMoved, "It moved", "Try again."), http.StatusConflict, "It moved")
}

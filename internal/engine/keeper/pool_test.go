package keeper

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"filippo.io/age"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == Arg {
		os.Exit(Main())
	}
	m.Run()
}

// ask sends a state to a keeper, or with none, asks for its own.
func ask(e Endpoint, state string) (string, error) {
	method := http.MethodPost
	if state == "" {
		method = http.MethodGet
	}
	r, err := http.NewRequest(method, e.URL, strings.NewReader(state))
	if err != nil {
		return "", err
	}
	r.SetBasicAuth("terrace", e.Password)
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return "", os.ErrPermission
	}
	text, err := io.ReadAll(reply.Body)
	return string(text), err
}

func TestPoolKeepsStepsApart(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs a shell")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	identity, err := age.GenerateX25519Identity()
	check(err)
	var (
		pool    Pool
		earlier Endpoint
	)
	defer pool.Close()
	step := func(name, script string) *os.Process {
		t.Helper()
		spool := t.TempDir()
		k, err := pool.Start(Config{Spool: spool, Recipient: identity.Recipient().String(), State: []byte(name)})
		check(err)
		if got, err := ask(k.Endpoint, ""); got != name {
			t.Errorf("%s: got the state %q, %v", name, got, err)
		}
		if _, err := ask(Endpoint{k.Endpoint.URL, earlier.Password}, "stray"); err == nil {
			t.Errorf("%s: the last step's password works", name)
		}
		_, err = ask(k.Endpoint, name+" applied")
		check(err)
		out := filepath.Join(t.TempDir(), "out")
		_, err = k.Run(t.Context(), Command{Path: "/bin/sh", Args: []string{"-c", script}, Stdout: out, Stderr: out})
		check(err)
		earlier = k.Endpoint
		process := k.process.Process
		pool.Release(k)
		if _, err := ask(earlier, "late"); err == nil {
			t.Errorf("%s: its state is still served", name)
		}
		left, err := Collect(t.Context(), spool, identity, func() { t.Fatalf("%s: its spool is still held", name) })
		if err != nil || len(left.States) != 1 || string(left.States[0]) != name+" applied" {
			t.Errorf("%s: left %q, %v", name, left.States, err)
		}
		return process
	}
	pool.Warm()
	first := step("first", "true")
	if step("second", "kill -KILL $$") != first {
		t.Error("an idle keeper was not used")
	}
	third := step("third", "true")
	if third == first {
		t.Error("a keeper was used again after its engine was killed")
	}
	check(third.Kill())
	last := step("after the death of an idle keeper", "true")
	pool.Close()
	if last.Kill() == nil {
		t.Error("a keeper outlived its pool")
	}
}

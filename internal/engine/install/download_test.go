package install

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

var askedAt = diag.Pos{File: "terrace.hcl", Line: 3}

func wanting(name stack.EngineName, constraint string) stack.Engine {
	return stack.Engine{Name: name, Versions: map[stack.EngineName]stack.EngineVersion{name: {Constraint: constraint, Pos: askedAt}}}
}

func eachEngine(t *testing.T, test func(*testing.T, stack.EngineName)) {
	for _, name := range engines {
		t.Run(string(name), func(t *testing.T) { test(t, name) })
	}
}

func TestDownloadsTheNewestMatch(t *testing.T) {
	eachEngine(t, func(t *testing.T, name stack.EngineName) {
		m := newMirror(t, name, "1.9.0", "1.10.0", "1.10.2", "1.11.1", "1.12.0-rc1")
		for _, c := range []struct {
			constraint, want string
			advice           bool
		}{
			{"", "1.11.1", false},
			{"latest", "1.11.1", false},
			{"1.10.0", "1.10.0", false},
			{" v1.9.0\r\n", "1.9.0", false},
			{"~> 1.10.0", "1.10.2", false},
			{">= 1.9, < 1.10", "1.9.0", false},
			{`latest:^1\.10`, "1.10.2", false},
			{"1.12.0-rc1", "1.12.0-rc1", false},
			{"1.10.0", "1.10.0", true},
			{"1.12.0-rc1", "1.11.1", true},
			{"1.10.0-alpha20240926", "1.11.1", true},
		} {
			want := stack.Engine{Name: name, Versions: map[stack.EngineName]stack.EngineVersion{name: {Constraint: c.constraint, Advice: c.advice}}}
			if b, err := Ensure(t.Context(), want, m.options(t)); err != nil || b.Version != c.want {
				t.Errorf("%+v: got %q, %v", c, b.Version, err)
			}
		}
	})
}

func TestDownloadsTheTerraformThatIsRequired(t *testing.T) {
	o := newMirror(t, stack.Terraform, "1.5.7", "1.9.0", "1.15.0").options(t)
	// Each download stays in the cache, so the second and the third find a version installed that does not fit.
	for _, c := range [][2]string{{"< 1.10", "1.9.0"}, {"~> 1.5.0", "1.5.7"}, {">= 2", "1.9.0"}} {
		want := stack.Engine{Name: stack.Terraform, Modules: []*stack.Module{{RequiredVersions: c[:1]}}}
		if b, err := Ensure(t.Context(), want, o); err != nil || b.Version != c[1] {
			t.Errorf("%s: got %q, %v; want %s", c[0], b.Version, err, c[1])
		}
	}
}

func TestCacheServesWithoutTheMirror(t *testing.T) {
	eachEngine(t, func(t *testing.T, name stack.EngineName) {
		m := newMirror(t, name, "1.9.0", "1.10.0")
		o := m.options(t)
		for _, v := range []string{"1.9.0", "1.10.0"} {
			_, err := Exact(t.Context(), name, v, o)
			must(t, err)
		}
		m.Close()
		if b, err := Ensure(t.Context(), wanting(name, "~> 1.9"), o); err != nil || b.Version != "1.10.0" {
			t.Errorf("Ensure: got %q, %v", b.Version, err)
		}
		if b, err := Exact(t.Context(), name, "1.9.0", o); err != nil || b.Version != "1.9.0" {
			t.Errorf("Exact: got %q, %v", b.Version, err)
		}
		if got := allInstalled(t.Context(), o); len(got) != 2 {
			t.Errorf("Installed: got %v", got)
		}
	})
}

func TestRefusedDownloadLeavesNothing(t *testing.T) {
	const v = "1.10.0"
	for _, c := range []struct {
		name, constraint, env, want string
		spoil                       func(*testing.T, *mirror)
	}{
		{name: "tampered archive", want: "does not match the signed checksum", spoil: func(t *testing.T, m *mirror) {
			m.files[m.archive(v)] = m.pack(t, append(script(v), '\n'))
		}},
		{name: "signed by a stranger", want: "no valid signature", spoil: func(t *testing.T, m *mirror) {
			m.publish(t, v, script(v), newSigner(t))
		}},
		{name: "another version inside", want: "its program is version 1.9.0", spoil: func(t *testing.T, m *mirror) {
			m.publish(t, v, script("1.9.0"), m.signer)
		}},
		{name: "missing archive", want: "404", spoil: func(_ *testing.T, m *mirror) { delete(m.files, m.archive(v)) }},
		{name: "mirror down", want: "check the network", spoil: func(_ *testing.T, m *mirror) { m.Close() }},
		{name: "key not trusted", env: "TERRACE_MIRROR_KEY=", want: "no valid signature"},
		{name: "key file missing", env: "TERRACE_MIRROR_KEY=/no/such.asc", want: "TERRACE_MIRROR_KEY must name a file"},
		{name: "downloads off", env: "TERRACE_NO_DOWNLOAD=1", want: "TERRACE_NO_DOWNLOAD is set"},
		{name: "no match", constraint: "~> 2.0", want: "the newest is 1.10.0"},
		{name: "no constraint at all", constraint: "newest", want: `"newest" is not a version`},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, name stack.EngineName) {
				m := newMirror(t, name, v)
				o := m.options(t, c.env)
				if c.spoil != nil {
					c.spoil(t, m)
				}
				_, err := Ensure(t.Context(), wanting(name, c.constraint), o)
				d, _ := errors.AsType[diag.Diagnostic](err)
				if d.Pos != askedAt || !strings.Contains(d.Detail, c.want) || strings.Contains(d.Detail, mirrorPassword) {
					t.Errorf("got %v, want %q at %s", err, c.want, askedAt)
				}
				if left, _ := filepath.Glob(filepath.Join(o.Cache, "engines/*/*/*/*")); len(left) > 0 {
					t.Errorf("left %v", left)
				}
			})
		})
	}
}

func TestBadMirrorURLIsNotShown(t *testing.T) {
	for _, url := range []string{"127.0.0.1/secret", "http://ci:se cret@127.0.0.1", "http://127.0.0.1:1/secret@127.0.0.1", "http://127.0.0.1?token=secret"} {
		_, err := newSite(stack.Tofu, Options{Env: []string{"TERRACE_TOFU_MIRROR=" + url}})
		if err == nil || strings.Contains(err.Error(), "cret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestOddEntriesInTheListAreIgnored(t *testing.T) {
	m := newMirror(t, stack.Tofu, "nightly", "1.10.0", "../1.11.0")
	if b, err := Ensure(t.Context(), stack.Engine{}, m.options(t)); err != nil || b.Version != "1.10.0" {
		t.Errorf("got %q, %v", b.Version, err)
	}
}

func TestSimultaneousCallsDownloadOnce(t *testing.T) {
	eachEngine(t, func(t *testing.T, name stack.EngineName) {
		m := newMirror(t, name, "1.10.0")
		o := m.options(t)
		var calls sync.WaitGroup
		for range 6 {
			calls.Go(func() {
				if _, err := Exact(t.Context(), name, "1.10.0", o); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		if n := m.downloads.Load(); n != 1 {
			t.Errorf("downloaded %d times", n)
		}
	})
}

func TestDamagedCacheEntryIsReplaced(t *testing.T) {
	m := newMirror(t, stack.Tofu, "1.10.0")
	o := m.options(t)
	b, err := Ensure(t.Context(), stack.Engine{}, o)
	must(t, err)
	must(t, os.Truncate(b.Path, 3))
	again, err := Ensure(t.Context(), stack.Engine{}, o)
	if err != nil || again != b || m.downloads.Load() != 2 {
		t.Errorf("got %v, %v after %d downloads", again, err, m.downloads.Load())
	}
}

func TestCancellingIsNotAMissingEngine(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	o := newMirror(t, stack.Tofu, "1.10.0").options(t)
	o.Notify = func(string) { cancel() }
	if _, err := Ensure(ctx, stack.Engine{}, o); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

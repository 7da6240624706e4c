package workdir

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyACommitOrAReleasesTagIsAPin(t *testing.T) {
	origin := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=Tester", "-c", "user.email=tester@example.com"}, args...)...)
		cmd.Dir, cmd.Env = origin, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	git("init", "-q", "-b", "main")
	git("commit", "-qm", "First", "--allow-empty")
	commit := git("rev-parse", "HEAD")
	for _, name := range []string{"v1.0.0", "v1", "v3.0.0"} {
		git("tag", name)
	}
	for _, name := range []string{"release/1.4.2", "v3.0.0", commit[:7]} {
		git("branch", name)
	}
	for query, want := range map[string]bool{
		"v1.0.0": true, "v1.0.0&depth=1": true, "refs/tags/v1.0.0": true, commit: true, commit[:9]: true,
		"v1": false, "main": false, "release/1.4.2": false, "release/1.4.2&depth=1": false, "origin/release/1.4.2": false,
		"v3.0.0": false, "v3.0.0&depth=1": false, commit[:7]: false, commit[:7] + "&depth=1": false,
	} {
		d := At(t.TempDir())
		must(t, d.Build(specOf(t, map[string]string{"app/main.tf": ""}, nil)))
		clone := filepath.Join(d.modules(), "a")
		if ref, shallow := strings.CutSuffix(query, "&depth=1"); shallow {
			git("clone", "-q", "--depth=1", "--branch", ref, "file://"+filepath.ToSlash(origin), clone)
		} else {
			git("clone", "-q", origin, clone)
			git("-C", clone, "checkout", "-q", ref)
		}
		git("-C", clone, "checkout", "-q", "--detach") // as Terraform leaves it
		calls := []listed{{Key: "a", Source: "git::https://example.com/m//a?ref=" + query}, {Key: "b", Source: "git::https://example.com/m//b?ref=" + query}}
		if a, b := d.isPinned(calls[0].Source, calls), d.isPinned(calls[1].Source, calls); a != want || b != want {
			t.Errorf("%s: pinned is %t, and %t for a second call", query, a, b)
		}
		if d.isPinned(calls[1].Source, calls[1:]) {
			t.Errorf("%s is pinned with no clone to say so", query)
		}
	}
}

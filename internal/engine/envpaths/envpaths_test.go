//go:build unix

package envpaths

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// folders makes a user's folder and a copy, each file holding its side's name. The module is in repo/app.
func folders(t *testing.T, own, copied []string) Places {
	t.Helper()
	home, tree := filepath.Join(physical(t.TempDir()), "home"), t.TempDir()
	for side, names := range map[string][]string{home: append(own, "repo/app/main.tf"), tree: append(copied, "repo/app/main.tf")} {
		for _, name := range names {
			file := filepath.Join(side, name)
			write(t, file, map[bool]string{true: "own", false: "copy"}[side == home])
		}
	}
	app := filepath.Join(home, "repo/app")
	return Places{Stack: app, Module: app, Dir: filepath.Join(tree, "repo/app"), Tree: tree, Root: filepath.Join(tree, "repo")}
}

func write(t *testing.T, file, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func lead(t *testing.T, env map[string]string, p Places, want map[string]string) (map[string]string, []Unreachable) {
	t.Helper()
	result, err := Lead(env, p)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range want {
		if got, _ := os.ReadFile(filepath.Join(p.Dir, name)); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	return result.Env, result.Unreachable
}

func TestLinksLeadToWhatTheCopyLacks(t *testing.T) {
	p := folders(t, []string{
		"repo/app/key.json", "repo/app/bin/tracked", "repo/app/bin/ignored", "repo/app/bin/new.tf", "repo/app/prod/x", "repo/app/site/new",
		"repo/app/.git/config", "repo/app/id", "repo/app/settings", "repo/app/terraform.d/plugins/p", "repo/app/unnamed", "outside",
	}, []string{"repo/app/bin/tracked", "repo/app/site/old"})
	env := map[string]string{
		"ANY": "key.json", "PATH": "/usr/bin:./bin:.", "STAGE": "prod", "TF_VAR_dir": "./site", "TF_VAR_key": "../../outside",
		"GIT_DIR": ".git", "GIT_SSH_COMMAND": "ssh -i ./id", "TF_CLI_ARGS_init": "-upgrade -backend-config=settings",
	}
	led, _ := lead(t, env, p, map[string]string{
		"key.json": "own", "bin/tracked": "copy", "bin/ignored": "own", "id": "own", "settings": "own", "terraform.d/plugins/p": "own", "../../outside": "own",
		"bin/new.tf": "", "prod/x": "", "site/new": "", ".git/config": "", "unnamed": "",
	})
	if !maps.Equal(led, env) {
		t.Errorf("values were rewritten: %v", led)
	}
}

func TestWhatNoLinkReachesIsMadeAbsoluteOrReported(t *testing.T) {
	p := folders(t, []string{"../far"}, nil)
	write(t, filepath.Join(p.Stack, "config"), "token_file: ../../../far")
	led, unreachable := lead(t, map[string]string{"LIST": "a:../../../far", "SETTINGS": "config"}, p, nil)
	if want := "a:" + filepath.Join(p.Stack, "../../../far"); led["LIST"] != want {
		t.Errorf("got %s, want %s", led["LIST"], want)
	}
	if want := []Unreachable{{filepath.Join(p.Stack, "config"), "../../../far"}}; !slices.Equal(unreachable, want) {
		t.Errorf("got %v, want %v", unreachable, want)
	}
}

func TestAComponentsPathsStartAtTheStack(t *testing.T) {
	p := folders(t, []string{"repo/key", "repo/prod/x", "repo/app/near"}, nil)
	p.Stack = filepath.Dir(p.Stack)
	led, _ := lead(t, map[string]string{"ANY": "./key", "NEAR": "./near", "STAGE": "prod"}, p, map[string]string{"near": "own", "key": ""})
	if want := (map[string]string{"ANY": filepath.Join(p.Stack, "key"), "NEAR": "./near", "STAGE": "prod"}); !maps.Equal(led, want) {
		t.Errorf("got %v, want %v", led, want)
	}
}

func TestAbsoluteLeavesOtherTextAlone(t *testing.T) {
	dir := folders(t, []string{"repo/app/key", "repo/app/prod/x"}, nil).Stack
	got := Absolute([]string{"AWS_CONFIG_FILE=key", "PATH=/bin:./bin", "STAGE=prod", "TF_VAR_a=./b"}, dir)
	if want := []string{"AWS_CONFIG_FILE=" + dir + "/key", "PATH=/bin:" + dir + "/bin", "STAGE=prod", "TF_VAR_a=./b"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

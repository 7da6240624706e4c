package install

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

// offline puts each "name version" in a folder of its own on PATH, and refuses downloads.
func offline(t *testing.T, programs ...string) Options {
	var dirs []string
	for _, program := range programs {
		name, v, _ := strings.Cut(program, " ")
		dirs = append(dirs, t.TempDir())
		must(t, os.WriteFile(filepath.Join(dirs[len(dirs)-1], name), script(v), 0o755))
	}
	return Options{Cache: t.TempDir(), Env: []string{"TERRACE_NO_DOWNLOAD=1", "PATH=" + strings.Join(dirs, ":")}}
}

func TestChoice(t *testing.T) {
	both := []string{"terraform 1.15.0", "tofu 1.11.0"}
	alpha := stack.Engine{Versions: map[stack.EngineName]stack.EngineVersion{stack.Terraform: {Constraint: "1.10.0-alpha1", Advice: true}}}
	requiring := func(constraint string) stack.Engine {
		return stack.Engine{Modules: []*stack.Module{{RequiredVersions: []string{constraint}}}}
	}
	for _, c := range []struct {
		name string
		path []string
		want stack.Engine
		got  string
	}{
		{"tofu first", both, stack.Engine{}, "tofu 1.11.0"},
		{"then terraform", both[:1], stack.Engine{}, "terraform 1.15.0"},
		{"named", both, stack.Engine{Name: stack.Terraform}, "terraform 1.15.0"},
		{"another engine's version", both, stack.Engine{Versions: wanting(stack.Terraform, "1.0.0").Versions}, "tofu 1.11.0"},
		{"advice", both[:1], alpha, "terraform 1.15.0"},
		{"later on PATH", []string{"tofu 1.8.0", "tofu 1.11.0"}, wanting(stack.Tofu, "~> 1.11"), "tofu 1.11.0"},
		{"one that does not run", []string{"tofu broken", "terraform 1.15.0"}, stack.Engine{}, "terraform 1.15.0"},
		{"own build", []string{"tofu 1.12.0-dev"}, stack.Engine{}, "tofu 1.12.0-dev"},
		{"too old", both, wanting(stack.Tofu, ">= 1.12"), "/tofu is 1.11.0."},
		{"required_version", []string{"tofu 1.11.0", "tofu 1.9.1"}, requiring("~> 1.9.0"), "tofu 1.9.1"},
		{"required_version is the engine's to enforce", both, requiring("~> 1.9.0"), "tofu 1.11.0"},
		{"below the floor", []string{"terraform 1.3.9"}, stack.Engine{}, "Terraform 1.3.9 is too old"},
		{"the floor comes later on PATH", []string{"terraform 1.3.9", "terraform 1.5.7"}, stack.Engine{}, "terraform 1.5.7"},
		{"never the other engine", both[:1], stack.Engine{Name: stack.Tofu}, "No tofu is on PATH"},
		{"says what is broken", []string{"tofu broken"}, stack.Engine{}, "printed no version"},
		{"unknown", both, stack.Engine{Name: "pulumi"}, "Choose tofu or terraform"},
	} {
		b, err := Ensure(t.Context(), c.want, offline(t, c.path...))
		got := string(b.Name) + " " + b.Version
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.got) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.got)
		}
	}
}

func TestExactTakesNoNeighbour(t *testing.T) {
	_, err := Exact(t.Context(), stack.Tofu, "1.11.0", offline(t, "tofu 1.11.1", "tofu 1.11.0-rc1"))
	if err == nil || !strings.Contains(err.Error(), "plan again") {
		t.Errorf("got %v", err)
	}
}

func TestRelativePathEntriesAreIgnored(t *testing.T) {
	o := offline(t, "tofu 1.11.0")
	t.Chdir(o.getenv("PATH"))
	o.Env = append(o.Env, "PATH=.::../"+filepath.Base(o.getenv("PATH")))
	if got := allInstalled(t.Context(), o); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestVersionIsRememberedWhileTheFileIsUnchanged(t *testing.T) {
	o := offline(t, "tofu 1.11.0")
	path := filepath.Join(o.getenv("PATH"), "tofu")
	for i, step := range []struct {
		version     string
		size, mtime int64
		want        string
	}{
		{"1.11.0", smallestEngine, 1, "1.11.0"},
		{"1.11.1", smallestEngine, 1, "1.11.0"},
		{"1.11.2", smallestEngine, 2, "1.11.2"},
		{"1.11.3", smallestEngine + 1, 2, "1.11.3"},
		{"1.11.4", 100, 2, "1.11.4"}, // a version manager's stand-in is asked every time
		{"1.11.5", 100, 2, "1.11.5"},
	} {
		must(t, os.WriteFile(path, script(step.version), 0o755))
		must(t, os.Truncate(path, step.size))
		must(t, os.Chtimes(path, time.Time{}, time.Unix(step.mtime, 0)))
		if b, err := Ensure(t.Context(), stack.Engine{}, o); err != nil || b.Version != step.want {
			t.Errorf("step %d: got %q, %v; want %s", i, b.Version, err, step.want)
		}
	}
}

func TestUserSettingsDoNotDisturbRealEngines(t *testing.T) {
	eachEngine(t, func(t *testing.T, name stack.EngineName) {
		tool := testenv.Tool(t, string(name))
		t.Chdir(t.TempDir())
		must(t, os.WriteFile(".terraform.lock.hcl", []byte("provider {"), 0o644))
		o := Options{Cache: t.TempDir(), Env: append(testenv.Env(t),
			"TF_CLI_ARGS=-lock=false", "TF_CLI_ARGS_version=-nonsense", "TF_CLI_CONFIG_FILE=missing.tfrc", "TF_LOG=trace")}
		b, err := Ensure(t.Context(), stack.Engine{Name: name}, o)
		must(t, err)
		got, _ := os.Stat(b.Path)
		want, _ := os.Stat(tool)
		if !os.SameFile(got, want) || !strings.HasPrefix(b.Version, "1.") {
			t.Errorf("got %+v, want %s", b, tool)
		}
		if again, err := Exact(t.Context(), name, b.Version, o); err != nil || again != b {
			t.Errorf("Exact: got %+v, %v", again, err)
		}
	})
}

// allInstalled lists the engines that run: for each, those on PATH in order, then the cached ones from the newest.
func allInstalled(ctx context.Context, o Options) []Binary {
	f := newFinder(o)
	var all []Binary
	for _, name := range engines {
		all = slices.AppendSeq(all, f.installed(ctx, name))
	}
	return all
}

package filedeps_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/testenv"
)

const samplesPerRound = 100

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setting(t *testing.T, name string) uint64 {
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), "1"), 10, 64)
	must(t, err)
	return n
}

// TERRACE_TEST_ROUNDS sets how many rounds there are, and TERRACE_TEST_SEED the seed of the first.
func TestNoOmittedFileAltersThePlan(t *testing.T) {
	first := setting(t, "TERRACE_TEST_SEED")
	for seed := first; seed < first+setting(t, "TERRACE_TEST_ROUNDS"); seed++ {
		for _, engine := range testenv.SomeEngines() {
			t.Run(fmt.Sprintf("%s/seed=%d", engine, seed), func(t *testing.T) { playRound(t, engine, seed) })
		}
	}
}

func playRound(t *testing.T, engine string, seed uint64) {
	top, env := filepath.Join(t.TempDir(), "repo"), testenv.Env(t)
	run := func(args ...string) []byte {
		cmd := exec.Command(testenv.Tool(t, engine), args...)
		cmd.Dir, cmd.Env = filepath.Join(top, "app"), env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", args[0], err, out)
		}
		return out
	}
	plan := func() map[string]any {
		run("plan", "-no-color", "-out=../../plan")
		var displayName struct {
			Outputs map[string]any `json:"output_changes"`
		}
		must(t, json.Unmarshal(run("show", "-json", "../../plan"), &displayName))
		return displayName.Outputs
	}
	write := func(name, content string) {
		file := filepath.Join(top, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, file))
		} else {
			must(t, os.WriteFile(file, []byte(content), 0o644))
		}
	}
	samples := make([]*sample, samplesPerRound)
	for i := range samples {
		samples[i] = newSample(seed, i, engine == "tofu")
		for name, content := range samples[i].files {
			write(name, content)
		}
	}
	run("init", "-no-color")
	before := plan()

	// Every file that an answer leaves out is added, edited or deleted. No sample may notice.
	ordinary := 0
	for _, s := range samples {
		answer, _ := s.analyse(top)
		if s.ordinary {
			ordinary++
		}
		if s.ordinary && (answer.Unbounded || answer.Outside != nil) {
			t.Errorf("an ordinary module is unbounded, since %s %v:\n%s", answer.Reason, answer.Outside, s)
		}
		if answer.Unbounded {
			continue
		}
		for _, name := range poolExtras {
			write(path.Join(s.pool(), name), "new")
		}
		_, covers := s.analyse(top)
		for _, name := range poolExtras {
			name = path.Join(s.pool(), name)
			if covers(name) {
				must(t, os.Remove(filepath.Join(top, name)))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(s.files)) {
			switch {
			case covers(name) || strings.HasPrefix(name, "links/"):
			case s.IntN(2) == 0:
				write(name, "second")
			default:
				must(t, os.Remove(filepath.Join(top, name)))
			}
		}
		if s.ordinary && !slices.ContainsFunc(answer.Files, func(f filedeps.File) bool { return strings.Contains(f.Name, s.name) }) {
			t.Errorf("it reads nothing:\n%s", s)
		}
	}
	if ordinary < len(samples)/3 {
		t.Errorf("only %d samples are ordinary", ordinary)
	}
	after := plan()
	for _, s := range samples {
		if !reflect.DeepEqual(before[s.name], after[s.name]) {
			t.Errorf("a file that was left out changed %v to %v:\n%s", before[s.name], after[s.name], s)
		}
	}

	// The samples do notice the other files, so the comparison above could have failed.
	for _, s := range samples {
		for _, name := range poolFiles {
			write(path.Join(s.pool(), name), "third")
		}
	}
	after = plan()
	for _, s := range samples {
		if !s.blind && reflect.DeepEqual(before[s.name], after[s.name]) {
			t.Errorf("it does not notice its files:\n%s", s)
		}
	}
}

// analyse returns the answer for a root module that has only this sample, and a test for the files that it covers.
func (s *sample) analyse(top string) (*filedeps.Answer, func(string) bool) {
	files := source.FolderFS(top)
	answer := filedeps.OfStack(filedeps.Query{FS: onlySample{files, s.name}, Dir: "app"}, nil, nil)
	return answer, func(name string) bool {
		return slices.ContainsFunc(answer.Names(), func(read string) bool { return filedeps.Place{Dir: files.Resolve(read)}.Has(name) })
	}
}

type onlySample struct {
	filedeps.FS
	name string
}

func (o onlySample) ReadDir(dir string) []string {
	return slices.DeleteFunc(o.FS.ReadDir(dir), func(name string) bool {
		return dir == "app" && !strings.HasPrefix(name, o.name+".") && !strings.HasPrefix(name, o.name+"_")
	})
}

func (s *sample) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		if !strings.HasPrefix(s.files[name], "first ") {
			fmt.Fprintf(&text, "-- %s --\n%s\n", name, s.files[name])
		}
	}
	return text.String()
}

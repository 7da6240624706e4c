package bare

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

func TestSameAsTheBareEngine(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the modules need a shell")
	}
	testenv.Providers(t, "archive", "external", "local", "null")
	files, err := filepath.Glob("testdata/*.txtar")
	rig.Must(t, err)
	for _, file := range files {
		module, err := txtar.ParseFile(file)
		rig.Must(t, err)
		for _, engine := range testenv.SomeEngines() {
			steps := string(module.Comment)
			if strings.Contains(steps, "\nonly ") && !strings.Contains(steps, "\nonly "+engine) {
				continue
			}
			t.Run(engine+"/"+strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
				if strings.HasSuffix(file, "-long.txtar") {
					testenv.Long(t)
				}
				t.Parallel()
				play(t, engine, module)
			})
		}
	}
}

func play(t *testing.T, engine string, module *txtar.Archive) {
	t.Helper()
	bare, terrace := newSide(t, engine, module), newSide(t, engine, module)
	var last *result
	for i, line := range strings.Split(string(module.Comment), "\n") {
		at := fmt.Sprintf("line %d, %s", i+1, line)
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "", "#", "only":
		case "$":
			bare.shell(rest)
			terrace.shell(rest)
		case "dir":
			bare.dir, terrace.dir = rest, rest
		case "env":
			bare.set(rest)
			terrace.set(rest)
		case "apply", "destroy", "fails":
			want, got := bare.withEngine(word == "destroy"), terrace.withTerrace(word == "destroy")
			if want.Failed != (word == "fails") {
				t.Fatalf("%s: the bare engine said:\n%s", at, bare.log.String())
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s: -bare engine +Terrace:\n%s\nTerrace said:\n%s", at, diff, terrace.log.String())
			}
			last = &got
		case "shows":
			// Two sides that fail to see something in the same way would agree.
			seen, err := json.Marshal([]any{last.Outputs, last.Files})
			rig.Must(t, err)
			if !strings.Contains(string(seen), rest) {
				t.Fatalf("%s: not in %s", at, seen)
			}
		default:
			t.Fatalf("%s: no such step", at)
		}
	}
	if last == nil {
		t.Fatal("nothing was compared")
	}
}

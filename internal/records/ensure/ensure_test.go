package ensure

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == Arg {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

var place = diag.Pos{File: "terrace.hcl", Line: 7}

// call is a backend with its environment.
type call struct {
	kind, config string // config is HCL, without its braces
	ensure       stack.Ensure
	env          []string
}

func (c call) run(t *testing.T) (notices []string, err error) {
	t.Helper()
	expr, diags := module.ParseExpression("config", []byte("{"+c.config+"}"))
	if diags.HasErrors() {
		return nil, diags
	}
	config, _ := expr.Value(nil)
	b := stack.Backend{Type: c.kind, Config: config.AsValueMap(), Ensure: &c.ensure, Pos: place}
	err = Storage(t.Context(), b, append(testenv.Env(t), c.env...), func(text string) { notices = append(notices, text) })
	return notices, err
}

func (c call) succeeds(t *testing.T, notices int) {
	t.Helper()
	if got, err := c.run(t); err != nil || len(got) != notices {
		t.Fatalf("got %q and %v; want %d notices", got, err, notices)
	}
}

func (c call) fails(t *testing.T, want string) string {
	t.Helper()
	var d diag.Diagnostic
	if _, err := c.run(t); !errors.As(err, &d) || d.Pos != place || !strings.Contains(d.Error(), want) {
		t.Fatalf("got %v; want an error with %q", err, want)
	}
	return d.Error()
}

func (c call) succeedsAtOnce(t *testing.T) {
	t.Helper()
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			if _, err := c.run(t); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func save(t *testing.T, name, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(file, []byte(content), 0o700))
	return file
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOtherBackendsAreRefused(t *testing.T) {
	call{kind: "gcs", config: `bucket = "b"`}.fails(t, "works with s3 and azurerm")
}

// Package toytest builds the toy provider, and offers it to the engines.
// It is for tests only.
package toytest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// The toy's address, and the platform that it is built for.
const (
	Address  = "example.com/test/toy"
	Platform = runtime.GOOS + "_" + runtime.GOARCH
)

// Build returns the program, alone in its folder. It skips the test where there is no provider host.
func Build(t testing.TB) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the provider host needs Linux")
	}
	program := filepath.Join(t.TempDir(), "terraform-provider-toy")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program,
		"github.com/terrace/terrace/internal/engine/providerhost/toy")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// Running returns the IDs of the toys that noted their start in a folder, and have not ended.
func Running(notes string) (running []string) {
	started, _ := os.ReadFile(filepath.Join(notes, "started"))
	for pid := range strings.FieldsSeq(string(started)) {
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%s/exe", pid)); strings.Contains(program, "terraform-provider-toy") {
			running = append(running, pid)
		}
	}
	return running
}

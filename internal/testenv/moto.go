package testenv

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)`)

// Moto starts an empty stand-in for AWS on a free loopback port and returns its URL. It stops with the test.
// Its settings are NAME=VALUE pairs for its environment.
func Moto(t testing.TB, settings ...string) string {
	t.Helper()
	// Port 0 leaves the choice to the server, so no other test can take the port first.
	cmd := exec.Command(Tool(t, "moto_server"), "-H", "127.0.0.1", "-p", "0")
	cmd.Env = slices.Concat(Env(t), settings, []string{"PYTHONUNBUFFERED=1"})
	r, w, err := os.Pipe()
	must(t, err)
	cmd.Stdout, cmd.Stderr = w, w
	err = cmd.Start()
	_ = w.Close()
	t.Cleanup(func() { _ = r.Close() })
	must(t, err)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	hung := time.AfterFunc(3*time.Minute, func() { _ = cmd.Process.Kill() })
	defer hung.Stop()

	var log strings.Builder
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			go func() { _, _ = io.Copy(io.Discard, r) }() // a full pipe would stall the server
			return m[1]
		}
		log.WriteString(lines.Text() + "\n")
	}
	t.Fatalf("moto_server did not start:\n%s", log.String())
	return ""
}

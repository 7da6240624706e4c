package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// TestMain lets the test binary be a launcher for an older ABI, and the program that it starts.
func TestMain(m *testing.M) {
	switch os.Args[0] {
	case "launch":
		version, _ := strconv.Atoi(os.Args[1])
		fmt.Println(launch(version, os.Args[2], os.Args[3], os.Args[4:]))
		os.Exit(1)
	case "probe":
		fmt.Print(strings.Join(probe(os.Args[1]), " "))
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// probe lists what it could do to the test's files and process.
func probe(dir string) (could []string) {
	open := func(name string, flags int) error {
		f, err := os.OpenFile(name, flags, 0o600)
		return errors.Join(err, f.Close())
	}
	key, shared, own := filepath.Join(dir, "key"), filepath.Join(dir, "shared"), filepath.Join(dir, "own")
	var envPrefix [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &envPrefix[0]) != nil || envPrefix != [2]unix.CapUserData{} {
		could = append(could, "capabilities")
	}
	for name, err := range map[string]error{
		"read-key":        open(key, os.O_RDONLY),
		"truncate-key":    os.Truncate(key, 0),
		"link-key":        os.Link(key, filepath.Join(own, "key")),
		"read-shared":     open(shared, os.O_RDONLY),
		"write-shared":    open(shared, os.O_WRONLY),
		"truncate-shared": open(shared, os.O_RDONLY|os.O_TRUNC),
		"write-own":       os.WriteFile(filepath.Join(own, "file"), nil, 0o600),
		"environ":         open(fmt.Sprintf("/proc/%d/environ", os.Getppid()), os.O_RDONLY),
		"signal":          syscall.Kill(os.Getppid(), 0),
	} {
		if err == nil {
			could = append(could, name)
		}
	}
	slices.Sort(could)
	return could
}

func TestEveryABIBinds(t *testing.T) {
	if err := Available(); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	self, err := os.Executable()
	shared, own := filepath.Join(dir, "shared"), filepath.Join(dir, "own")
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "key"), nil, 0o600), os.WriteFile(shared, nil, 0o600), os.Mkdir(own, 0o700)); err != nil {
		t.Fatal(err)
	}
	rules, err := Policy{Read: []string{shared}}.Rules([]string{self}, []string{own})
	encoded, badRules := json.Marshal(rules)
	if err := errors.Join(err, badRules); err != nil {
		t.Fatal(err)
	}
	for version := 1; version <= abi(); version++ {
		want := "read-shared write-own"
		if version < scopeABI {
			want = "read-shared signal write-own"
		}
		cmd := &exec.Cmd{Path: self, Args: []string{"launch", strconv.Itoa(version), string(encoded), self, "probe", dir}}
		if got, err := cmd.Output(); err != nil || string(got) != want {
			t.Errorf("ABI %d: got %q, %v; want %q", version, got, err, want)
		}
	}
}

func TestCheckFollowsLinks(t *testing.T) {
	dir := t.TempDir()
	data, link := filepath.Join(dir, "data"), filepath.Join(dir, "link")
	if err := errors.Join(os.Mkdir(data, 0o700), os.Symlink(data, link)); err != nil {
		t.Fatal(err)
	}
	for hidden, refused := range map[string]bool{data: true, data + "/not/yet": true, "/usr/local/terrace": true, data + "2": false, "/etc/terrace/key": false} {
		if err := (Policy{Read: []string{link}, Hidden: []string{hidden}}).Check(); (err != nil) != refused {
			t.Errorf("hiding %s: %v", hidden, err)
		}
	}
}

func TestEnviron(t *testing.T) {
	kept := []string{"PATH=/bin", "LC_ALL=C", "https_proxy=p", "AWS_REGION=r", "ONE=1"}
	dropped := []string{"HOME=/root", "ONES=1", "TERRACE_KEY=k", "TERRACE_KEY_FILE=f", "TERRACE_TOKEN=t", "TERRACE_STORE=s"}
	if got := Environ(slices.Concat(dropped, kept), []string{"AWS_*", "ONE", "TERRACE_*"}); !slices.Equal(got, kept) {
		t.Errorf("got %q", got)
	}
}

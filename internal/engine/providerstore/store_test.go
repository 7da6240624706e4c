//go:build unix

package providerstore

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/terrace/terrace/internal/stack"
)

const address = "example.com/acme/cloud"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openWith(dir, credentials string) *Store {
	return Open(dir, func(string) string { return credentials })
}

// installed returns a module's folder as init leaves it, and its lock file.
func installed(t *testing.T) (string, Lock) {
	module, entry := t.TempDir(), Entry{Address: address, Version: "1.2.0"}
	dir := installDir(providersDir(module), entry)
	must(t, os.MkdirAll(dir, 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "terraform-provider-cloud_v1.2.0"), []byte("program"), 0o755))
	hash, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	must(t, err)
	entry.Hashes = []string{hash}
	return module, Lock{address: entry}
}

// filled returns the folder of a store that has one provider, and that provider's lock file.
func filled(t *testing.T) (string, Lock) {
	dir := t.TempDir()
	module, lock := installed(t)
	sel := openWith(dir, "token").Select(t.Context(), Request{Dir: module, Needs: map[string][]string{address: nil}})
	if !slices.Equal(sel.Missing, []string{address}) {
		t.Fatalf("an empty store lacks %v", sel.Missing)
	}
	must(t, sel.Adopt(t.Context(), lock, module))
	return dir, lock
}

func TestAStoredProviderIsLinkedIntoAnotherModule(t *testing.T) {
	dir, lock := filled(t)
	module := t.TempDir()
	sel := openWith(dir, "token").Select(t.Context(), Request{Dir: module, Needs: map[string][]string{address: {"~> 1.0"}}, Lock: lock})
	if len(sel.Found) != 1 || !strings.HasPrefix(sel.Found[0].Program(), dir) {
		t.Fatalf("found %v", sel.Found)
	}
	must(t, sel.Link())
	linked := filepath.Join(installDir(providersDir(module), lock[address]), "terraform-provider-cloud_v1.2.0")
	content, err := os.ReadFile(linked)
	if err != nil || string(content) != "program" {
		t.Errorf("got %q, %v", content, err)
	}

	must(t, Unlink(module))
	if _, err := os.Stat(linked); err == nil || sel.Found[0].Program() == "" {
		t.Error("Unlink must remove the link and keep the package")
	}
}

func TestAProviderIsNotOfferedWhereInitMightRefuseIt(t *testing.T) {
	dir, lock := filled(t)
	find := func(credentials string, lock Lock, constraints ...string) []Package {
		return openWith(dir, credentials).Select(t.Context(), Request{Needs: map[string][]string{address: constraints}, Lock: lock}).Found
	}
	if len(find("token", lock, ">= 2")) != 0 {
		t.Error("a constraint is ignored")
	}
	if len(find("other token", lock)) != 0 {
		t.Error("it is found with other credentials")
	}
	if len(find("token", Lock{address: {Address: address, Version: "1.2.0", Hashes: []string{"h1:other"}}})) != 0 {
		t.Error("the lock file's hash is ignored")
	}
	found := find("token", lock)
	if len(found) != 1 {
		t.Fatalf("found %v", found)
	}
	must(t, os.WriteFile(found[0].Program(), []byte("another program"), 0o755))
	if len(find("token", lock)) != 0 {
		t.Error("it is found after its files were changed")
	}
}

func TestAdoptRefusesFilesWithAnotherHash(t *testing.T) {
	module, _ := installed(t)
	sel := openWith(t.TempDir(), "").Select(t.Context(), Request{Dir: module})
	err := sel.Adopt(t.Context(), Lock{address: {Address: address, Version: "1.2.0", Hashes: []string{"h1:other"}}}, module)
	if err == nil || !strings.Contains(err.Error(), "match none of the lock file's hashes") {
		t.Errorf("got %v", err)
	}
}

func TestLockFile(t *testing.T) {
	lock := Lock{address: {Address: address, Version: "1.2.0", Constraints: "~> 1.0", Hashes: []string{"h1:a", "zh:b"}}}
	file := lock.File(stack.Tofu, nil)
	parsed, err := ParseLock(file)
	if err != nil || !reflect.DeepEqual(parsed, lock) {
		t.Errorf("got %v, %v, from:\n%s", parsed, err, file)
	}
	commented := "# The user's own comment.\n" + string(file)
	if string(lock.File(stack.Terraform, []byte(commented))) != commented {
		t.Error("a file with the same versions and hashes is rewritten")
	}

	for name, text := range map[string]string{
		"no host":               `provider "acme/cloud" { version = "1.2.0" }`,
		"a path as its address": `provider "example.com/../cloud" { version = "1.2.0" }`,
		"a path as its version": `provider "example.com/acme/cloud" { version = "../1.2.0" }`,
		"an unknown argument":   `provider "example.com/acme/cloud" { other = 1 }`,
		"one provider twice":    string(file) + string(file),
	} {
		if _, err := ParseLock([]byte(text)); err == nil {
			t.Errorf("a lock file with %s is accepted", name)
		}
	}
}

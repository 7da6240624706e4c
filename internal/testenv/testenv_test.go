package testenv

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMirrorServesBothEngines(t *testing.T) {
	Providers(t, "random")
	for _, engine := range Engines {
		t.Run(engine, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`resource "random_pet" "a" {}`), 0o644))
			cmd := exec.Command(Tool(t, engine), "init")
			cmd.Dir, cmd.Env = dir, Env(t)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}

func TestEnvInheritsNoSettings(t *testing.T) {
	t.Setenv("AWS_PROFILE", "prd")
	for _, entry := range Env(t) {
		if strings.HasPrefix(entry, "AWS_PROFILE=") || entry == "HOME="+os.Getenv("HOME") {
			t.Errorf("inherited %s", entry)
		}
	}
}

func TestProgramOnPathMustRunAndBeNewEnough(t *testing.T) {
	for _, c := range []struct{ name, script, problem string }{
		{"terraform", "echo Terraform v1.15.0", ""},
		{"terraform", "echo Terraform v1.9.8", "need 1.15 or newer"},
		{"terraform", "echo hello", "does not print its version"},
		{"moto_server", "exit 0", ""},
		{"moto_server", "exit 127", "does not run"},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, c.name), []byte("#!/bin/sh\n"+c.script+"\n"), 0o755))
		t.Setenv("PATH", dir)
		_, err := locate(t.TempDir(), c.name)
		if (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s: got %v, want %q", c.script, err, c.problem)
		}
	}
}

func TestMotoServesUntilTheTestEnds(t *testing.T) {
	Tool(t, "moto_server")
	var url string
	t.Run("serving", func(t *testing.T) {
		url = Moto(t) + "/moto-api/data.json"
		resp, err := http.Get(url)
		must(t, err)
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			t.Errorf("got %s", resp.Status)
		}
	})
	if resp, err := http.Get(url); err == nil {
		_ = resp.Body.Close()
		t.Error("the server outlived its test")
	}
}

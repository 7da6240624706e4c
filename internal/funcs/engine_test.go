package funcs

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sampleCalls() []string {
	return strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/calls.txt")))), "\n")[1:]
}

// sampleFolder returns the files that the sample calls read, and a context over them.
func sampleFolder() (map[string]string, *hcl.EvalContext) {
	key := must(rsa.GenerateKey(rand.Reader, 1024))
	folder := map[string]string{
		"a.txt": "\ufeffone\r\n", "sub/b.txt": "b", "sub/deep/.c.txt": "c", "binary": "\xff\x00",
		"list.tftpl": "%{ for n in names ~}\n${upper(n)}\n%{ endfor ~}", "whole.tftpl": "${v}",
		"key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
		"sealed":  string(must(rsa.EncryptPKCS1v15(rand.Reader, &key.PublicKey, []byte("plain")))), //nolint:staticcheck // as rsadecrypt needs
		"main.tf": `
terraform {
  required_providers {
    terraform = { source = "terraform.io/builtin/terraform" }
  }
}
locals { template = "hi $${name}" }`,
	}
	ctx := Context(source.FromMap(".", folder), stack.Scope{}).NewChild()
	ctx.Variables = map[string]cty.Value{"local": cty.ObjectVal(map[string]cty.Value{"template": cty.StringVal("hi ${name}")})}
	return folder, ctx
}

func TestAgreesWithEngines(t *testing.T) {
	folder, ctx := sampleFolder()
	for _, engine := range testenv.Engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			for name, content := range folder {
				must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
				must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			}
			run := func(input string, args ...string) []byte {
				var stderr strings.Builder
				cmd := exec.CommandContext(t.Context(), testenv.Tool(t, engine), args...)
				cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, testenv.Env(t), strings.NewReader(input), &stderr
				out, err := cmd.Output()
				if err != nil {
					t.Fatalf("%v: %v\n%s", args, err, &stderr)
				}
				return out
			}

			var listed struct {
				Functions map[string]json.RawMessage `json:"function_signatures"`
			}
			must(0, json.Unmarshal(run("", "metadata", "functions", "-json"), &listed))
			ours := functionNames(ctx)
			for name := range listed.Functions {
				if !slices.Contains(ours, name) {
					t.Errorf("%s is missing", name)
				}
			}

			var calls, probes []string
			for _, call := range sampleCalls() {
				// OpenTofu's console cannot call provider functions.
				if name, _, _ := strings.Cut(call, "("); listed.Functions[name] != nil || engine == "terraform" && strings.HasPrefix(name, "provider::") {
					calls = append(calls, call)
					// Only a set equals its own toset, and so on: this tells types apart where JSON would not.
					probes = append(probes, fmt.Sprintf(`try(jsonencode([for v in [%s] : [v, try(v == toset(v), 0), try(v == tolist(v), 0), try(v == tomap(v), 0)]]), "fails")`, call))
				}
			}
			run("", "init")
			lines := strings.Fields(string(run("base64encode(jsonencode(["+strings.Join(probes, ", ")+"]))\n", "console")))
			var want []string
			must(0, json.Unmarshal(must(base64.StdEncoding.DecodeString(strings.Trim(lines[len(lines)-1], `"`))), &want))
			for i, probe := range probes {
				if got, diags := Eval(parse(t, probe), ctx); !got.RawEquals(cty.StringVal(want[i])) {
					t.Errorf("%s = %#v %v, want %s", calls[i], got, diags, want[i])
				}
			}
		})
	}
}

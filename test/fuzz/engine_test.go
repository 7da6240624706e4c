package fuzz

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/providerstore"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/test/rig"
)

var sensitive = cty.NewValueMarks(stack.Sensitive)

func FuzzPlan(f *testing.F) {
	f.Add([]byte(`{"format_version":"1.2","planned_values":{"outputs":{"o":{"type":["set","number"],"value":[1]}}},
"output_changes":{"o":{"actions":["create"],"after":[1]},"p":{"actions":["update"],"before":1,"after":{"a":[null]},"after_unknown":{"a":[true]}}},
"resource_changes":[{"address":"a.b[0]","mode":"managed","previous_address":"a.c","change":{"actions":["delete","create"],"replace_paths":[["l",0]],
"before":{"l":["x","y"],"j":"{\"a\":1}","s":"secret"},"after":{"l":["y",null],"j":"{\"a\":2}"},"after_unknown":{"l":[false,true]},"before_sensitive":{"s":true}}}],
"resource_drift":[{"address":"a.d","mode":"managed","change":{"actions":["update"],"before":{"n":1},"after":{"n":2}}}],"action_invocations":[{"address":"x"}]}`), false)
	f.Fuzz(func(t *testing.T, text []byte, refreshOnly bool) {
		plan, err := change.Parse(text, refreshOnly)
		if err != nil {
			return
		}
		summary := plan.Summary()
		if _, err := json.Marshal(plan.Diff(nil)); err != nil {
			t.Error(err)
		}
		_, _ = plan.Outputs(sensitive)
		plan.Drift()
		// An engine lists an object as drifted only once.
		if reasons := change.Uncovered(plan, plan); len(reasons) > 0 && !refreshOnly {
			t.Errorf("the plan does not cover itself: %q", reasons)
		}
		if summary.Counts().Destroys() > 0 && len(change.Uncovered(nil, plan)) == 0 {
			t.Error("the approval of a deferred unit covers a destroy")
		}
	})
}

func FuzzState(f *testing.F) {
	f.Add([]byte(`{"version":4,"serial":3,"lineage":"l","outputs":{"o":{"value":{"a":[1]},"type":["map",["list","number"]],"sensitive":true}},
"resources":[{"module":"module.m[\"k\"]","mode":"managed","type":"a","name":"b","instances":[{"index_key":"x","attributes":{"p":{"q":"secret"}},
"sensitive_attributes":[[{"type":"get_attr","value":"p"},{"type":"index","value":{"value":"q","type":"string"}}]]},{"index_key":0,"deposed":"d"}]}]}`))
	f.Add([]byte(`{"serial":1,"lineage":"l","encrypted_data":"AA==","encryption_version":"v0"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		state, err := change.ParseState(text)
		if err != nil {
			return
		}
		_, _ = state.Outputs(sensitive)
		state.Secrets()
		for _, address := range state.Addresses() {
			if !state.Has(address) {
				t.Errorf("it lists %q, and does not have it", address)
			}
		}
	})
}

func FuzzEngineMessages(f *testing.F) {
	f.Add([]byte(`{"@message":"x","type":"apply_complete","hook":{"resource":{"addr":"a.b"},"action":"create"}}` + "\nprose\n" + `{"diagnostic":{"summary":"s","range":{`))
	scratch := f.TempDir()
	f.Fuzz(func(t *testing.T, noise []byte) {
		const line = "\n" + `{"type":"apply_start","hook":{"resource":{"addr":"last.one"},"action":"delete"}}` + "\n"
		rig.Must(t, os.WriteFile(filepath.Join(scratch, "apply.out"), slices.Concat(noise, []byte(line)), 0o600))
		if events := engine.ReadApply(scratch).Events; len(events) == 0 || events[len(events)-1].Address != "last.one" {
			t.Errorf("earlier output hides an event: %v", events)
		}
	})
}

func FuzzLockFile(f *testing.F) {
	f.Add([]byte("provider \"registry.opentofu.org/hashicorp/null\" {\n  version = \"3.2.4\"\n  constraints = \"~> 3\"\n  hashes = [\"h1:a\"]\n}\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		lock, err := providerstore.ParseLock(text)
		if err != nil {
			return
		}
		for _, e := range lock {
			if path := e.Address + "/" + e.Version; filepath.ToSlash(filepath.Clean(path)) != path || !filepath.IsLocal(filepath.Dir(path)) && !strings.Contains(path, ":") {
				t.Errorf("%q is unsafe as a path", path)
			}
		}
		written := lock.File(stack.Tofu, nil)
		again, err := providerstore.ParseLock(written)
		if err != nil || !bytes.Equal(again.File(stack.Tofu, nil), written) {
			t.Errorf("it does not read what it wrote: %v", err)
		}
	})
}

func FuzzCLIConfig(f *testing.F) {
	f.Add("host \"a.example\" {\n  services = {}\n}\nprovider_installation {\n  direct {}\n}\n")
	name := filepath.Join(f.TempDir(), "rc")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "filesystem_mirror") || strings.Contains(text, "TOKEN") { // the first would be looked for on the disk
			return
		}
		rig.Must(t, os.WriteFile(name, []byte("credentials \"a.example\" { token = \"TOKEN\" }\n"+text), 0o600))
		c, err := engine.ReadCLIConfig([]string{"TF_CLI_CONFIG_FILE=" + name})
		if bytes.Contains(c.Text, []byte("TOKEN")) || err != nil && strings.Contains(err.Error(), "TOKEN") {
			t.Errorf("a credential is passed on: %s, %v", c.Text, err)
		}
	})
}

package bare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/test/rig"
)

// result is what one apply planned and left.
type result struct {
	Failed bool
	// Plan has the changes as the engine gives them, and Actions as the side reports them.
	Plan    plan
	Actions map[string]string
	State   state
	Outputs map[string]output
	Files   map[string]string
}

type plan struct {
	Resources []resourceChange          `json:"resource_changes"`
	Outputs   map[string]map[string]any `json:"output_changes"`
}

type resourceChange struct {
	Address string
	Was     string `json:"previous_address"`
	Change  map[string]any
}

type state struct {
	Resources []any
	Outputs   map[string]map[string]any
}

type output struct {
	Value     any
	Sensitive bool
}

// madeUp matches the IDs that terraform_data and null_resource make up.
var madeUp = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|"id": ?"\d{12,}"`)

func (s *side) decode(raw []byte, into any) {
	s.t.Helper()
	raw = madeUp.ReplaceAllFunc(raw, func(id []byte) []byte {
		if id[0] == '"' {
			return []byte(`"id":"ID"`)
		}
		return []byte("ID")
	})
	decoder := json.NewDecoder(bytes.NewReader(bytes.ReplaceAll(raw, []byte(s.work), []byte("$WORK"))))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		s.t.Fatalf("%v in %s\n%s", err, raw, s.log.String())
	}
}

// planOf returns a plan's changes. Terrace need not read a plan that has none.
func (s *side) planOf(raw []byte) (p plan) {
	s.t.Helper()
	s.decode(raw, &p)
	changes := plan{}
	for _, r := range p.Resources {
		if actionOf(r) != "" {
			changes.Resources = append(changes.Resources, r)
		}
	}
	for _, o := range p.Outputs {
		if fmt.Sprint(o["actions"]) != "[no-op]" {
			changes.Outputs = p.Outputs
		}
	}
	return changes
}

func actionOf(r resourceChange) string {
	switch actions := strings.Trim(fmt.Sprint(r.Change["actions"]), "[]"); {
	case actions == "no-op" && r.Change["importing"] != nil:
		return "import"
	case actions == "no-op" && r.Was != "":
		return "move"
	case actions == "no-op":
		return ""
	case strings.Contains(actions, " "):
		return "replace"
	default:
		return actions
	}
}

func actionsIn(p plan) (actions map[string]string) {
	for _, r := range p.Resources {
		if action := actionOf(r); action != "read" {
			actions = with(actions, r.Address, action)
		}
	}
	return actions
}

func (s *side) reportedActions(report []byte) (actions map[string]string) {
	s.t.Helper()
	var run rig.Run
	s.decode(report, &run)
	for _, c := range run.Deployment("default").Components {
		for _, r := range c.Resources {
			if r.Action != "read" {
				actions = with(actions, r.Address, r.Action)
			}
		}
	}
	return actions
}

func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

func (s *side) readState(r *result, raw []byte) {
	s.t.Helper()
	r.State = state{Resources: []any{}, Outputs: map[string]map[string]any{}}
	if len(bytes.TrimSpace(raw)) > 0 {
		s.decode(raw, &r.State)
	}
}

func outputsOf(stored map[string]map[string]any) map[string]output {
	outputs := map[string]output{}
	for name, o := range stored {
		outputs[name] = output{o["value"], o["sensitive"] == true}
	}
	return outputs
}

// notCompared are git's, the engine's and Terrace's own files.
var notCompared = []string{".git", ".terraform", ".terraform.lock.hcl", ".terrace"}

// files describes all that is in the repository's folder and beside it.
func (s *side) files() map[string]string {
	s.t.Helper()
	found := map[string]string{}
	around := filepath.Dir(s.top)
	rig.Must(s.t, filepath.WalkDir(around, func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains(notCompared, e.Name()) && e.IsDir():
			return fs.SkipDir
		case !slices.Contains(notCompared, e.Name()):
			found[strings.TrimPrefix(name, around)], err = describe(name)
		}
		return err
	}))
	return found
}

func describe(name string) (string, error) {
	info, err := os.Lstat(name)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return info.Mode().String(), nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(name)
		return "link to " + target, err
	}
	content, err := os.ReadFile(name)
	if len(content) > 80 {
		content = []byte(source.HashOf(content))
	}
	return fmt.Sprintf("%v %s", info.Mode(), content), err
}

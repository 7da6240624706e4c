package checkov

import (
	"encoding/json"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Config is all the settings that decide which of Checkov's results count.
type Config struct {
	settings stack.Checkov
	layers   []*layer
}

// layer is the settings from one place. Its exported fields make up the fingerprint.
type layer struct {
	Dir       string   `json:",omitempty"` // the module that it holds for; the stack's folder holds for all
	Skip      []string `json:",omitempty"`
	Only      []string `json:",omitempty"`
	SkipPaths []string `json:",omitempty"`
	Baseline  baseline `json:",omitempty"`
	quiet     bool
}

func (l *layer) weakens() bool {
	return len(l.Skip)+len(l.Only)+len(l.SkipPaths)+len(l.Baseline) > 0
}

// Load reads the baseline, and the .checkov.yaml of the stack's folder and of each module in dirs.
// It never runs Checkov. The Config is not nil, even with errors.
func Load(tree *source.Tree, settings stack.Checkov, dirs []string) (*Config, diag.List) {
	return load(tree, settings, dirs, true)
}

// LoadForBaseline is Load for the scans that a new baseline is made from. It reads no baseline, and no finding halts.
func LoadForBaseline(tree *source.Tree, settings stack.Checkov, dirs []string) (*Config, diag.List) {
	settings.HaltOnFailure = false
	return load(tree, settings, dirs, false)
}

func load(tree *source.Tree, settings stack.Checkov, dirs []string, baselines bool) (*Config, diag.List) {
	own := &layer{Dir: ".", quiet: settings.Quiet}
	c := &Config{settings: settings, layers: []*layer{own}}
	c.settings.SkipChecks, c.settings.Baseline = nil, "" // these are in the first layer now
	if !settings.Enable {
		return c, nil
	}
	var diags diag.List
	own.Skip, diags = checkIDs(settings.SkipChecks, settings.Pos)
	if baselines && settings.Baseline != "" {
		var more diag.List
		own.Baseline, more = readBaseline(tree, settings.Baseline, settings.Pos)
		diags = append(diags, more...)
	}
	folders := []string{"."}
	for _, dir := range dirs {
		folders = append(folders, path.Clean(dir))
	}
	for _, dir := range sortedSet(folders) {
		for _, base := range []string{".checkov.yaml", ".checkov.yml"} {
			if _, ok := tree.File(path.Join(dir, base)); ok {
				l, more := readConfigFile(tree, path.Join(dir, base), baselines)
				c.layers, diags = append(c.layers, l), append(diags, more...)
			}
		}
	}
	return c, diags
}

// Fingerprint changes with any setting that can weaken the check, but not with the formatting of the files.
func (c *Config) Fingerprint() string {
	text, _ := json.Marshal(struct { // strings and booleans always encode
		Settings stack.Checkov
		Layers   []*layer
	}{c.settings, slices.DeleteFunc(slices.Clone(c.layers), func(l *layer) bool { return !l.weakens() })})
	return string(source.HashOf(text))
}

func (c *Config) forModule(dir string) rules {
	r := rules{level: change.Note}
	if c.settings.HaltOnFailure {
		r.level = change.Deny
	}
	for _, l := range c.layers {
		if l.Dir == "." || l.Dir == path.Clean(dir) {
			r.layers = append(r.layers, l)
		}
	}
	return r
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

package checkov

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

var (
	honouredKeys = []string{"baseline", "check", "compact", "quiet", "skip-check", "skip-download", "skip-path"}
	yamlLine     = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	platformName = regexp.MustCompile(`^(?i:BC_.*|INFO|LOW|MEDIUM|MODERATE|HIGH|IMPORTANT|CRITICAL|NONE|OFF)$`)
)

// readConfigFile reads a .checkov.yaml. Checkov never sees the file: other keys can run code or reach the network.
func readConfigFile(tree *source.Tree, name string, baselines bool) (*layer, diag.List) {
	l := &layer{Dir: path.Dir(name)}
	text, err := tree.ReadValidText(name)
	if err != nil {
		return l, diag.From(err)
	}
	var doc yaml.Node
	if err := yaml.Unmarshal(text, &doc); err != nil {
		at := diag.Pos{File: name, Line: 1}
		if m := yamlLine.FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
			at.Line, _ = strconv.Atoi(m[1])
		}
		return l, invalid(at, "Correct the YAML: "+yamlLine.ReplaceAllString(err.Error(), "")+".")
	}
	if len(doc.Content) == 0 || doc.Content[0].Tag == "!!null" {
		return l, nil
	}
	root := doc.Content[0]
	if root.Kind != yaml.MappingNode {
		return l, invalid(diag.Pos{File: name, Line: root.Line}, "Write keys with values, such as `skip-check: [CKV_AWS_18]`.")
	}
	var diags diag.List
	for i := 0; i < len(root.Content); i += 2 {
		key := root.Content[i]
		if key.Value == "baseline" && !baselines {
			continue
		}
		diags = append(diags, l.set(tree, key.Value, root.Content[i+1], diag.Pos{File: name, Line: key.Line})...)
	}
	return l, diags
}

func invalid(at diag.Pos, remedy string) diag.List {
	return diag.List{diag.Errorf("Invalid Checkov configuration", "%s", remedy).At(at)}
}

func (l *layer) set(tree *source.Tree, key string, value *yaml.Node, at diag.Pos) (diags diag.List) {
	switch key {
	case "check", "skip-check", "skip-path":
		var items []string
		if value.Decode(&items) != nil {
			items = []string{""}
			if value.Decode(&items[0]) != nil {
				return invalid(at, "Give "+key+" a list of strings.")
			}
		}
		switch key {
		case "check":
			l.Only, diags = checkIDs(items, at)
		case "skip-check":
			l.Skip, diags = checkIDs(items, at)
		default:
			l.SkipPaths = sortedSet(items)
			if len(items) > 0 && l.SkipPaths[0] == "" {
				l.SkipPaths = l.SkipPaths[1:] // it would match every file
			}
		}
	case "quiet":
		if value.Decode(&l.quiet) != nil {
			var err error
			l.quiet, err = strconv.ParseBool(value.Value)
			if err != nil { // Checkov takes 'true' too
				return invalid(at, "Set quiet to true or false.")
			}
		}
	case "baseline":
		var name string
		if value.Decode(&name) != nil || name == "" {
			return invalid(at, "Give baseline the name of a file.")
		}
		l.Baseline, diags = readBaseline(tree, path.Join(l.Dir, name), at)
	case "compact", "skip-download": // always on
	default:
		return diag.List{diag.Warnf("Checkov setting ignored", "Terrace does not use %q.%s It reads only %s.",
			key, diag.Suggest(key, honouredKeys), strings.Join(honouredKeys, ", ")).At(at)}
	}
	return diags
}

// checkIDs splits entries at commas. It drops the names that mean something only on Checkov's hosted platform:
// under check, they would select no check at all.
func checkIDs(entries []string, at diag.Pos) (ids []string, diags diag.List) {
	for id := range strings.SplitSeq(strings.Join(entries, ","), ",") {
		id = strings.TrimSpace(id)
		switch {
		case id == "":
		case platformName.MatchString(id):
			diags = append(diags, diag.Warnf("Checkov setting ignored",
				"%q needs Checkov's hosted platform, which Terrace does not contact. Name checks by id, such as CKV_AWS_18.", id).At(at))
		default:
			ids = append(ids, id)
		}
	}
	return sortedSet(ids), diags
}

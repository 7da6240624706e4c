package docs

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/test/rig"
)

var update = flag.Bool("update", false, "write the reference pages")

const marker = "<!-- `make docs` writes the rest of this page from the code. -->\n"

func TestReference(t *testing.T) {
	settings, err := config.Reference()
	rig.Must(t, err)
	for name, generated := range map[string]string{
		"docs/reference/commands.md":      commandReference(tree()),
		"docs/reference/configuration.md": settingReference(settings),
	} {
		content, err := os.ReadFile(inRoot(name))
		rig.Must(t, err)
		head, rest, found := strings.Cut(string(content), marker)
		switch {
		case !found:
			t.Errorf("%s lacks the line %s", name, marker)
		case *update:
			rig.Must(t, os.WriteFile(inRoot(name), []byte(head+marker+generated), 0o644))
		case rest != generated:
			t.Errorf("%s is stale; run `make docs`:\n%s", name, cmp.Diff(rest, generated))
		}
	}
}

// table is empty without rows.
func table(head []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	line := func(cells []string) string {
		return "| " + strings.ReplaceAll(strings.ReplaceAll(strings.Join(cells, "\t"), "|", `\|`), "\t", " | ") + " |\n"
	}
	text := "\n" + line(head) + strings.Repeat("|---", len(head)) + "|\n"
	for _, row := range rows {
		text += line(row)
	}
	return text
}

// plain keeps help text from being read as Markdown.
var plain = strings.NewReplacer("*", `\*`, "<", `\<`).Replace

func commandReference(root *cobra.Command) string {
	var text string
	for _, group := range append(root.Groups(), &cobra.Group{ID: ""}) {
		var rows [][]string
		for _, c := range root.Commands() {
			if c.GroupID == group.ID && !c.Hidden {
				rows = append(rows, []string{fmt.Sprintf("[`%s`](#terrace-%[1]s)", c.Name()), plain(c.Short)})
			}
		}
		title := group.ID
		if title == "" {
			title = "Other"
		}
		text += table([]string{title, ""}, rows)
	}
	text += "\n## Common flags\n" + flagTable(root.PersistentFlags())
	for _, c := range root.Commands() {
		text += commandSection(c, "##")
	}
	return text
}

func commandSection(c *cobra.Command, level string) string {
	if c.Hidden {
		return ""
	}
	text := fmt.Sprintf("\n%s %s\n\n", level, c.CommandPath())
	if c.Name() == "completion" { // cobra's own, with a page of help for each shell
		var shells []string
		for _, shell := range c.Commands() {
			shells = append(shells, shell.Name())
		}
		return text + "Print a [completion script](cli.md#completion) for one of: " + strings.Join(shells, ", ") + ".\n"
	}
	if c.Use != c.Name() {
		text += "`" + c.Parent().CommandPath() + " " + c.Use + "`\n\n"
	}
	about := c.Long
	if about == "" {
		about = c.Short + "."
	}
	text += plain(about) + "\n" + flagTable(c.LocalFlags())
	for _, child := range c.Commands() {
		text += commandSection(child, "###")
	}
	return text
}

func flagTable(flags *pflag.FlagSet) string {
	var rows [][]string
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := "--" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		switch {
		case value == "":
		case f.NoOptDefVal != "":
			name += "[=VALUE]"
		default:
			name += " " + strings.ToUpper(value)
		}
		usage = plain(usage)
		switch {
		case f.Name == "parallelism": // its default is this machine's
			usage += "; by default two a core, but no more than one per free GiB, and one while memory is short"
		case !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue):
			usage += "; default `" + strings.Trim(f.DefValue, "[]") + "`"
		}
		rows = append(rows, []string{"`" + name + "`", usage})
	})
	return table([]string{"Flag", "Meaning"}, rows)
}

func settingReference(entries []config.Entry) string {
	settings := func(prefix string) string {
		var rows [][]string
		for _, e := range entries {
			if key, inside := strings.CutPrefix(e.Path, prefix); inside && !e.Block && !strings.Contains(key, ".") {
				rows = append(rows, []string{"`" + key + "`", e.Type, e.Default, e.Meaning})
			}
		}
		return table([]string{"Setting", "Type", "Default", "Meaning"}, rows)
	}
	text := "\n## Top level\n" + settings("")
	for _, e := range entries {
		if !e.Block {
			continue
		}
		heading := strings.Repeat("#", 2+strings.Count(e.Path, ".")) + " " + e.Path
		if e.Labeled {
			heading += ` "NAME"`
		}
		text += "\n" + heading + "\n\n" + e.Meaning + "\n" + settings(e.Path+".")
	}
	return text
}

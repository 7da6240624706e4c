package generate

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/isolate"
	"github.com/terrace/terrace/internal/source"
)

type files = map[string]string

// stackOf makes a stack with one generate block, whose template is t.j2 unless a built-in one is named.
func stackOf(t testing.TB, builtin string, given files) (*source.Tree, *config.Config) {
	t.Helper()
	template := `template = "t.j2"`
	if builtin != "" {
		template = fmt.Sprintf("builtin = %q", builtin)
	}
	all := files{"terrace.hcl": "generate \"g\" {\ninventory = \"i.cue\"\nfirewall = \"fw\"\noutput = \"out.tf\"\n" + template + "\n}"}
	maps.Copy(all, given)
	tree := source.FromMap(".", all)
	cfg, diags := config.Read(tree)
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	return tree, cfg
}

func render(t testing.TB, builtin string, given files) (Output, diag.List) {
	t.Helper()
	tree, cfg := stackOf(t, builtin, given)
	outputs, diags := Render(t.Context(), tree, cfg)
	if diags.HasErrors() {
		return Output{}, diags
	}
	return outputs[0], diags
}

func ingress(rules ...string) string {
	return "fw: web: ingress: [\n\"" + strings.Join(rules, "\",\n\"") + "\",\n]\n"
}

const table = `locals {
{%- for name in fw %}{% for way in ["ingress", "egress"] %}{% for r in fw[name][way] %}
{{ way }}_{{ r.number }} = "{{ r.id }} {{ r.from if way == "ingress" else r.to }} {{ r.proto }} {{ r.src_port }} {{ r.dest_port }}"
{%- endfor %}{% endfor %}{% endfor %}
}`

func TestKnownIDsAndNumbers(t *testing.T) {
	out, diags := render(t, "", files{"t.j2": table, "i.cue": `
_home: "188.252.196.255/32"
_zones: [for third in [16, 0, 32] {"172.31.\(third).0/20"}]
_replies: [for z in _zones {"from \(z)   to any port 1024:65535 proto tcp"}]
fw: jump: {
	ingress: ["from \(_home) to any port 22 proto tcp", _replies[0], "deleted", _replies[1], _replies[2]]
	egress: ["from any to \(_home) port 1024:65535 proto tcp", "deleted", for z in _zones {"from any to \(z)\tport 22 proto tcp"}]
}`})
	want := marker + `
# Inventory: i.cue
# Template: t.j2

locals {
  ingress_100 = "0edef661 188.252.196.255/32 tcp 22 22"
  ingress_101 = "b9d232bf 172.31.16.0/20 tcp 1024 65535"
  ingress_103 = "1c09fc57 172.31.0.0/20 tcp 1024 65535"
  ingress_104 = "45b22073 172.31.32.0/20 tcp 1024 65535"
  egress_100  = "a21a89f4 188.252.196.255/32 tcp 1024 65535"
  egress_102  = "cf1956c3 172.31.16.0/20 tcp 22 22"
  egress_103  = "3859b723 172.31.0.0/20 tcp 22 22"
  egress_104  = "18a50e0a 172.31.32.0/20 tcp 22 22"
}
`
	if body, _, _ := strings.Cut(out.Content, ledgerTitle); body != want || len(diags) > 0 {
		t.Errorf("got %v\n%s", diags, out.Content)
	}
}

func TestStale(t *testing.T) {
	given := files{"i.cue": ingress("1/tcp", "2/tcp", "3/tcp")}
	first, _ := render(t, "aws-nacl", given)
	if !first.Stale() || !strings.HasPrefix(first.Diff(), "--- /dev/null\n+++ b/out.tf\n") {
		t.Errorf("a missing file gives\n%s", first.Diff())
	}
	given["out.tf"] = "\ufeff" + strings.ReplaceAll(first.Content, "\n", "\r\n")
	given["i.cue"] = strings.ReplaceAll(given["i.cue"], "\n", "\r\n")
	if out, diags := render(t, "aws-nacl", given); out.Stale() || len(diags) > 0 {
		t.Errorf("a Windows checkout is stale: %v\n%s", diags, out.Diff())
	}
	given["i.cue"] = ingress("1/tcp", "3/tcp")
	out, _ := render(t, "aws-nacl", given)
	if !out.Stale() || !strings.Contains(out.Diff(), "\n-# 2/tcp\n") || !strings.HasPrefix(out.Warnings.Error(), "i.cue:3: Rules are renumbered") {
		t.Errorf("got %v\n%s", out.Warnings, out.Diff())
	}
}

func TestBlankLinesStayInHeredocs(t *testing.T) {
	out, diags := render(t, "", files{"i.cue": "fw: ingress: []", "t.j2": "\n\nlocals {\na=<<E\nx\n\n\n\nE\n\n\n\nb=1 # c\n\n\n}\n\n\n"})
	if want := "t.j2\n\nlocals {\n  a = <<E\nx\n\n\n\nE\n\n  b = 1 # c\n\n}\n"; !strings.HasSuffix(out.Content, want) {
		t.Errorf("got %v\n%s", diags, out.Content)
	}
}

func TestDiagnostics(t *testing.T) {
	var many []string
	for port := range 21 {
		many = append(many, fmt.Sprintf("%d/tcp", port+1))
	}
	for _, c := range []struct {
		builtin string
		given   files
		want    string
	}{
		{"", files{"i.cue": ingress("ssh", "deny 23/tcp"), "t.j2": table}, `i.cue:3: The template would widen a rule: t.j2 never reads the "action" field`},
		{"", files{"i.cue": ingress("from any to 10.0.0.1"), "t.j2": table}, `i.cue:2: The template would widen a rule: t.j2 never reads the "to" field`},
		{"", files{"i.cue": ingress("from any proto icmp type 8"), "t.j2": table}, `never reads the "icmp_type" field`},
		{"", files{"i.cue": ingress("ssh"), "t.j2": "a = 1\nb = = 2"}, `t.j2: The template does not give valid HCL: Line 2 of its output is "b = = 2"`},
		{"", files{"i.cue": ingress("ssh"), "t.j2": "{% for i in [1, 2] %}resource a b {}\n{% endfor %}"}, "It writes resource a.b more than once"},
		{"", files{"i.cue": ingress("ssh")}, "t.j2: Template not found"},
		{"", files{"i.cue": ingress("ssh") + "fw: web: egres: []", "t.j2": table}, "i.cue:4: List is not read as rules"},
		{"aws-nacl", files{"i.cue": "fws: {}"}, `terrace.hcl:1: The inventory has no such firewall key`},
		{"aws-nacl", files{"i.cue": "fw: web: ingres: []"}, "i.cue:1: Firewall group has no rules"},
		{"aws-nacl", files{"i.cue": `fw: web: ingress: "ssh"`}, "i.cue:1: Invalid rule list"},
		{"aws-nacl", files{"i.cue": "fw: web: ingress: [\n22]"}, "i.cue:2: Invalid rule"},
		{"aws-nacl", files{"i.cue": ingress("ssh", "from 10.0.0.1/8")}, "i.cue:3: CIDR is not canonical"},
		{"aws-nacl", files{"i.cue": ingress("to 10.0.0.1")}, "i.cue:2: Rule cannot be expressed"},
		{"aws-nacl", files{"i.cue": ingress(many...)}, "i.cue:22: More rules than the AWS quota"},
		{"aws-nacl", files{"i.cue": ingress("ssh") + `fw: web: vpc: "x"`}, `i.cue:4: Invalid group setting: "vpc" is not one of`},
		{"aws-nacl", files{"i.cue": ingress("ssh") + `fw: web: vpc_id: "${a b}"`}, "i.cue:4: Invalid group setting"},
		{"aws-nacl", files{"i.cue": ingress("ssh") + `fw: web: subnet_ids: []`}, "subnet_ids needs vpc_id"},
		{"aws-nacl", files{"i.cue": ingress("ssh"), "old.tf": marker + "\n"}, "old.tf:1: No generate block makes this file"},
		{"azure-nsg", files{"i.cue": ingress("from any proto gre")}, "i.cue:2: Rule cannot be expressed"},
		{"azure-nsg", files{"i.cue": ingress("from any proto icmp type 8")}, "i.cue:2: Rule cannot be expressed"},
		{"azure-nsg", files{"i.cue": ingress(strings.Split(strings.Repeat("deleted ", 3996)+"ssh", " ")...)}, "i.cue:3998: Too many rules"},
		{"gcp-firewall", files{"i.cue": ingress("from any proto icmp type 8")}, "i.cue:2: Rule cannot be expressed"},
		{"gcp-firewall", files{"i.cue": "fw: Web: ingress: []"}, "i.cue:1: Invalid group name"},
	} {
		if _, diags := render(t, c.builtin, c.given); len(diags) != 1 || !strings.Contains(diags.Error(), c.want) {
			t.Errorf("%.200q\ngives %v\nwant  %s", c.given, diags, c.want)
		}
	}
}

func TestATemplateMustReadTheProtocolAndPortsThatNarrowARule(t *testing.T) {
	for _, c := range []struct{ rule, reads, skipped string }{
		{"allow 22:30/udp", "r.src_port, r.dest_port", "proto"},
		{"allow 22:30/udp", "r.proto", "src_port"},
		{"allow 22:30/udp", "r.proto, r.src_port", "dest_port"},
		{"allow ssh", "r.proto, r.text", "src_port"},
		{"allow ssh", "r.proto_number, r.dest_port", ""},
		{"allow 1024:65535/tcp", "r.proto, r.src_port", ""},
		{"from any proto tcp", "r.proto", ""},
		{"from any proto gre", "r.proto", ""},
		{"from 10.0.0.0/8", "r.id", ""},
	} {
		_, diags := render(t, "", files{"i.cue": ingress(c.rule), "t.j2": "{% for r in fw.web.ingress %}a = {{ [r.cidr, " + c.reads + "] | hcl }}{% endfor %}"})
		want := fmt.Sprintf("i.cue:2: The template would widen a rule: t.j2 never reads the %q field", c.skipped)
		if c.skipped == "" && len(diags) > 0 || c.skipped != "" && !strings.HasPrefix(diags.Error(), want) {
			t.Errorf("%+v gives %v", c, diags)
		}
	}
}

func TestRunawayInputsAreStopped(t *testing.T) {
	const endless = "{% set r = range(1000) %}{% for a in r %}{% for b in r %}{% for c in r %}{% for d in r %}{% endfor %}{% endfor %}{% endfor %}{% endfor %}"
	for _, c := range []struct {
		template string
		limits   isolate.Limits
		want     string
	}{
		{"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", isolate.Limits{}, "t.j2: Rendering was stopped: It nests too deeply"},
		{`{% set s = "x" * 100000000 %}` + endless, isolate.Limits{Memory: 64 << 20}, "t.j2: Rendering was stopped: It needs more than 64 MiB"},
		{endless, isolate.Limits{Time: 500 * time.Millisecond}, "Rendering was stopped: It took longer than 500ms"},
	} {
		tree, cfg := stackOf(t, "", files{"i.cue": ingress("ssh"), "t.j2": c.template})
		restore := isolate.Lower(c.limits)
		_, diags := Render(t.Context(), tree, cfg)
		restore()
		if !strings.Contains(diags.Error(), c.want) {
			t.Errorf("%s gives %v, want %s", c.template, diags, c.want)
		}
	}
}

// BenchmarkRender covers all from the CUE text to the formatted file. No rule is shadowed, so no search ends early.
func BenchmarkRender(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			rules := make([]string, n)
			for i := range rules {
				rules[i] = fmt.Sprintf("allow from 10.%d.0.0/%d to any port %d proto tcp", i%7, 16+i%9, i+1)
			}
			tree, cfg := stackOf(b, "aws-nacl", files{"i.cue": ingress(rules...)})
			for b.Loop() {
				if _, diags := Render(b.Context(), tree, cfg); diags.HasErrors() {
					b.Fatal(diags)
				}
			}
		})
	}
}

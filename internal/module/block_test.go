package module

import (
	"slices"
	"testing"
)

func TestBlocksReadAlikeInBothSyntaxes(t *testing.T) {
	for name, text := range map[string]string{
		"main.tf": `
resource "aws_vpc" "main" {}
data "aws_ami" "base" {}
provider "aws" { alias = "west" }
module "net" {
  source  = "./net"
  version = 1
}
output "skipped" {}
`,
		"main.tf.json": `{"resource": {"aws_vpc": {"main": {}}}, "data": {"aws_ami": {"base": {}}}, "provider": {"aws": {"alias": "west"}},
			"module": {"net": {"source": "./net", "version": 1}}, "output": {"skipped": {}}}`,
	} {
		file, _ := Parse(name, []byte(text))
		blocks, diags := ReadBlocks(file.Body, "resource", "data", "provider", "module")
		var got []string
		for _, b := range blocks {
			got = append(got, b.Address())
		}
		if diags != nil || !slices.Equal(got, []string{"aws_vpc.main", "data.aws_ami.base", "provider.aws.west", "module.net"}) {
			t.Fatalf("%s: got %v, %v", name, got, diags)
		}
		call := blocks[3]
		if source, at := call.Text("source"); source != "./net" || string(at.SliceBytes(file.Bytes)) != `"./net"` {
			t.Errorf("%s: the source is %q at %v", name, source, at)
		}
		if version, _ := call.Text("version"); version != "" || call.Argument("version") == nil || call.Argument("count") != nil {
			t.Errorf("%s: a number is an argument but no text, and count is neither", name)
		}
	}
}

func TestBlockWithMissingLabelIsLeftOut(t *testing.T) {
	file, _ := Parse("main.tf", []byte(`resource "aws_vpc" {}`))
	if blocks, diags := ReadBlocks(file.Body, "resource"); len(blocks) != 0 || !diags.HasErrors() {
		t.Errorf("got %v, %v", blocks, diags)
	}
}

func TestLocalSources(t *testing.T) {
	for source, want := range map[string]struct {
		dir             string
		local, relative bool
	}{
		"./net":        {"./net", true, true},
		`..\a\b`:       {"../a/b", true, true},
		"..":           {"..", false, true},
		".hidden":      {".hidden", false, false},
		"acme/net/aws": {"acme/net/aws", false, false},
	} {
		dir, local := LocalSource(source)
		_, relative := RelativeSource(source)
		if dir != want.dir || local != want.local || relative != want.relative {
			t.Errorf("%s: got %s, %v, %v", source, dir, local, relative)
		}
	}
}

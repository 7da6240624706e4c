package filedeps

import (
	"bytes"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func TestSyntaxDropsTheLeastRecentlyUsedFile(t *testing.T) {
	file := &hcl.File{Body: &hclsyntax.Body{}, Bytes: bytes.Repeat([]byte("#"), maxKeptText/2)}
	var s Syntax
	s.Keep("a.tf", file)
	s.Keep("b.tf", file)
	s.Keep("b.tf", file) // replacing a file must not count its size twice
	if s.File("a.tf", file.Bytes) != file {
		t.Fatal("a.tf was dropped although there was room")
	}
	s.Keep("c.tf", file)
	for name, want := range map[string]bool{"a.tf": true, "b.tf": false, "c.tf": true} {
		if got := s.Text(name) != nil; got != want {
			t.Errorf("%s is cached: %v", name, got)
		}
	}
	if s.File("a.tf", []byte("# edited")) != nil {
		t.Error("a file was returned for a different text")
	}
}

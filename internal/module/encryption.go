package module

import (
	"bytes"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/terrace/terrace/internal/source"
)

// Encryption is what a root module and TF_ENCRYPTION ask of OpenTofu's encryption.
type Encryption struct {
	Configured bool
	// Fallback means that a state may be read with another method than it is written with, so that any apply may rewrite it.
	Fallback bool
	// External means that a key provider or a method is a program.
	External bool
}

// ParseEncryption reads the value of TF_ENCRYPTION. The engine reports any errors in it.
func ParseEncryption(variable string) (e Encryption) {
	variable = strings.TrimSpace(variable)
	if variable == "" {
		return e
	}
	name := "TF_ENCRYPTION"
	if strings.HasPrefix(variable, "{") {
		name += ".json"
	}
	if file, _ := Parse(name, []byte(variable)); file != nil {
		e.add(file.Body)
	}
	e.Configured = true
	return e
}

// ReadEncryption adds to ParseEncryption the encryption blocks in a folder.
func ReadEncryption(tree *source.Tree, dir, variable string) Encryption {
	e := ParseEncryption(variable)
	for _, entry := range tree.ReadDir(dir) {
		if entry.IsDir || !source.IsConfig(entry.Name) {
			continue
		}
		name := path.Join(dir, entry.Name)
		if text, _ := tree.ReadText(name); !bytes.Contains(text, []byte("encryption")) {
			continue
		}
		file, _ := ParseFile(tree, name)
		if file == nil {
			continue
		}
		for _, settings := range Blocks(file.Body, "terraform") {
			for _, block := range Blocks(settings.Body, "encryption") {
				e.add(block.Body)
			}
		}
	}
	return e
}

func (e *Encryption) add(body hcl.Body) {
	e.Configured = true
	for _, state := range Blocks(body, "state") {
		e.Fallback = e.Fallback || len(Blocks(state.Body, "fallback")) > 0
	}
	for _, kind := range []string{"key_provider", "method"} {
		for _, block := range Blocks(body, kind) {
			e.External = e.External || block.Labels[0] == "external"
		}
	}
}

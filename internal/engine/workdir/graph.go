package workdir

import (
	"path"
	"strings"

	"github.com/terrace/terrace/internal/engine/blockgraph"
)

// Graph returns the blocks of the module and of all that it calls, as the engine reads them.
func (s *Survey) Graph() *blockgraph.Graph {
	var modules []blockgraph.Module
	for key, dir := range s.folders {
		m := blockgraph.Module{Stands: standsFor(key)}
		if key != "" {
			m.Address = addressOf(key)
		}
		for _, f := range s.parsed[dir] {
			m.Files = append(m.Files, blockgraph.File{Name: path.Join(dir, f.name), Text: f.text, Blocks: f.extents()})
		}
		modules = append(modules, m)
	}
	return blockgraph.New(modules)
}

// standsFor returns what the module with a key stands for in a preview, or "" if it is the user's own.
func standsFor(key string) string {
	call := key[strings.LastIndex(key, ".")+1:]
	if name, generated := strings.CutPrefix(call, previewCall); generated {
		return "var." + name
	}
	if name, generated := strings.CutPrefix(call, stateCall); generated {
		return "data." + remoteState + "." + name
	}
	if name, generated := strings.CutPrefix(call, outputsCall); generated {
		return "data." + tfeOutputs + "." + name
	}
	return ""
}

func (c *config) extents() (blocks []blockgraph.Block) {
	found := c.blocksIn(c.body, blockgraph.BlockTypes()...)
	for _, check := range c.blocksIn(c.body, "check") {
		found = append(found, c.blocksIn(check.Body, "data")...)
	}
	for _, b := range found {
		blocks = append(blocks, blockgraph.Block{Block: b.Block, Start: b.start, End: b.end})
	}
	return blocks
}

package workdir

import (
	"encoding/json"
	"path"

	"github.com/terrace/terrace/internal/source"
)

// SavedSources returns the source of each module in what SaveModules returned.
func SavedSources(saved *source.Tree) ([]string, error) {
	raw, err := saved.ReadFile(path.Base(modulesList))
	if err != nil {
		return nil, err
	}
	var list struct{ Modules []listed }
	err = json.Unmarshal(raw, &list)
	var sources []string
	for _, m := range list.Modules {
		sources = append(sources, m.Source)
	}
	return sources, err
}

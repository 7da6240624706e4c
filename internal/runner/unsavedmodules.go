package runner

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source/written"
)

// moduleConfig is a module in the configuration of a plan's JSON.
type moduleConfig struct {
	Resources []struct{ Mode, Type string }
	Calls     map[string]struct{ Module moduleConfig } `json:"module_calls"`
}

// builder returns the address of a remote module, at or below address, that has a data source which may write files. It
// returns "" if there is none.
func (m moduleConfig) builder(address string, downloads map[string]bool, inDownload bool) string {
	inDownload = inDownload || downloads[address]
	for _, r := range m.Resources {
		if inDownload && r.Mode == "data" && (r.Type == "archive_file" || r.Type == "external") {
			return address
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
		child := strings.TrimPrefix(address+".module."+name, ".")
		if found := m.Calls[name].Module.builder(child, downloads, inDownload); found != "" {
			return found
		}
	}
	return ""
}

// checkSaved refuses a plan that was stored without its remote modules, if planning may have written files into them.
func (m *moduleInstaller) checkSaved(plan *run.Plan) error {
	if !plan.Modules.IsZero() || len(m.downloaded) == 0 {
		return nil
	}
	text, err := m.session.runner.host.Blob(plan.JSON)
	if err != nil {
		return err
	}
	var doc struct {
		Configuration struct {
			Root moduleConfig `json:"root_module"`
		}
	}
	if err := json.Unmarshal(text, &doc); err != nil {
		return err
	}
	downloads := map[string]bool{}
	for call := range m.downloaded {
		address, _, _ := strings.Cut(call, " ")
		downloads[address] = true
	}
	builder := doc.Configuration.Root.builder("", downloads, false)
	if builder == "" && slices.ContainsFunc(m.remoteReads().all.Writes, func(p filedeps.Place) bool { return written.InDataDir(p.Dir) }) {
		builder = "a remote module"
	}
	if builder == "" {
		return nil
	}
	return run.StalePlan("an earlier version of Terrace made it, and did not save the files that " + builder + " may have built while planning")
}

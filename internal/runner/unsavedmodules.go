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

// configured is a module in the configuration of a plan's JSON.
type configured struct {
	Resources []struct{ Mode, Type string }
	Calls     map[string]struct{ Module configured } `json:"module_calls"`
}

// builder returns a downloaded module, at or below an address, with a data source that may write files; "" if there is none.
func (m configured) builder(address string, downloads map[string]bool, inDownload bool) string {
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

// checkModulesSaved refuses a stored plan that lacks its remote modules' folders, if planning may have written into them.
func (s *Session) checkModulesSaved(plan *run.Plan) error {
	if !plan.Modules.IsZero() || len(s.downloaded) == 0 {
		return nil
	}
	text, err := s.runner.host.Blob(plan.JSON)
	if err != nil {
		return err
	}
	var doc struct {
		Configuration struct {
			Root configured `json:"root_module"`
		}
	}
	if err := json.Unmarshal(text, &doc); err != nil {
		return err
	}
	downloads := map[string]bool{}
	for call := range s.downloaded {
		address, _, _ := strings.Cut(call, " ")
		downloads[address] = true
	}
	builder := doc.Configuration.Root.builder("", downloads, false)
	if builder == "" && slices.ContainsFunc(s.remoteReads().all.Writes, func(p filedeps.Place) bool { return written.InDataDir(p.Dir) }) {
		builder = "a remote module"
	}
	if builder == "" {
		return nil
	}
	return run.StalePlan("an earlier version of Terrace made it, and did not save the files that " + builder + " may have built while planning")
}

package source

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"slices"
)

// MarkdownMark ends each Markdown report that Terrace writes to a file. JUnit and SARIF have a field for the tool's name.
const MarkdownMark = "\n<!-- terrace:report -->\n"

// sarifHead is how many bytes at the start of a SARIF file are searched for Terrace's name.
const sarifHead = 512

// isReport reports whether a file is one that --junit, --sarif or --markdown wrote.
func isReport(content []byte) bool {
	if bytes.HasSuffix(content, []byte(MarkdownMark)) || bytes.HasPrefix(content, []byte(xml.Header+`<testsuites name="terrace" `)) {
		return true
	}
	if !bytes.Contains(content[:min(len(content), sarifHead)], []byte(`"Terrace"`)) {
		return false
	}
	var sarif struct {
		Runs []struct {
			Tool struct{ Driver struct{ Name string } }
		}
	}
	return json.Unmarshal(content, &sarif) == nil && len(sarif.Runs) == 1 && sarif.Runs[0].Tool.Driver.Name == "Terrace"
}

// withoutReports leaves out the reports that earlier commands wrote, unless git tracks them or the configuration refers
// to them. A report is the output of a plan, so it must not become an input to the next one.
func withoutReports(picks []pick, isTracked func(p string) bool) []pick {
	return slices.DeleteFunc(picks, func(p pick) bool { return p.report && p.why < named && !isTracked(p.from) })
}

package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source/written"
)

// WrittenFile is the JSON form of a file or link that a unit's applies have written.
type WrittenFile struct {
	Path       string    `json:"path"` // from the stack's folder
	Mode       string    `json:"mode,omitempty"`
	Size       int64     `json:"size"`
	SHA256     string    `json:"sha256,omitempty"`
	ModifiedAt time.Time `json:"modified_at,omitzero"`
	Link       string    `json:"link,omitempty"`
}

// WrittenFileOf converts a file.
func WrittenFileOf(f written.File) WrittenFile {
	doc := WrittenFile{Path: f.Path, Size: f.Size, SHA256: string(f.Hash), Link: f.Link}
	if f.Link == "" {
		doc.Mode = fmt.Sprintf("%04o", uint32(f.Mode()))
	}
	if f.Modified != 0 {
		doc.ModifiedAt = time.Unix(0, f.Modified).UTC()
	}
	return doc
}

// FileList is the document that lists a unit's written files.
type FileList struct {
	Header
	addr.Unit
	Files []WrittenFile `json:"files"`
}

// FileListOf converts a unit's files.
func FileListOf(h Header, u addr.Unit, files []written.File) FileList {
	doc := FileList{Header: h, Unit: u, Files: []WrittenFile{}}
	for _, f := range files {
		doc.Files = append(doc.Files, WrittenFileOf(f))
	}
	return doc
}

// mostFiles is how many names a line has.
const mostFiles = 8

// FileLines says which files a deployment's applies wrote and deleted. The escape function makes a name or a command safe to
// show.
func FileLines(d *run.Deployment, escape func(string) string) (lines []string) {
	for _, u := range d.AllUnits() {
		in := ""
		if u.Addr != addr.Main {
			in = " in " + escape(string(u.Addr))
		}
		add := func(lead string, match func(run.File) bool) {
			var names []string
			for _, f := range u.Files {
				if match(f) {
					names = append(names, escape(f.Path))
				}
			}
			if more := len(names) - mostFiles; more > 0 {
				names = append(names[:mostFiles], fmt.Sprintf("and %d more", more))
			}
			if len(names) > 0 {
				lines = append(lines, lead+in+": "+strings.Join(names, ", "))
			}
		}
		kept := func(f run.File) bool { return !f.Deleted && !f.Delivered }
		add("wrote", func(f run.File) bool { return !f.Deleted && f.Delivered })
		add("deleted", func(f run.File) bool { return f.Deleted && f.Reason == "" })
		add("wrote to the store only", kept)
		if slices.ContainsFunc(u.Files, kept) {
			lines = append(lines, "get a file with: "+escape(GetFileCommand(addr.Unit{Deployment: d.Name, Component: u.Addr})))
		}
	}
	return lines
}

// GetFileCommand returns the command that fetches one of a unit's files.
func GetFileCommand(u addr.Unit) string {
	command := "terrace files get PATH -d " + u.Deployment
	if u.Component != addr.Main {
		command += " -c " + diag.ShellWord(string(u.Component))
	}
	return command
}

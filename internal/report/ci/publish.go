package ci

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report/junit"
	"github.com/terrace/terrace/internal/report/sarif"
	"github.com/terrace/terrace/internal/report/term"
)

// Publish writes a result's reports, its annotations and last its variables. Commands go to log, which must not
// be defused. If a report cannot be written, the command has failed, and the variables say so.
func (j *Job) Publish(log io.Writer, r Result) error {
	var err error
	if summary := r.summary(); summary != "" {
		err = j.report(log, r, summary)
	}
	for _, a := range r.annotations() {
		j.annotate(log, a)
	}
	if r.Decides {
		r.Failed = r.Failed || err != nil
		err = errors.Join(err, j.setVariables(log, r.Variables()))
	}
	if j.System == GitHub { // a step that starts Terrace with exec has no shell left to write this
		if err != nil {
			r.Code = 1
		}
		err = errors.Join(err, appendTo(j.getenv("GITHUB_OUTPUT"), fmt.Sprintf("exit-code=%d\n", r.Code)))
	}
	if err != nil {
		return diag.Errorf("Cannot report to the CI", "%v. Check that the job can write there.", err)
	}
	return nil
}

func (j *Job) report(log io.Writer, r Result, summary string) error {
	var checks bytes.Buffer
	if j.System == GitHub {
		err := sarif.Write(&checks, r.Version, ".", Findings(r.suites()), Diagnostics(r.suites()))
		return errors.Join(err, j.write("terrace.sarif", checks.String()), j.stepSummary(summary))
	}
	if err := errors.Join(junit.Write(&checks, r.suites()), j.write("junit.xml", checks.String())); err != nil {
		return err
	}
	if j.System == GitLab {
		if len(r.deployments()) == 0 {
			return nil
		}
		c := r.counts() // GitLab knows no other actions, and counts a replace as two
		return j.write("terraform.json", fmt.Sprintf(`{"create":%d,"update":%d,"delete":%d}`+"\n", c.Create+c.Replace, c.Update, c.Destroys()))
	}
	// The agent reads the file later, and makes its name the title, so each command has a folder of its own.
	folder, err := os.MkdirTemp(j.Reports, "summary")
	if err != nil {
		return err
	}
	file := filepath.Join(folder, "Terrace.md")
	if err := os.WriteFile(file, []byte(summary), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(log, "##vso[task.uploadsummary]%s\n", azureText.Replace(file))
	return nil
}

// write writes a report into a folder that git ignores, so that it changes no later snapshot.
func (j *Job) write(name, content string) error {
	if err := os.MkdirAll(j.Reports, 0o777); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(j.Reports, ".gitignore"), []byte("*\n"), 0o666),
		os.WriteFile(filepath.Join(j.Reports, name), []byte(content), 0o666),
	)
}

// stepSummary stays below GitHub's limit, above which it would show nothing at all.
func (j *Job) stepSummary(summary string) error {
	const limit, cut = 1<<20 - 1, "\nThe rest is in the log.\n"
	file, room := j.getenv("GITHUB_STEP_SUMMARY"), limit-len(cut)
	if info, err := os.Stat(file); err == nil {
		room -= int(info.Size())
	}
	if room < 0 {
		return nil
	}
	if len(summary) > room {
		summary = summary[:strings.LastIndexByte(summary[:room], '\n')+1] + cut
	}
	return appendTo(file, summary)
}

func appendTo(file, text string) error {
	if file == "" {
		return nil
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

var (
	azureText      = strings.NewReplacer("%", "%AZP25", "\r", "%0D", "\n", "%0A")
	azureProperty  = strings.NewReplacer("%", "%AZP25", "\r", "%0D", "\n", "%0A", ";", "%3B", "]", "%5D")
	githubText     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	githubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

func (j *Job) annotate(log io.Writer, a annotation) {
	const longest = 4000
	kind, line, text := "warning", "", a.text
	if a.level == change.Deny {
		kind = "error"
	}
	if a.Line > 0 {
		line = strconv.Itoa(a.Line)
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	text = Defuse(term.Clean(text))
	switch j.System {
	case Azure:
		list := properties(azureProperty, "type", kind, "sourcepath", a.File, "linenumber", line, "code", a.code)
		fmt.Fprintf(log, "##vso[task.logissue %s]%s\n", strings.Join(list, ";"), azureText.Replace(text))
	case GitHub:
		if a.level == change.Note {
			kind = "notice"
		}
		list := properties(githubProperty, "file", a.File, "line", line, "title", a.code)
		fmt.Fprintf(log, "::%s::%s\n", strings.TrimSpace(kind+" "+strings.Join(list, ",")), githubText.Replace(text))
	}
}

// properties takes names and values in turn, and leaves out those with no value.
func properties(escape *strings.Replacer, pairs ...string) (list []string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			list = append(list, pairs[i]+"="+escape.Replace(Defuse(term.Clean(pairs[i+1]))))
		}
	}
	return list
}

func (j *Job) setVariables(log io.Writer, variables []Variable) error {
	format := "%s=%t\n"
	if j.System == Azure {
		format = "##vso[task.setvariable variable=%s;isOutput=true;isReadOnly=true]%t\n"
	}
	var lines strings.Builder
	for _, v := range variables {
		fmt.Fprintf(&lines, format, v.Name, v.Value)
	}
	switch j.System {
	case GitHub:
		return appendTo(j.getenv("GITHUB_OUTPUT"), lines.String())
	case GitLab:
		return j.write("outputs.env", lines.String())
	}
	_, err := io.WriteString(log, lines.String())
	return err
}

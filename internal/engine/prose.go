package engine

import (
	"bytes"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// unansweredSummaries are the engines' errors for a call that a provider never answered. Which one a crash causes
// depends on timing. In the JSON they have the same fields as an error that the provider itself returned.
var unansweredSummaries = []string{"Plugin did not respond", "Request cancelled", "Plugin error"}

// grpcClient is the engines' Go type that calls a provider. The detail of each such error names one of its methods.
const grpcClient = "(*GRPCProvider)."

// isUnansweredCall reports whether an error says that a provider did not answer a call.
//
// A match is always believed. The lack of one proves nothing unless the engine is known to use this wording: see
// wordingIsTested and programHasWording. With any other engine, ReadApply assumes a crash.
func (d Diagnostic) isUnansweredCall() bool {
	return d.Severity == diag.Error && (slices.Contains(unansweredSummaries, d.Summary) || strings.Contains(d.Detail, grpcClient))
}

// firstUntested is the first version of each engine that is newer than the tests of unansweredSummaries.
// Raise it once they pass with that version.
var firstUntested = map[stack.EngineName]string{stack.Tofu: "1.12", stack.Terraform: "1.16"}

// wordingIsTested reports whether a version of an engine is known to use unansweredSummaries.
func wordingIsTested(name stack.EngineName, engineVersion string) bool {
	have, err := version.NewVersion(engineVersion)
	limit, known := firstUntested[name]
	return err == nil && known && have.Core().LessThan(version.Must(version.NewVersion(limit)))
}

// programHasWording reports whether an engine's executable contains all the text that isUnansweredCall looks for.
// That tells a newer release which kept the wording from one which changed it. It is false for a wrapper script.
func programHasWording(path string) bool {
	program, err := os.ReadFile(path)
	lacks := func(text string) bool { return !bytes.Contains(program, []byte(text)) }
	return err == nil && !lacks(grpcClient) && !slices.ContainsFunc(unansweredSummaries, lacks)
}

// NeedsKnownValue reports whether an error says that a count, a for_each or an import depends on an unknown value.
// With other wording, the plan fails and shows the error, in place of deferring the block.
func (d Diagnostic) NeedsKnownValue() bool {
	detail := unwrapped(d.Detail)
	return strings.Contains(detail, "cannot be determined until apply") ||
		strings.Contains(detail, "an index that will only be known after apply")
}

// IsTargetingWarning reports whether a warning says that a plan or an apply has left out part of the configuration.
// With other wording, it is also shown where Terrace, and not the user, has left that part out.
func (d Diagnostic) IsTargetingWarning() bool {
	return d.Severity != diag.Error && (d.Summary == "Resource targeting is in effect" || d.Summary == "Applied changes may be incomplete")
}

// IsFailedCondition reports whether an error is a precondition or postcondition that does not hold.
// With other wording, a preview fails and shows the error, in place of waiting for its upstream.
func (d Diagnostic) IsFailedCondition() bool { return strings.Contains(d.Summary, "condition failed") }

// IsMissingFile reports whether an error says that a function such as file() did not find its file.
// With other wording, a preview fails and shows the error, in place of waiting for its upstream.
func (d Diagnostic) IsMissingFile() bool {
	return strings.Contains(unwrapped(d.Detail), "no file exists at")
}

// IsSensitiveOutput reports whether an error says that an output has a sensitive value and is not marked sensitive.
// With other wording, Terrace does not mark the output, so the plan fails and the value is never shown.
func (d Diagnostic) IsSensitiveOutput() bool { return d.Summary == "Output refers to sensitive values" }

// IsUnreadRemoteState reports whether an error is the one that OpenTofu adds, with no position, after a terraform_remote_state has failed.
// With other wording, a preview fails and shows the error, in place of waiting for its upstream.
func (d Diagnostic) IsUnreadRemoteState() bool {
	return strings.HasSuffix(d.Summary, ": Unable to read remote state")
}

// IsMissingRemoteState reports whether an error says that a terraform_remote_state found no state.
// With other wording, the error is shown without Terrace's hint.
func (d Diagnostic) IsMissingRemoteState() bool { return d.Summary == "Unable to find remote state" }

// LacksHost reports whether an error says that the remote backend has no hostname, or no token for the one that it has.
// With other wording, the error is shown without Terrace's hint.
func (d Diagnostic) LacksHost() bool {
	return strings.HasPrefix(d.Summary, "Hostname is required for the remote backend") || strings.HasPrefix(d.Summary, "Required token could not be found")
}

// LacksChecksum reports whether init failed on a provider that matches no hash in the lock file.
// With other wording, the error is shown without Terrace's hint.
func LacksChecksum(diags diag.List) bool {
	return slices.ContainsFunc(diags, func(d diag.Diagnostic) bool {
		return strings.Contains(unwrapped(d.Detail), "match any of the checksums")
	})
}

// IsInvalidValue reports whether an error is about the value that a variable was given.
// With other wording, the error points at the variable's block, and not at the place that set the value.
func IsInvalidValue(d diag.Diagnostic) bool { return strings.HasPrefix(d.Summary, "Invalid value for") }

// isUndecidedCheck reports whether a warning says that a check block can be evaluated only after the apply.
// With other wording, the warning is still shown once the apply has evaluated the check.
func (d Diagnostic) isUndecidedCheck() bool {
	return d.Summary == "Check block assertion known after apply"
}

// redundantWarnings are warnings that users need not see. With other wording, they are shown.
var redundantWarnings = []string{
	// This is about the lock file that Terrace makes for its private copy.
	"Incomplete lock file information for providers",
	// Terrace has already warned of these, when it read the variable files.
	"Value for undeclared variable",
	"Values for undeclared variables",
}

func (d Diagnostic) isRedundantWarning() bool {
	return d.Severity != diag.Error && slices.Contains(redundantWarnings, d.Summary)
}

// remedy is a piece of the engine's advice that does not work under Terrace, and the advice that does.
type remedy struct {
	engines  *regexp.Regexp
	terraces string
}

var remedies = sync.OnceValue(func() (all []remedy) {
	// In a pattern, ENGINE is either program's name, and a space is any white space, since the engine wraps its text.
	expand := strings.NewReplacer("ENGINE", "(?:tofu|terraform)", " ", `\s+`)
	for _, pair := range [][2]string{
		{`must use ENGINE init -upgrade to allow selection of new versions`, "to select new versions, run: terrace providers lock --upgrade"},
		// That command needs an init, which has just failed.
		{`\s*To see which modules are currently depending on \S+ and what versions are specified, run the following command: ENGINE providers`, ""},
		{
			`For most commands, you can disable locking with the "-lock=false" flag, but this is not recommended\.`,
			"To wait for the lock, set TF_CLI_ARGS_plan=-lock-timeout=5m. If its holder has died, free it with: terrace state unlock LOCK_ID",
		},
		{`use the -generate-config-out option within ENGINE plan`, "use the engine's -generate-config-out option"},
		{`ENGINE plan -generate-config-out=`, "terrace exec -- plan -generate-config-out="},
		{`(no other changes are pending: )ENGINE plan`, "${1}terrace plan"},
		{
			`use the planning option -exclude=\S+ to first apply without this object`,
			"use --target to first apply only the resources that the value depends on",
		},
		{
			`the state has been written to the file "errored\.tfstate" in the current working directory\. Running "ENGINE apply" again at this point ` +
				`will create a forked state, making it harder to recover\. To retry writing this state, use the following command: ENGINE state push errored\.tfstate`,
			"Terrace keeps that state in its store.\n\nOnce the backend works, find its version with terrace state history, and write it with: terrace state restore VERSION",
		},
	} {
		all = append(all, remedy{regexp.MustCompile(expand.Replace(pair[0])), pair[1]})
	}
	return all
})

// withOwnRemedies replaces the engine's advice in the text of an error or a warning with Terrace's.
// With other wording, the engine's advice is shown as it is.
func withOwnRemedies(text string) string {
	for _, r := range remedies() {
		text = r.engines.ReplaceAllString(text, r.terraces)
	}
	return text
}

// citation matches a file's name in the engine's text: alone, with a range, or with " line N".
var citation = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([^\s"'(]*\.(?:tf|tofu|tfvars|hcl)(?:\.json)?)\b(?::(\d+)(?:,\d+(?:-\d+(?:,\d+)?)?)?| line (\d+))?`)
})

// ReplaceCitations passes each file and line that a diagnostic's text names to replace, which returns the text to
// put there, or "" to leave it. The line is 0 if the text gives none. A citation in another form stays as it is.
func ReplaceCitations(text string, replace func(file string, line int) string) string {
	return citation().ReplaceAllStringFunc(text, func(cited string) string {
		match := citation().FindStringSubmatch(cited)
		line, _ := strconv.Atoi(match[2] + match[3])
		replacement := replace(match[1], line)
		if replacement == "" {
			return cited
		}
		return replacement
	})
}

// WithoutCallPosition removes from the output of Get the parts that point at a module call in a generated file,
// which the user has never seen. With other wording, they stay.
func WithoutCallPosition(text, file, call string) string {
	file, call = regexp.QuoteMeta(file), regexp.QuoteMeta(strconv.Quote(call))
	snippet := `\n +on ` + file + ` line .*\n(?: +\d+: .*\n)*\n?`
	inSentence := ` ` + call + ` \(` + file + `:\d+\)`
	return regexp.MustCompile(snippet+"|"+inSentence).ReplaceAllString(text, "")
}

// DownloadedTo returns the folder, relative to the root module, into which the output of Get says that a module call
// was downloaded. Terraform 1.15 writes no modules.json if the call lacks an argument, so this is then the only sign.
// With other wording it returns "", and the download counts as failed.
func DownloadedTo(output, call string) string {
	for line := range strings.Lines(output) {
		dir, found := strings.CutPrefix(strings.TrimSpace(line), "- "+call+" in ")
		if found {
			return dir
		}
	}
	return ""
}

var errWorkspaceList = errors.New(`the output of the engine's "workspace list" is in a form that Terrace does not know`)

// parseWorkspaces reads the output of "workspace list", which has no JSON form. The list has one name on each line,
// after "* " if that workspace is selected and after two spaces if not. Warnings and notes may surround it.
//
// Any other form is an error. It must not be read as a shorter list, since a missing workspace means an empty state.
func parseWorkspaces(output string) ([]string, error) {
	lines := strings.Split(strings.ReplaceAll(output, "\r\n", "\n"), "\n")
	isEntry := func(line string) bool { return strings.HasPrefix(line, "  ") || strings.HasPrefix(line, "* ") }
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "* ") || line == "  default" })
	if first < 0 {
		return nil, errWorkspaceList
	}
	for first > 0 && isEntry(lines[first-1]) {
		first--
	}
	var names []string
	for _, line := range lines[first:] {
		if strings.TrimSpace(line) == "" {
			break
		}
		if !isEntry(line) {
			return nil, errWorkspaceList
		}
		names = append(names, strings.TrimSpace(line[2:]))
	}
	return names, nil
}

// LockWriter returns the engine that the comment at the top of a lock file names.
// With other wording it returns "", and the providers' registries decide whose file it is.
func LockWriter(lock []byte) stack.EngineName {
	header, _, _ := bytes.Cut(lock, []byte("\n"))
	for _, name := range []stack.EngineName{stack.Tofu, stack.Terraform} {
		if bytes.HasPrefix(header, []byte("#")) && bytes.Contains(header, []byte(`"`+name+` init"`)) {
			return name
		}
	}
	return ""
}

// unwrapped joins the lines of a text, which the engine wraps at any space.
func unwrapped(text string) string { return strings.Join(strings.Fields(text), " ") }

var lockInfo = regexp.MustCompile(`(?s)Lock Info:\s+ID:\s+(\S+).*?Operation:\s+(\S+)\s+Who:\s+(\S+).*?Created:\s+(\S+\s+\S+\s+\S+)`)

// HeldLock is a backend's lock that a command could not get.
type HeldLock struct {
	ID       string
	Applying bool
	Machine  string
	Created  time.Time
}

// HeldLock returns the lock that a command has failed on. With other wording it finds none, and the user must free the lock.
func (r Result) HeldLock() (lock HeldLock, found bool) {
	for _, d := range r.Diagnostics {
		if m := lockInfo.FindStringSubmatch(strings.ReplaceAll(d.Detail, "│", " ")); m != nil {
			created, err := time.Parse("2006-01-02 15:04:05.999999999 -0700", unwrapped(m[4]))
			machine := m[3][strings.LastIndexByte(m[3], '@')+1:]
			return HeldLock{ID: m[1], Applying: m[2] == "OperationTypeApply", Machine: machine, Created: created}, err == nil
		}
	}
	return lock, false
}

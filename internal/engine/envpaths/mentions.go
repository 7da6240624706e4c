package envpaths

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// mention is text that may be a relative path.
type mention struct {
	text  string
	sure  bool   // its form, or its variable's name, says that it is one
	input bool   // it is the value of a module's variable
	file  string // that holds it; "" for the environment
}

// pathEndings end the names of variables that hold paths by custom. Other variables work too.
var pathEndings = []string{"PATH", "PATHS", "FILE", "FILES", "DIR", "DIRS", "DIRECTORY", "HOME", "CONFIG", "CREDENTIALS", "BUNDLE", "CERTS"}

func namesPath(variable string) bool {
	return slices.ContainsFunc(pathEndings, func(ending string) bool { return strings.HasSuffix(strings.ToUpper(variable), ending) })
}

func isDotted(text string) bool {
	text = filepath.ToSlash(text)
	return strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")
}

func isRelative(text string) bool {
	const longest = 1024
	return text != "" && len(text) <= longest && !filepath.IsAbs(text) && !strings.ContainsAny(text[:1], `~$/\`) && !strings.ContainsAny(text, "\n\x00")
}

// replacePaths passes each part of a value that may be a relative path through f: the value itself, the entries
// of a list, and the paths among a command's words.
func replacePaths(name, value string, f func(mention) string) string {
	input, options := strings.HasPrefix(name, "TF_VAR_"), name == "TF_CLI_ARGS_init"
	entries := strings.Split(value, string(filepath.ListSeparator))
	for i, entry := range entries {
		if isRelative(entry) && !options {
			entries[i] = f(mention{text: entry, sure: isDotted(entry) || namesPath(name), input: input})
		}
		if entries[i] != entry || !strings.ContainsFunc(entry, endsWord) {
			continue
		}
		entries[i] = replaceWords(entry, func(word, before string) string {
			named := options && takesPath(before)
			if !isRelative(word) || !isDotted(word) && !named {
				return word
			}
			return f(mention{text: word, sure: true, input: input})
		})
	}
	return strings.Join(entries, string(filepath.ListSeparator))
}

// takesPath reports whether init's options so far end in one whose value may be a path.
func takesPath(before string) bool {
	before = strings.TrimRightFunc(before, endsWord)
	return strings.HasSuffix(before, "-plugin-dir") || strings.HasSuffix(before, "-backend-config")
}

func endsWord(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'=,;()[]{}<>`, r) }

func replaceWords(text string, f func(word, before string) string) string {
	var out strings.Builder
	for at := 0; at < len(text); {
		size := strings.IndexFunc(text[at:], endsWord)
		if size < 0 {
			size = len(text) - at
		}
		if size == 0 {
			size = 1
			out.WriteByte(text[at])
		} else {
			out.WriteString(f(text[at:at+size], text[:at]))
		}
		at += size
	}
	return out.String()
}

// anyPaths finds the words of a file that may be paths.
func anyPaths(text string) []mention {
	words := append(strings.FieldsFunc(text, endsWord), quoted(text)...)
	return mentionsOf(words, func(word string) bool { return strings.ContainsAny(word, `./\`) }, false)
}

// dottedPaths finds the words of a file that surely are paths.
func dottedPaths(text string) []mention {
	// Many environments name a large bundle of certificates, and every unit looks at it.
	if !strings.Contains(text, "./") && !strings.Contains(text, `.\`) {
		return nil
	}
	return mentionsOf(append(strings.FieldsFunc(text, endsWord), quoted(text)...), isDotted, true)
}

// quotedPaths finds the strings of a CLI configuration.
func quotedPaths(text string) []mention {
	return mentionsOf(quoted(text), func(string) bool { return true }, true)
}

func quoted(text string) (found []string) {
	for line := range strings.Lines(text) {
		parts := strings.Split(line, `"`)
		for i := 1; i < len(parts)-1; i += 2 {
			found = append(found, parts[i])
		}
	}
	return found
}

func mentionsOf(words []string, counts func(string) bool, sure bool) (found []mention) {
	slices.Sort(words)
	for _, word := range slices.Compact(words) {
		if isRelative(word) && counts(word) {
			found = append(found, mention{text: word, sure: sure || isDotted(word)})
		}
	}
	return found
}

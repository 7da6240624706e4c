package filedeps

import (
	"regexp"
	"strings"
)

// A "text" in this package is a pattern for strings. It is a string in which certain control characters, called holes,
// stand for unknown parts. The holes are in order from the narrowest to the widest.
const (
	segmentHole  = "\x01" // part of one path element, such as a number or a hash
	relativeHole = "\x02" // any number of path elements other than "..", such as a result of fileset
	freeHole     = "\x03" // a variable with no value yet; after a folder's path, it is assumed to stay inside that folder
	wildHole     = "\x04" // anything, such as a resource's attribute
	climbingHole = "\x05" // anything, computed from a value that is known to be a path

	holes = segmentHole + relativeHole + freeHole + wildHole + climbingHole
)

// Marks are control characters too. rootMark stands for the absolute path of the root of the FS. The others stand for
// no characters, and only record where a text came from.
const (
	rootMark    = "\x06"
	pathMark    = "\x07" // it was made from path.module or path.root
	dataMark    = "\x0e" // it contains "..", and comes from a JSON or YAML file
	writtenMark = "\x0f" // it names a file that the run itself makes

	emptyMarks = pathMark + dataMark + writtenMark
	specials   = holes + rootMark + emptyMarks
)

// maxText is longer than any path.
const maxText = 4096

// literal returns the text that matches a string. Control characters that would be read as holes or marks become
// segmentHole.
func literal(s string) string {
	if !strings.ContainsAny(s, specials) {
		return s
	}
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(specials, c) {
			return rune(segmentHole[0])
		}
		return c
	}, s)
}

func without(text, set string) string {
	if !strings.ContainsAny(text, set) {
		return text
	}
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(set, c) {
			return -1
		}
		return c
	}, text)
}

func isKnown(text string) bool { return !strings.ContainsAny(text, holes+rootMark) }

// words splits a command, or a list in one string.
func words(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'`=;:,&|()<>", c) })
}

// hasDotDot reports whether any word of a text has ".." as a path element.
func hasDotDot(text string) bool {
	if !strings.Contains(text, "..") {
		return false
	}
	for _, word := range words(without(text, emptyMarks)) {
		if strings.Contains("/"+strings.ReplaceAll(word, `\`, "/")+"/", "/../") {
			return true
		}
	}
	return false
}

// isPath reports whether a text looks like a path, whatever argument it is given to.
func isPath(text string) bool {
	if strings.Contains(text, "\n") {
		return false
	}
	if strings.ContainsAny(text, rootMark+pathMark+climbingHole) {
		return true
	}
	text = strings.ReplaceAll(without(text, emptyMarks), `\`, "/")
	return strings.HasPrefix(text, "./") || strings.Contains("/"+text+"/", "/../") && !strings.Contains(text, "://")
}

func isAbsolute(text string) bool {
	onDrive := len(text) > 2 && text[1] == ':' && text[2] == '/'
	return onDrive || strings.HasPrefix(text, "/") || text == "~" || strings.HasPrefix(text, "~/")
}

// holeFor returns the narrowest hole that covers any substring of a text.
func holeFor(text string) string {
	switch {
	case isPath(text) || hasDotDot(text) && !strings.Contains(text, "\n"):
		return climbingHole
	case strings.Contains(text, wildHole) || strings.Contains(text, "..") || strings.HasSuffix("/"+text, "/."):
		return wildHole
	}
	return freeHole
}

// globText turns a pattern of fileset into a text that matches at least as much.
func globText(glob string) string {
	var text strings.Builder
	for i := 0; i < len(glob); i++ {
		rest := glob[i:]
		switch c := glob[i]; {
		case strings.HasPrefix(rest, "**"):
			text.WriteString(relativeHole)
			i++
			if strings.HasPrefix(rest, "**/") { // it may stand for no folder at all
				i++
			}
		case c == '*' || c == '?':
			text.WriteString(segmentHole)
		case c == '[' && strings.Contains(rest, "]"):
			text.WriteString(segmentHole)
			i += strings.Index(rest, "]")
		case c == '\\' && len(rest) > 1:
			text.WriteByte(rest[1])
			i++
		default:
			text.WriteByte(c)
		}
	}
	return text.String()
}

// globTexts is globText for a pattern that may have choices in braces.
func globTexts(glob string) []string {
	var texts []string
	for queue := []string{glob}; len(queue) > 0; queue = queue[1:] {
		if len(queue)+len(texts) > maxTexts {
			return []string{holeFor(strings.NewReplacer("{", "/", "}", "/").Replace(glob))}
		}
		next := queue[0]
		end := strings.Index(next, "}")
		start := strings.LastIndex(next[:max(end, 0)], "{")
		if start < 0 {
			texts = append(texts, globText(next))
			continue
		}
		for choice := range strings.SplitSeq(next[start+1:end], ",") {
			queue = append(queue, next[:start]+choice+next[end+1:])
		}
	}
	return texts
}

// matcher returns a test for the names that a text, free of marks, may stand for.
func matcher(text string) func(string) bool {
	var pattern strings.Builder
	for _, c := range text {
		switch {
		case c == rune(segmentHole[0]):
			pattern.WriteString("[^/]*")
		case strings.ContainsRune(holes, c):
			pattern.WriteString(".*")
		default:
			pattern.WriteString(regexp.QuoteMeta(string(c)))
		}
	}
	compiled, err := regexp.Compile("(?s)^" + pattern.String() + "$")
	if err != nil {
		return func(string) bool { return true }
	}
	return compiled.MatchString
}

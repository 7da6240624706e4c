package envvars

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// What the words of a file's name usually stand for. Each pattern takes a whole word in lower case.
var (
	sharedWord = regexp.MustCompile(`^(common|shared|globals?|defaults|base|baseline|all|general|generic|main|root|terraform|tofu|` +
		`auto|variables?|vars|tfvars|values|inputs?|params|config|settings|constants|backend)$`)
	secretWord = regexp.MustCompile(`^(secrets?|sensitive|private|credentials?|creds|passwords?|tokens?|keys|enc|encrypted|sops|overrides?|local|extras?)$`)
	spareWord  = regexp.MustCompile(`^(examples?|samples?|templates?|tmpl|tpl|dist|copy|old|orig|original|bak|backup|tmp|temp|draft|unused|disabled)$`)

	stageWord = regexp.MustCompile(`^(dev|devel|develop|development|test|testing|tst|qa|uat|sit|int|integration|acc|acceptance|` +
		`stg|stage|staging|pre|preprod|non|nonprod|prd|prod|production|live|demo|sandbox|sbx|perf|preview|canary|dr|ci)$`)
	placeWord = regexp.MustCompile(`^(us|eu|uk|ap|ca|sa|me|af|au|cn|gov|europe|asia|australia|(north|south|east|west|central)[a-z]*|` +
		`[a-z]+(north|south|east|west|central)|blue|green|primary|secondary)$`)
)

// words splits a name at all but letters, and where a capital follows a small letter.
func words(name string) []string {
	spaced := camelHump.ReplaceAllString(name, "$1 $2")
	return strings.FieldsFunc(strings.ToLower(spaced), func(r rune) bool { return !unicode.IsLetter(r) })
}

var camelHump = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)

func hasWord(name string, kind *regexp.Regexp) bool {
	return slices.ContainsFunc(words(name), kind.MatchString)
}

// isEnvironment reports whether a name says nothing but a stage, a place or a number, as prd-eu-west-1 does.
func isEnvironment(name string) bool {
	return !slices.ContainsFunc(words(name), func(word string) bool { return !stageWord.MatchString(word) && !placeWord.MatchString(word) })
}

// extended returns the longest of the names that another begins or ends with, as prd is for prd.secret; or "".
func extended(name string, names []string) string {
	longest := ""
	for _, other := range names {
		for _, joint := range []string{".", "-", "_", " "} {
			if (strings.HasPrefix(name, other+joint) || strings.HasSuffix(name, joint+other)) && len(other) > len(longest) {
				longest = other
			}
		}
	}
	return longest
}

// suspectName says why a name does not look like a deployment's, or returns "".
func suspectName(name string) string {
	switch {
	case hasWord(name, spareWord):
		return "Its name suggests an example or a spare copy."
	case hasWord(name, secretWord):
		return "Its name suggests secrets or overrides for another deployment."
	case hasWord(name, sharedWord):
		return "Its name suggests values that deployments share."
	case strings.Contains(name, "."):
		return "The dot in its name suggests a part of another deployment's values."
	}
	return ""
}

package ensure

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/diag"
)

// settings reads a backend's configuration, with the environment as a fallback.
// A value of the wrong type counts as absent: the engine will report it.
type settings struct {
	value   cty.Value
	secrets *[]string // those read so far
}

func (s settings) get(key string, want cty.Type) (cty.Value, bool) {
	if !s.has(key) {
		return cty.NilVal, false
	}
	value, err := convert.Convert(s.value.GetAttr(key), want)
	return value, err == nil
}

func (s settings) has(key string) bool {
	return s.value.Type().IsObjectType() && s.value.Type().HasAttribute(key) && !s.value.GetAttr(key).IsNull()
}

// text returns a setting, or else the first of the environment variables that is set.
func (s settings) text(key string, variables ...string) string {
	if value, ok := s.get(key, cty.String); ok && value.AsString() != "" {
		return value.AsString()
	}
	for _, name := range variables {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

func (s settings) secret(key string, variables ...string) string {
	return s.hide(s.text(key, variables...))
}

func (s settings) hide(secret string) string {
	if secret != "" {
		*s.secrets = append(*s.secrets, secret)
	}
	return secret
}

func (s settings) flag(key string, variables ...string) bool {
	on, _ := strconv.ParseBool(s.text(key, variables...))
	return on
}

func (s settings) list(key string) []string {
	var list []string
	if value, ok := s.get(key, cty.List(cty.String)); ok {
		for _, element := range value.AsValueSlice() {
			if !element.IsNull() {
				list = append(list, element.AsString())
			}
		}
	}
	return list
}

func (s settings) pairs(key string) map[string]string {
	pairs := map[string]string{}
	if value, ok := s.get(key, cty.Map(cty.String)); ok {
		for name, element := range value.AsValueMap() {
			if !element.IsNull() {
				pairs[name] = element.AsString()
			}
		}
	}
	return pairs
}

func (s settings) object(key string) settings {
	if !s.has(key) {
		return settings{cty.EmptyObjectVal, s.secrets}
	}
	return settings{s.value.GetAttr(key), s.secrets}
}

// file returns the content of the file that a setting names, or nil if it names none.
func (s settings) file(key string, variables ...string) ([]byte, error) {
	name := s.text(key, variables...)
	if name == "" {
		return nil, nil
	}
	content, err := os.ReadFile(expandHome(name))
	if err != nil {
		return nil, diag.Errorf("Cannot read "+key, "%v. Give an absolute path.", err)
	}
	return content, nil
}

func expandHome(name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return filepath.Join(home, name[2:])
	}
	return name
}

// A URL's query may be a signature.
var query = regexp.MustCompile(`(https?://[^\s"?]+)\?[^\s"]*`)

// scrub takes the secrets out of an SDK's message.
func (s settings) scrub(text string) string {
	text = query.ReplaceAllString(text, "$1")
	for _, secret := range *s.secrets {
		text = strings.ReplaceAll(text, secret, "(sensitive)")
	}
	return text
}

func missingSetting(key, why string) error {
	return diag.Errorf("The backend's config has no "+key, "%s Add %s to config.", why, key)
}

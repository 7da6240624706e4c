package service

import (
	"encoding/json"
	"errors"

	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/source"
)

// ErrStale means that a change was made from settings that have since been replaced.
var ErrStale = errors.New("stale")

// Version returns a hash of settings, with which a later change says what it was based on. The settings must hold no secret.
func Version[T any](settings T) string {
	text, _ := json.Marshal(settings) // settings are plain data, so this cannot fail
	return string(source.HashOf(text))[:16]
}

// Unchanged refuses a change that was made from another version of some settings. One that names no version passes.
func Unchanged[T any](seen string, settings T) error {
	if seen == "" || seen == Version(settings) {
		return nil
	}
	return staleError()
}

func staleError() error {
	return auth.Refuse(ErrStale, "These settings have changed since you read them", "Nothing was saved. Look at them as they are now, and make your change again.")
}

// replace sets a field if a value is given.
func replace[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

// replaceList is replace for a list. An empty one counts as given, and nil does not.
func replaceList[T any](field *[]T, given []T) {
	if given != nil {
		*field = given
	}
}

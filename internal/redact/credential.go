package redact

import (
	"regexp"
	"sync"
)

var (
	credentialName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS|APIKEY|_KEY|_PAT|_PASS|_PWD)$|^TF_TOKEN_|^TF_ENCRYPTION$`)
	})
	// passwordInside matches a URL or a connection string that has a password.
	passwordInside = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)://[^/\s:@]*:[^/\s@]+@|[;?& ](password|pwd|AccountKey)=[^;&\s]`)
	})
)

// LooksLikeCredential reports whether a variable that nobody has marked as sensitive probably holds a credential.
func LooksLikeCredential(name, value string) bool {
	return value != "" && (credentialName().MatchString(name) || passwordInside().MatchString(value))
}

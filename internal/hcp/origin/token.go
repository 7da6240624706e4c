package origin

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// FindToken returns the user's token for a host: from TF_TOKEN_host, from TFE_TOKEN, or as the stock CLI's login has saved it.
func FindToken(host string, environ []string) (string, error) {
	isHost := func(text string) bool {
		other, err := ParseHost(text)
		return err == nil && other == host
	}
	env, token := map[string]string{}, ""
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
		encoded, found := strings.CutPrefix(name, "TF_TOKEN_")
		if found && isHost(strings.NewReplacer("__", "-", "_", ".").Replace(encoded)) {
			token = value
		}
	}
	// The variables beside TFE_TOKEN may say that it is for another host, such as the Terrace server.
	if meantFor := cmp.Or(env["TFE_HOSTNAME"], env["TFE_ADDRESS"]); meantFor == "" || isHost(meantFor) {
		token = cmp.Or(token, env["TFE_TOKEN"])
	}
	if token != "" {
		return strings.TrimSpace(token), nil
	}
	for _, file := range credentialFiles(env) {
		var saved struct {
			Credentials map[string]struct{ Token string }
		}
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		if json.Unmarshal(text, &saved) != nil { // its message could quote a token
			return "", diag.Errorf("Cannot read the saved tokens", "The file is not valid JSON. Correct it, or set TFE_TOKEN.").At(diag.Pos{File: file})
		}
		for name, c := range saved.Credentials {
			if isHost(name) && c.Token != "" {
				return c.Token, nil
			}
		}
	}
	return "", diag.Errorf("No token for "+host, "Run terraform login %s, or set TFE_TOKEN.", host)
}

// credentialFiles returns the files in which terraform login and tofu login save tokens.
func credentialFiles(env map[string]string) (files []string) {
	folders := [][2]string{{env["HOME"], ".terraform.d"}, {env["XDG_CONFIG_HOME"], "opentofu"}}
	if runtime.GOOS == "windows" {
		folders = [][2]string{{env["APPDATA"], "terraform.d"}}
	}
	for _, f := range folders {
		if f[0] != "" {
			files = append(files, filepath.Join(f[0], f[1], "credentials.tfrc.json"))
		}
	}
	return files
}

package providerstore

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
)

// Config is what the user's CLI configuration and environment mean for the store.
type Config struct {
	// Bypass is the reason why the store cannot be used, so that the engine installs all providers. It is "" if there
	// is none.
	Bypass string
	// PluginCache means that init writes to a cache of the user's, which two at once can corrupt.
	PluginCache bool
	// origin is a hash of the settings that decide where the engine gets providers. Two mirrors may have different
	// files under one version.
	origin string
}

var (
	installOptions = regexp.MustCompile(`-(upgrade|plugin-dir|lockfile|get)\b`)
	relativeMirror = regexp.MustCompile(`\bpath"?\s*[=:]\s*"[^/]`)
	commentLines   = regexp.MustCompile(`(?m)^\s*(#|//).*`)
)

// ReadConfig reads every CLI configuration file that either engine might use when it runs in dir with env. That folder
// is a copy of the user's folder, from.
func ReadConfig(env map[string]string, dir, from string) Config {
	c := Config{PluginCache: env["TF_PLUGIN_CACHE_DIR"] != ""}
	origin := []string{platform, env["HOME"], env["XDG_DATA_HOME"]}
	for _, name := range ConfigFiles(env, dir) {
		text, err := os.ReadFile(name)
		if err != nil || filepath.Base(name) == "credentials.tfrc.json" {
			continue
		}
		text = commentLines.ReplaceAll(text, nil)
		origin = append(origin, name, string(text))
		if relativeMirror.Match(text) {
			origin = append(origin, from)
		}
		c.PluginCache = c.PluginCache || bytes.Contains(text, []byte("plugin_cache_dir"))
		if bytes.Contains(text, []byte("dev_overrides")) {
			c.Bypass = "the CLI configuration has dev_overrides"
		}
	}
	c.origin = key(origin...)
	_, noMirror := os.Lstat(filepath.Join(dir, "terraform.d"))
	switch {
	case runtime.GOOS == "windows":
		c.Bypass = "Windows does not let every user make links"
	case env["TF_REATTACH_PROVIDERS"] != "":
		c.Bypass = "TF_REATTACH_PROVIDERS is set"
	case installOptions.MatchString(env["TF_CLI_ARGS_init"]):
		c.Bypass = "TF_CLI_ARGS_init changes what init installs"
	case noMirror == nil:
		c.Bypass = "the module brings its own providers in terraform.d"
	}
	return c
}

// ConfigFiles lists the files that either engine might take for its CLI configuration when it runs in dir.
func ConfigFiles(env map[string]string, dir string) []string {
	home := env["HOME"]
	if home == "" {
		home, _ = os.UserHomeDir()
	}
	xdg := filepath.Join(cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(home, ".config")), "opentofu")
	name := cmp.Or(env["TF_CLI_CONFIG_FILE"], env["TERRAFORM_CONFIG"])
	if filepath.IsAbs(name) {
		return []string{name}
	}
	if name != "" {
		return []string{filepath.Join(dir, name)}
	}
	files := []string{filepath.Join(home, ".terraformrc"), filepath.Join(home, ".tofurc"), filepath.Join(xdg, "tofurc")}
	if data := env["APPDATA"]; data != "" {
		files = append(files, filepath.Join(data, "terraform.rc"), filepath.Join(data, "tofu.rc"))
	}
	for _, folder := range []string{filepath.Join(home, ".terraform.d"), xdg} {
		entries, _ := os.ReadDir(folder)
		for _, e := range entries {
			if matched, _ := filepath.Match("*.tfrc*", e.Name()); matched {
				files = append(files, filepath.Join(folder, e.Name()))
			}
		}
	}
	return files
}

package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	certificates = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"}
	proxies      = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} // in either case
	harmless     = []string{
		"PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "TF_CLI_CONFIG_FILE", "CHECKPOINT_DISABLE", "TERRACE_PROVIDER_HOST", "AWS_EC2_METADATA_DISABLED",
	}
	secrets = []string{"TERRACE_KEY*", "TERRACE_TOKEN*", "TERRACE_STORE*", "TERRACE_ADMIN_*", "TERRACE_SMTP_*", "TERRACE_OIDC_*"}
	// reserved are the variables that decide which code runs, or where it comes from.
	reserved = []string{
		"PATH", "HOME", "TMPDIR", "XDG_*", "LD_*", "DYLD_*", "GCONV_PATH", "GLIBC_TUNABLES", "LOCPATH", "NLSPATH", "HOSTALIASES", "RES_OPTIONS",
		"OPENSSL_*", "SSL_CERT_*", "GODEBUG", "BASH_ENV", "BASH_FUNC_*", "SHELLOPTS",
		"GIT_CONFIG*", "GIT_SSH*", "GIT_SSL_*", "GIT_ASKPASS", "GIT_EXEC_PATH", "GIT_PROXY_COMMAND", "GIT_TEMPLATE_DIR", "GIT_ALLOW_PROTOCOL",
		"SSH_ASKPASS*", "SSH_AUTH_SOCK", "PLUGIN_*", "TERRACE_*", "TERRAFORM_CONFIG",
		"TF_CLI_*", "TF_PLUGIN_*", "TF_REATTACH_*", "TF_DISABLE_PLUGIN_TLS", "TF_DATA_DIR", "TF_LOG_PATH", "TF_TEMP_LOG_PATH",
	}
)

func matches(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// Environ returns the part of a server's environment that engines may see. Pass adds names, or patterns such as AWS_*.
func Environ(environ, pass []string) []string {
	allowed, kept := slices.Concat(harmless, certificates, pass), []string{}
	for _, pair := range environ {
		name, _, _ := strings.Cut(pair, "=")
		if (matches(name, allowed) || matches(strings.ToUpper(name), proxies)) && !matches(name, secrets) {
			kept = append(kept, pair)
		}
	}
	return kept
}

// Reserved reports whether only the server's operator may set a variable.
func Reserved(name string) bool {
	return strings.Contains(name, "=") || matches(name, reserved) || matches(strings.ToUpper(name), proxies)
}

// Certificates returns the files and folders of CA certificates that an environment names.
func Certificates(environ []string) (paths []string) {
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); matches(name, certificates) {
			paths = append(paths, slices.DeleteFunc(filepath.SplitList(value), func(path string) bool { return !filepath.IsAbs(path) })...)
		}
	}
	return paths
}

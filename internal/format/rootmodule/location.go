package rootmodule

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// notAddress matches the names of settings that do not identify a state: credentials, and options such as retries.
var notAddress = regexp.MustCompile(`(?i)token|secret|passw|credential|auth|sig|cert|user|role|profile|(access|api|private|client|encryption)[_-]?key|^code$|^x-amz-|^s[eptv]$|retr(y|ies)|timeout|^skip_|insecure|lock|encrypt|gzip`)

// location names the state from the arguments that address it, as each backend lays its states out.
func (b *backend) location() string {
	named := b.workspace != defaultName
	// inWorkspace returns text for a named workspace only.
	inWorkspace := func(text string) string {
		if named {
			return text
		}
		return ""
	}
	switch b.kind {
	case "s3":
		key := path.Join(inWorkspace(path.Join(cmp.Or(b.get("workspace_key_prefix"), "env:"), b.workspace)), b.need("key"))
		endpoint := cmp.Or(b.nested("endpoints", "s3"), b.get("endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"))
		return "s3://" + b.need("bucket") + "/" + key + at(customHost(endpoint, ".amazonaws.com"))
	case "azurerm":
		return "azurerm://" + path.Join(b.need("storage_account_name"), b.need("container_name"), b.need("key")) + inWorkspace("env:"+b.workspace)
	case "gcs":
		endpoint := b.get("storage_custom_endpoint", "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT")
		return "gs://" + path.Join(b.need("bucket"), b.get("prefix"), b.workspace+".tfstate") + at(customHost(endpoint, ".googleapis.com"))
	case "oss":
		return "oss://" + path.Join(b.need("bucket"), cmp.Or(b.get("prefix"), "env:"), inWorkspace(b.workspace), cmp.Or(b.get("key"), stateFile))
	case "cos":
		return "cos://" + path.Join(b.need("bucket"), b.get("prefix"), inWorkspace(b.workspace), cmp.Or(b.get("key"), stateFile))
	case "oci":
		prefix := path.Join(cmp.Or(b.get("workspace_key_prefix"), "tf-state-env"), b.workspace)
		return "oci://" + path.Join(b.need("namespace"), b.need("bucket"), inWorkspace(prefix), cmp.Or(b.get("key"), stateFile)) + at(b.get("region", "OCI_REGION"))
	case "consul":
		where := path.Join(b.get("datacenter"), b.env["CONSUL_PARTITION"], b.env["CONSUL_NAMESPACE"])
		return "consul://" + path.Join(b.server("CONSUL_HTTP_ADDR", hostOf(b.get("address", "CONSUL_HTTP_ADDR"))), b.need("path")) + inWorkspace("-env:"+b.workspace) + at(where)
	case "kubernetes":
		cluster := cmp.Or(hostOf(b.get("host", "KUBE_HOST")), b.get("config_context_cluster", "KUBE_CTX_CLUSTER"), b.get("config_context", "KUBE_CTX"),
			b.get("config_path", "KUBE_CONFIG_PATH"), b.get("config_paths", "KUBE_CONFIG_PATHS"))
		return "kubernetes://" + cmp.Or(b.get("namespace", "KUBE_NAMESPACE"), "default") + "/tfstate-" + b.workspace + "-" + b.need("secret_suffix") + at(cluster)
	case "http":
		return b.httpLocation()
	case "pg":
		return b.pgLocation()
	}
	var settings strings.Builder
	for _, name := range b.names() {
		if !notAddress.MatchString(name) {
			settings.WriteString(name + "=" + withoutUser(b.get(name)) + "\n")
		}
	}
	return b.kind + "://" + placeholder("settings", settings.String()) + "/" + b.workspace
}

// server returns address, or a placeholder if the configuration leaves the address to a secret or to the command's
// environment.
func (b *backend) server(envName, address string) string {
	if address == "" {
		b.unresolved = true
		return "$" + envName
	}
	return address
}

func (b *backend) httpLocation() string {
	const envName = "TF_HTTP_ADDRESS"
	address := b.get("address", envName)
	u, ok := parseURL(address)
	switch {
	case address == "":
		return b.server(envName, "")
	case !ok || u.Host == "":
		return "http://" + placeholder("address", withoutUser(address))
	}
	location := u.Scheme + "://" + hostOf(address) + u.EscapedPath()
	// A query may select the state or hold a credential. So its parameters, other than credentials, are hashed instead of
	// shown.
	query := u.Query()
	for name := range query {
		if notAddress.MatchString(name) {
			query.Del(name)
		}
	}
	if len(query) > 0 {
		location += "?" + placeholder("query", query.Encode())
	}
	if b.get("address") == "" && b.isSecret(envName) {
		return "http://" + placeholder("secret", location)
	}
	return location
}

var pgPair = regexp.MustCompile(`(\w+)\s*=\s*('(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)*)`)

func (b *backend) pgLocation() string {
	conn, parts := b.get("conn_str", "PG_CONN_STR"), map[string]string{}
	u, ok := parseURL(conn)
	switch {
	case ok && (u.Scheme == "postgres" || u.Scheme == "postgresql"):
		parts = map[string]string{"host": u.Hostname(), "port": u.Port(), "dbname": strings.TrimPrefix(u.Path, "/"), "user": u.User.Username()}
		for name := range u.Query() {
			parts[name] = u.Query().Get(name)
		}
	case strings.Contains(conn, "=") && !strings.HasPrefix(conn, "postgres"):
		for _, pair := range pgPair.FindAllStringSubmatch(conn, -1) {
			parts[pair[1]] = strings.Trim(pair[2], "'")
		}
	case conn != "":
		parts["host"] = placeholder("server", withoutUser(conn))
	}
	server := b.server("PGHOST", cmp.Or(parts["host"], b.env["PGHOST"])) + ":" + cmp.Or(parts["port"], b.env["PGPORT"], "5432")
	database := b.server("PGDATABASE", cmp.Or(parts["dbname"], b.env["PGDATABASE"], parts["user"], b.env["PGUSER"]))
	table := cmp.Or(b.get("schema_name", "PG_SCHEMA_NAME"), "terraform_remote_state") + "." + cmp.Or(b.get("table_name", "PG_TABLE_NAME"), "states")
	return "pg://" + server + "/" + database + "/" + table + "/" + b.workspace
}

// parseURL parses an address. It also fails if an unescaped password was mistaken for a port and a path.
func parseURL(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	return u, err == nil && (u.User != nil || u.Port() == "" || !strings.Contains(address, "@"))
}

var userInfo = regexp.MustCompile(`://.*@`)

func withoutUser(address string) string { return userInfo.ReplaceAllString(address, "://") }

// hostOf returns the host and any unusual port of an address, which need not have a scheme.
func hostOf(address string) string {
	if address == "" {
		return ""
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, ok := parseURL(address)
	if !ok || u.Host == "" {
		return placeholder("host", withoutUser(address))
	}
	return strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
}

// customHost returns the host of an endpoint, or "" for the cloud's own endpoints, which all reach the same buckets.
func customHost(endpoint, domain string) string {
	if host := hostOf(endpoint); !strings.HasSuffix(host, domain) {
		return host
	}
	return ""
}

func at(place string) string {
	if place == "" {
		return ""
	}
	return " at " + place
}

// Package sandbox runs programs that a repository controls under Landlock, with no capabilities.
// Such a program sees the system's folders and what its rules name, and no other file or process.
package sandbox

import (
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
)

// Policy is the operator's settings, which apply to every sandbox.
type Policy struct {
	// Read has further files and folders that may be read and run.
	Read []string
	// Hidden must stay out of reach: the store, its key, a TLS key, the cache.
	Hidden []string
}

// system leaves out /proc/PID, and the rest of /etc, where services keep their secrets.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/localtime", "/etc/os-release",
	"/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/mime.types",
	"/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/gai.conf", "/etc/services", "/etc/protocols",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf",
	"/etc/ssh/ssh_config", "/etc/ssh/ssh_config.d", "/etc/ssh/ssh_known_hosts",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu",
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}

// Check refuses a policy under which a hidden path could be read.
func (p Policy) Check() error {
	_, err := p.Rules(nil, nil)
	return err
}

// Rules returns the policy plus the paths that one program needs. It is an error if those would expose a hidden path.
func (p Policy) Rules(read, write []string) (*Rules, error) {
	r := &Rules{Read: resolved(slices.Concat(system, p.Read, read)), Write: resolved(write)}
	for _, hidden := range resolved(p.Hidden) {
		for _, open := range slices.Concat(r.Read, r.Write) {
			if fspath.Within(open, hidden) {
				return nil, diag.Errorf("The sandbox cannot hide "+hidden,
					"It is inside %s, which engines or Checkov must read. Move it elsewhere, or allow a narrower path.", open)
			}
		}
	}
	return r, nil
}

// Shares reports whether a path, once its links are followed, lies in Read.
func (p Policy) Shares(path string) bool { return (&Rules{Read: resolved(p.Read)}).Reads(path) }

// Rules list everything that one program may access. Paths are absolute, with symbolic links resolved. Missing ones are
// skipped.
type Rules struct {
	Read  []string `json:"read"`
	Write []string `json:"write"`
}

// Reads reports whether a path, once its links are followed, may be read.
func (r *Rules) Reads(path string) bool {
	path = resolve(path)
	return slices.ContainsFunc(slices.Concat(r.Read, r.Write), func(open string) bool { return fspath.Within(open, path) })
}

func resolved(paths []string) (list []string) {
	for _, path := range paths {
		if path != "" {
			list = append(list, resolve(path))
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

package identity

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/url"
	"strings"
	"unicode"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// DefaultIssuer issues the tokens of a stack that names no issuer. It can never resolve, so no cloud can trust it.
const DefaultIssuer = "https://terrace.invalid"

// maxSubject is HCP's limit, and Google Cloud's.
const maxSubject = 127

// resolve fills in the defaults and checks the issuer.
func resolve(id stack.Identity) (stack.Identity, error) {
	id.Issuer = cmp.Or(id.Issuer, DefaultIssuer)
	id.Organization = cmp.Or(id.Organization, "default")
	id.Project = cmp.Or(id.Project, "default")
	u, err := url.Parse(id.Issuer)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(id.Issuer, "?# ") ||
		!strings.HasPrefix(id.Issuer, "https://") && (u.Scheme != "http" || !loopback(u.Hostname())) {
		return id, diag.Errorf("Invalid issuer",
			`The issuer must be an https URL with no credentials, query or fragment, such as "https://id.example.com".`).At(id.Pos)
	}
	return id, nil
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// subjectPrefix is what all of a stack's subjects start with.
func subjectPrefix(id stack.Identity, stackName string) string {
	return fmt.Sprintf("organization:%s:project:%s:stack:%s:", id.Organization, id.Project, stackName)
}

func subject(id stack.Identity, stackName, deployment string, phase stack.Phase) (string, error) {
	for _, part := range [][2]string{
		{"organization", id.Organization}, {"project", id.Project}, {"stack", stackName}, {"deployment", deployment},
	} {
		// With a colon, one deployment's subject could read as another's.
		if part[1] == "" || strings.ContainsFunc(part[1], func(r rune) bool { return r == ':' || !unicode.IsPrint(r) }) {
			return "", diag.Errorf("Invalid name for an identity token",
				`The %s name %q goes into the token's subject, so it cannot be empty or hold a ":" or a control character. Rename it.`,
				part[0], part[1]).At(id.Pos)
		}
	}
	if phase != stack.Planning && phase != stack.Applying {
		return "", fmt.Errorf("no identity token for phase %q", phase)
	}
	base := subjectPrefix(id, stackName) + "deployment:" + deployment + ":operation:"
	// Measured for the longer phase, so that a plan is never approved whose apply can get no token.
	if longest := base + string(stack.Applying); len(longest) > maxSubject {
		return "", diag.Errorf("Identity token subject is too long",
			"%q is %d bytes, and the limit is %d. Shorten the organization, project, stack or deployment name by %d.",
			longest, len(longest), maxSubject, len(longest)-maxSubject).At(id.Pos)
	}
	return base + string(phase), nil
}

// digest gives names a short id that is the same on every machine.
func digest(names ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(names, ":")))
	return hex.EncodeToString(sum[:8])
}

// Package azuretest is an Azure on loopback for tests. Blobs are Azurite's; sign-in and the management API
// are stand-ins. Programs reach it through HTTPS_PROXY, under names that end in .localhost.
package azuretest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// What the stand-in knows and accepts.
const (
	Domain       = "azure.localhost"
	Subscription = "00000000-0000-0000-0000-000000000001"
	Tenant       = "00000000-0000-0000-0000-000000000002"
	Client       = "00000000-0000-0000-0000-000000000003"
	Secret       = "the-client-secret"
	Assertion    = "the-oidc-token"
	RequestToken = "the-request-token"
	Key          = "dGhlLWFjY2Vzcy1rZXk="

	blobSuffix = ".blob." + Domain
)

// Azure is one empty subscription.
type Azure struct {
	// Env leads a program here. It has no credentials.
	Env []string

	client *http.Client

	mu        sync.Mutex
	resources map[string]*Resource // by lower-case path below the subscription
	requests  []string
	refuse    func(request string) bool
}

// Start starts an Azure in which the named storage accounts can be created. It stops with the test.
// azurite is the path of azurite-blob.
func Start(t testing.TB, azurite string, accounts ...string) *Azure {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux do Go programs trust SSL_CERT_FILE")
	}
	certFile, keyFile := writeCertificate(t)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	must(t, err)
	a := &Azure{resources: map[string]*Resource{}}
	api := httptest.NewUnstartedServer(a.routes())
	api.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	api.Config.ErrorLog = log.New(io.Discard, "", 0)
	api.StartTLS()
	t.Cleanup(api.Close)
	blobs := startAzurite(t, azurite, certFile, keyFile, accounts)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := r.URL.Hostname()
		switch account, isBlob := strings.CutSuffix(host, blobSuffix); {
		case r.Method != http.MethodConnect || !strings.HasSuffix(host, "."+Domain), isBlob && !a.hasAccount(account):
			http.Error(w, "no such host", http.StatusBadGateway)
		case isBlob:
			tunnel(w, blobs)
		default:
			tunnel(w, api.Listener.Addr().String())
		}
	}))
	t.Cleanup(proxy.Close)
	a.Env = []string{"HTTPS_PROXY=" + proxy.URL, "SSL_CERT_FILE=" + certFile, "ARM_METADATA_HOSTNAME=management." + Domain, "ARM_METADATA_HOST=management." + Domain}

	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	a.client = blobClient(blobs, roots)
	t.Cleanup(a.client.CloseIdleConnections)
	return a
}

func tunnel(w http.ResponseWriter, address string) {
	far, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func writeCertificate(t testing.TB) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		DNSNames: []string{"*." + Domain, "*" + blobSuffix},
	}
	template.Subject.CommonName = Domain
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	dir := t.TempDir()
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return certFile, keyFile
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package azuretest

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

var listening = regexp.MustCompile(`listens on https://(127\.0\.0\.1:\d+)`)

// startAzurite returns the address of a blob service that checks keys, signatures and the claims of tokens.
func startAzurite(t testing.TB, program, certFile, keyFile string, accounts []string) string {
	t.Helper()
	cmd := exec.Command(program, "--blobHost", "127.0.0.1", "--blobPort", "0", "--cert", certFile, "--key", keyFile,
		"--oauth", "basic", "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{
		"PATH=" + filepath.Dir(program) + string(os.PathListSeparator) + os.Getenv("PATH"), // a pinned node is beside it
		"HOME=" + cmd.Dir, "AZURITE_ACCOUNTS=" + strings.Join(accounts, ":"+Key+";") + ":" + Key,
	}
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	hung := time.AfterFunc(3*time.Minute, func() { _ = cmd.Process.Kill() })
	defer hung.Stop()
	var log strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			go func() { _, _ = io.Copy(io.Discard, out) }()
			return m[1]
		}
		log.WriteString(lines.Text() + "\n")
	}
	t.Fatalf("Azurite did not start:\n%s", log.String())
	return ""
}

func blobClient(address string, roots *x509.CertPool) *http.Client {
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, address)
		},
	}}
}

// Container returns a client, with the account's key, for a container that may not exist.
func (a *Azure) Container(account, name string) *container.Client {
	key, _ := container.NewSharedKeyCredential(account, Key) // which is base64
	client, _ := container.NewClientWithSharedKeyCredential("https://"+account+blobSuffix+"/"+name, key,
		&container.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: a.client}})
	return client
}

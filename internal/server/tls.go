package server

import (
	"crypto/tls"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/diag"
)

// tlsConfig returns nil if no certificate is given. It reads the files again each minute, so that a renewal needs no restart.
func tlsConfig(certFile, keyFile string) (*tls.Config, error) {
	if certFile+keyFile == "" {
		return nil, nil
	}
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, diag.Errorf("Cannot use that certificate", "%v. Give both --tls-cert and --tls-key, as PEM files.", err)
	}
	var (
		mu      sync.Mutex
		current = &first
		read    = time.Now()
	)
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			mu.Lock()
			defer mu.Unlock()
			if time.Since(read) > time.Minute {
				if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil { // on an error the files may be half written, so the old certificate stays
					current = &renewed
				}
				read = time.Now()
			}
			return current, nil
		},
	}, nil
}

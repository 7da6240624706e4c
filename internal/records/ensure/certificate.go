package ensure

import (
	"crypto"
	"crypto/x509"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"
)

// parseCertificate reads PKCS #12 or PEM. The SDK alone cannot decrypt the PKCS #12 that OpenSSL 3 writes.
func parseCertificate(data []byte, password string) ([]*x509.Certificate, crypto.PrivateKey, error) {
	key, certificate, chain, err := pkcs12.DecodeChain(data, password)
	if err == nil {
		return append([]*x509.Certificate{certificate}, chain...), key, nil
	}
	if certificates, key, notPEM := azidentity.ParseCertificates(data, nil); notPEM == nil {
		return certificates, key, nil
	}
	return nil, nil, err
}

// Package certs builds TLS configurations from PEM files that may be renewed while they are in use.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Files names a certificate with its key, and the CA that the other side is checked against.
// Each may be empty.
type Files struct {
	Cert, Key, CA string
}

// Material is what the files hold.
type Material struct {
	cert *tls.Certificate
	cas  *x509.CertPool
}

// Load reads the files.
func (f Files) Load() (m Material, err error) {
	if f.Cert != "" || f.Key != "" {
		cert, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return m, fmt.Errorf("load the certificate %s with the key %s: %w", f.Cert, f.Key, err)
		}
		m.cert = &cert
	}
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return m, fmt.Errorf("load the CA: %w", err)
		}
		m.cas = x509.NewCertPool()
		if !m.cas.AppendCertsFromPEM(pem) {
			return m, fmt.Errorf("load the CA: %s holds no PEM certificate", f.CA)
		}
	}
	return m, nil
}

// Server serves the current certificate and, if there is a CA, demands one from each client.
func Server(current func() Material) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			m := current()
			config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*m.cert}, NextProtos: []string{"h2", "http/1.1"}}
			if m.cas != nil {
				config.ClientCAs, config.ClientAuth = m.cas, tls.RequireAndVerifyClientCert
			}
			return config, nil
		},
	}
}

// Client trusts the CA as it is now, or else the system's, and presents the current certificate.
func Client(current func() Material) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		RootCAs:    current().cas,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if cert := current().cert; cert != nil {
				return cert, nil
			}
			return &tls.Certificate{}, nil
		},
	}
}

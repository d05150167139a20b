package conn

import (
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"testing"
)

func TestACertificateMayNameTheNode(t *testing.T) {
	node := httptest.NewTLSServer(nil) // its certificate names 127.0.0.1
	defer node.Close()
	for _, trusted := range []bool{true, false} {
		roots := x509.NewCertPool()
		if trusted {
			roots.AddCert(node.Certificate())
		}
		dial := tlsDialer(&tls.Config{ServerName: "seed.invalid"}, func() *tls.Config { return &tls.Config{RootCAs: roots} })
		conn, err := dial(t.Context(), "tcp", node.Listener.Addr().String())
		if err == nil {
			_ = conn.Close()
		}
		if (err == nil) != trusted {
			t.Errorf("trusted %t: got error %v", trusted, err)
		}
	}
}

package conn

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
)

// tlsDialer accepts a certificate for the URL's host or for the node that was dialled. Some clusters
// share one certificate and announce bare addresses; others have one for each node.
func tlsDialer(fromURL *tls.Config, current func() *tls.Config) func(context.Context, string, string) (net.Conn, error) {
	if current == nil {
		current = fromURL.Clone
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		config := current().Clone()
		config.ServerName = cmp.Or(config.ServerName, fromURL.ServerName)
		conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, network, addr)
		if host, _, _ := net.SplitHostPort(addr); errors.As(err, new(x509.HostnameError)) && host != config.ServerName {
			config = config.Clone()
			config.ServerName = host
			return (&tls.Dialer{Config: config}).DialContext(ctx, network, addr)
		}
		return conn, err
	}
}

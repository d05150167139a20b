package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// The transport alone follows no redirects, which would carry --header to another host.
var roundTripper = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
	TLSHandshakeTimeout: 10 * time.Second,
	ForceAttemptHTTP2:   true,
	MaxIdleConnsPerHost: 64,
	IdleConnTimeout:     4 * time.Second, // below Node's and Uvicorn's, so that no call meets a closing connection
}

// Do makes one HTTP request to the server, and never repeats one of which anything was sent.
func (s *Server) Do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, method, s.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, notSent(errors.New("the MCP server's address is wrong"))
	}
	maps.Copy(req.Header, header)
	maps.Copy(req.Header, s.Header)
	if host := s.Header.Get("Host"); host != "" {
		req.Host = host
	}
	if user := s.URL.User; user != nil && req.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	if req.Header.Get("Idempotency-Key")+req.Header.Get("X-Idempotency-Key") != "" {
		req.GetBody = nil // or net/http would send it again after an unclear failure
	}

	resp, err := roundTripper.RoundTrip(req)
	switch {
	case err == nil && resp.StatusCode/100 == 3:
		_ = resp.Body.Close()
		s.Log.Error("the MCP server redirects; give that URL as --upstream", "location", resp.Header.Get("Location"))
		return nil, fmt.Errorf("the MCP server answered with a redirect (%d)", resp.StatusCode)
	case err == nil:
		return resp, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	default:
		s.Log.Warn("a request to the MCP server failed", "error", err)
		err = errors.New("the MCP server cannot be reached")
	}
	if !connected.Load() {
		err = notSent(err)
	}
	return nil, err
}

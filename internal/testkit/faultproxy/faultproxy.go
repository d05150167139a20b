// Package faultproxy is a TCP proxy for tests that loses or holds a server's replies on demand.
package faultproxy

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy forwards connections to one server, faithfully until it is told otherwise.
type Proxy struct {
	// Addr is the loopback address to use in place of the server's.
	Addr string

	drop   atomic.Bool
	hold   atomic.Pointer[Hold]
	delay  atomic.Int64
	target atomic.Pointer[string]
}

// Start starts a proxy to the target address. It ends with the test.
func Start(tb testing.TB, target string) *Proxy {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	p := &Proxy{Addr: listener.Addr().String()}
	p.Retarget(target)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(ctx, client, *p.target.Load()) })
		}
	})
	tb.Cleanup(func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	})
	return p
}

// DropNextReply discards the next bytes from the server, held or not, and closes that connection.
func (p *Proxy) DropNextReply() { p.drop.Store(true) }

// DelayReplies makes all later replies that much slower.
func (p *Proxy) DelayReplies(d time.Duration) { p.delay.Store(int64(d)) }

// Retarget sends new connections elsewhere and leaves the open ones, as a change in DNS does.
func (p *Proxy) Retarget(target string) { p.target.Store(&target) }

// Hold keeps replies from their clients.
type Hold struct {
	caught, released chan struct{}
	catch, release   sync.Once
}

// HoldReplies holds all replies until the hold is released. Requests still reach the server.
func (p *Proxy) HoldReplies() *Hold {
	h := &Hold{caught: make(chan struct{}), released: make(chan struct{})}
	p.hold.Store(h)
	return h
}

// Caught is closed once a reply is held, which proves that the server has acted on a request.
func (h *Hold) Caught() <-chan struct{} { return h.caught }

// Release lets the held replies through, and all later ones.
func (h *Hold) Release() { h.release.Do(func() { close(h.released) }) }

func (p *Proxy) serve(ctx context.Context, client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	var directions sync.WaitGroup
	directions.Go(func() {
		defer hangUp()
		_, _ = io.Copy(server, client)
	})
	directions.Go(func() {
		defer hangUp()
		p.forwardReplies(ctx, client, server)
	})
	<-ctx.Done()
	_, _ = client.Close(), server.Close()
	directions.Wait()
}

func (p *Proxy) forwardReplies(ctx context.Context, client io.Writer, server io.Reader) {
	buf := make([]byte, 32<<10)
	for {
		n, err := server.Read(buf)
		if err != nil {
			return
		}
		time.Sleep(time.Duration(p.delay.Load()))
		if h := p.hold.Load(); h != nil {
			h.catch.Do(func() { close(h.caught) })
			select {
			case <-h.released:
			case <-ctx.Done():
				return
			}
		}
		if p.drop.CompareAndSwap(true, false) {
			return
		}
		if _, err := client.Write(buf[:n]); err != nil {
			return
		}
	}
}

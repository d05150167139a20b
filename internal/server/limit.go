package server

import (
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// limitedListener closes the connections beyond its limit. Left in the backlog, their clients would
// hang rather than try another replica.
type limitedListener struct {
	net.Listener
	slots chan struct{}
	log   *slog.Logger
	warn  rate.Sometimes
}

func limitConnections(listener net.Listener, limit int, log *slog.Logger) net.Listener {
	return &limitedListener{listener, make(chan struct{}, limit), log, rate.Sometimes{Interval: 10 * time.Second}}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		select {
		case l.slots <- struct{}{}:
			return &limitedConn{conn, sync.OnceFunc(func() { <-l.slots })}, nil
		default:
			_ = conn.Close()
			l.warn.Do(func() { l.log.Warn("connections beyond --max-connections are refused", "max", cap(l.slots)) })
		}
	}
}

type limitedConn struct {
	net.Conn
	release func()
}

func (c *limitedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

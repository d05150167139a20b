package proxy

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"

	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

// linger is how long the responses that are still due may take once the client's input has ended.
const linger = 5 * time.Second

// console is a client on stdio.
type console struct {
	proxy *Proxy
	conn  *upstream.Conn
	stop  context.CancelFunc
	due   sync.WaitGroup

	mu  sync.Mutex
	out io.Writer
}

// ServeStdio serves one client until its input ends, ctx ends or the server does. Only the last is an error.
func (p *Proxy) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	c := &console{proxy: p, out: out}
	ctx, c.stop = context.WithCancel(ctx)
	defer c.stop()
	if c.conn, err = p.Upstream.Dial(c.write); err != nil {
		return err
	}
	var busy sync.Mutex // so that a call under way when the server ends gets its refund and its error
	go func() {
		for line := range c.read(in) {
			busy.Lock()
			c.handle(ctx, line)
			busy.Unlock()
		}
		p.holds.endSession(mcp.Caller{Grant: p.Grant})
		c.due.Wait()
		c.stop()
	}()
	select {
	case <-ctx.Done():
	case <-c.conn.Ended():
		err = c.conn.Err()
	}
	c.conn.Close()
	c.stop() // which ends the waits for approval
	settled := make(chan struct{})
	go func() {
		busy.Lock()
		c.due.Wait()
		close(settled)
	}()
	select {
	case <-settled:
	case <-time.After(time.Second): // the client is not reading
	}
	return err
}

// read stays some lines ahead, so that the input's end is seen even if the server has stopped reading.
func (c *console) read(in io.Reader) <-chan []byte {
	lines := make(chan []byte, 16)
	go func() {
		defer close(lines)
		for line := range mcp.Lines(in) {
			if line = bytes.TrimSpace(line); len(line) > 0 {
				lines <- line
			}
		}
		time.AfterFunc(linger, c.stop)
	}()
	return lines
}

func (c *console) handle(ctx context.Context, line []byte) {
	m, err := mcp.Parse(line)
	if err != nil {
		c.write(c.proxy.Gate.RefuseUnreadable(ctx, mcp.Caller{Grant: c.proxy.Grant, Server: c.proxy.Server}, err).Error(m))
		return
	}
	pass := c.proxy.newPassage(m, c.proxy.Grant, "")
	denial := pass.decide(ctx)
	if h := pass.hold(ctx, denial); h != nil {
		c.due.Go(func() {
			if denial := h.wait(denial, c.write); !h.cancelled() {
				c.conclude(ctx, pass, denial)
			} else if denial == nil {
				pass.fail(ctx, upstream.ErrNotSent)
			}
		})
	} else {
		c.conclude(ctx, pass, denial)
	}
}

func (c *console) conclude(ctx context.Context, pass *passage, denial *mcp.Denial) {
	if denial == nil {
		c.forward(ctx, pass)
	} else if pass.IsRequest() {
		c.write(denial.Reply(pass.Message))
	}
}

func (c *console) forward(ctx context.Context, pass *passage) {
	done := func() {}
	if pass.Method != mcp.Listen { // which never ends by itself
		c.due.Add(1)
		done = c.due.Done
	}
	c.conn.Send(pass.Message, upstream.Handler{Progress: c.write, Done: func(response *mcp.Message, err error) {
		defer done()
		if reply := pass.reply(ctx, response, err); reply != nil && pass.IsRequest() {
			c.write(reply)
		}
	}})
}

func (c *console) write(message []byte) {
	line := mcp.Line(message)
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.out.Write(line); err != nil {
		c.stop()
	}
}

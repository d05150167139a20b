package budget

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// While others want its room, a sender must keep up minRate bytes a second once grace has passed.
const (
	minRate = 4 << 20
	grace   = 2 * time.Second
)

// Body is a message that has not been read yet.
type Body struct {
	io.Reader
	// Size is negative if only reading will tell.
	Size int64
	// Interrupt makes a Read that is blocked return. It is called from another goroutine.
	Interrupt func()
	// Grant is the sender, if it is known already. A grant sends two large messages at a time, and
	// a refusal comes with the first bytes, which may say whom to answer.
	Grant string
	// Small, if set, stands for the constant, for messages that grow much when they are decoded.
	Small int64
}

// RequestBody returns the body of an HTTP request.
func RequestBody(w http.ResponseWriter, r *http.Request) Body {
	return Body{Reader: r.Body, Size: r.ContentLength, Interrupt: func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now()) }}
}

// Read waits for room, and then reads a message whole. With an error, it returns no lease, and at most
// the message's first bytes.
func (b *Budget) Read(ctx context.Context, body Body) ([]byte, Lease, error) {
	var head []byte
	if small := cmp.Or(body.Small, Small); body.Size <= small || body.Grant != "" {
		var err error
		head, err = fill(body, make([]byte, 0, max(min(body.Size, small)+1, 512)), small)
		if !errors.Is(err, ErrTooLarge) {
			return head, Lease{}, err
		}
	}
	if body.Size > MaxMessage {
		return head, Lease{}, ErrTooLarge
	}
	if body.Grant != "" {
		release, err := b.senders.Take(ctx, body.Grant, maxRunning/2)
		if err != nil {
			return head, Lease{}, err
		}
		defer release()
	}
	data, lease, err := b.readLarge(ctx, body, head)
	if err != nil {
		lease.Release()
		return head, Lease{}, err
	}
	lease.shrink(int64(cap(data) - 1))
	return data, lease, nil
}

func (b *Budget) readLarge(ctx context.Context, body Body, head []byte) ([]byte, Lease, error) {
	from, size := &b.large, max(body.Size, minLease)
	if body.Size < 0 {
		size = maxLarge
	} else if body.Size > maxLarge {
		from = &b.huge
	}
	lease, err := from.take(ctx, size)
	if err != nil {
		return nil, lease, err
	}
	data, err := lease.fill(body, grown(head, body.Size))
	if body.Size >= 0 || !errors.Is(err, ErrTooLarge) {
		return data, lease, err
	}

	// To wait for more room here would keep the room that it has from valid calls.
	if !b.huge.room.TryAcquire(MaxMessage) {
		b.huge.refused.Add(1)
		return nil, lease, ErrBusy
	}
	data = grown(data, MaxMessage)
	lease.Release()
	lease = Lease{&b.huge, MaxMessage}
	data, err = lease.fill(body, data)
	return data, lease, err
}

// fill reads as much as the lease covers, and cuts off a slow sender who is in the way of others.
func (l Lease) fill(body Body, data []byte) ([]byte, error) {
	counted, refused := &countingReader{Reader: body}, l.pool.refused.Load()
	done, slow := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(slow)
		for due := int64(0); ; due += minRate * int64(grace/time.Second) {
			select {
			case <-done:
				return
			case <-time.After(grace):
			}
			wanted := l.pool.waiting.Load() > 0 || l.pool.refused.Load() != refused
			if wanted && counted.bytes.Load() < max(due, minLease) {
				body.Interrupt()
				slow <- ErrSlow
				return
			}
		}
	}()
	data, err := fill(counted, data, l.size)
	close(done)
	return data, cmp.Or(<-slow, err)
}

// fill appends to data until r ends, or gives ErrTooLarge with one byte more than the limit.
func fill(r io.Reader, data []byte, limit int64) ([]byte, error) {
	for {
		if len(data) == cap(data) {
			data = grown(data, min(4*int64(len(data)), limit))
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case int64(len(data)) > limit:
			return data, ErrTooLarge
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return data, err
		}
	}
}

// grown makes room for size bytes, and for the read that finds their end.
func grown(data []byte, size int64) []byte {
	if size < int64(cap(data)) {
		return data
	}
	return append(make([]byte, 0, size+1), data...)
}

type countingReader struct {
	io.Reader
	bytes atomic.Int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.bytes.Add(int64(n))
	return n, err
}

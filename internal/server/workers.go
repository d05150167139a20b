package server

import (
	"sync/atomic"

	"github.com/tollgate/tollgate/internal/server/wire"
)

const maxIdleWorkers = 1024

// workers decide streamed checks, as many at once as there are. They stay for the next, because a new goroutine
// spends as long growing its stack as deciding.
type workers struct {
	tasks chan *task
	stop  <-chan struct{}
	idle  atomic.Int32
}

func (w *workers) start(t *task) {
	select {
	case w.tasks <- t:
	default:
		go w.work(t)
	}
}

func (w *workers) work(t *task) {
	scratch := make(wire.Answers, 0, 1024)
	for ; t != nil; t = w.next() {
		t.run(scratch)
	}
}

// next returns nil if the worker is not needed.
func (w *workers) next() *task {
	defer w.idle.Add(-1)
	if w.idle.Add(1) > maxIdleWorkers {
		return nil
	}
	select {
	case t := <-w.tasks:
		return t
	case <-w.stop:
		return nil
	}
}

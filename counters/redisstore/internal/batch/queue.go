package batch

import (
	"time"

	"github.com/gammazero/deque"

	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// QueueSize is how many calls may wait for a node.
const QueueSize = 16384

// queue takes grants in turn, and when it is full sheds from the grant that has most waiting.
type queue struct {
	flows    map[string]*flow
	turns    deque.Deque[*flow]
	spare    []*flow
	size     int
	heaviest *flow // sought at most once between two pops
	flushes  int   // how many have begun
}

// flow is one grant's waiting tasks.
type flow struct {
	grant string
	deque.Deque[*Task]
	flush, taken int // the last flush that took from it, and how many
}

// push returns the task that was shed to make room, if any. That may be the new one.
func (q *queue) push(t *Task) (shed *Task) {
	f := q.flows[t.caller.Grant]
	if f == nil {
		f = q.open(t.caller.Grant)
	}
	if t.caller.Underway {
		f.PushFront(t)
	} else {
		f.PushBack(t)
	}
	if q.size < QueueSize {
		q.size++
		return nil
	}
	if q.heaviest == nil {
		q.heaviest = f
		for other := range q.turns.Iter() {
			q.weigh(other)
		}
	}
	q.weigh(f)
	return q.heaviest.PopBack()
}

func (q *queue) weigh(f *flow) {
	if f.Len() >= q.heaviest.Len() {
		q.heaviest = f
	}
}

func (q *queue) open(grant string) *flow {
	if len(q.spare) == 0 {
		q.spare = append(q.spare, new(flow))
	}
	f := q.spare[len(q.spare)-1]
	f.grant, f.taken, q.spare = grant, 0, q.spare[:len(q.spare)-1]
	q.flows[grant] = f
	q.turns.PushBack(f)
	return f
}

// pop returns a task of the first grant in turn that has one ready, or nil. It tells ready how many the grant has
// in this flush already, and ends the tasks that nobody waits for any more.
func (q *queue) pop(now time.Time, ready func(t *Task, taken int) bool) (t *Task) {
	for left := q.turns.Len(); left > 0 && t == nil; left-- {
		f := q.turns.PopFront()
		for f.Len() > 0 && f.Front().caller.HasLeft(now) {
			gone := f.PopFront()
			gone.finish(scripts.Reply{}, noAnswer(gone.caller.cause()))
			q.size--
		}
		if f.flush != q.flushes {
			f.flush, f.taken = q.flushes, 0
		}
		if f.Len() > 0 && ready(f.Front(), f.taken) {
			t = f.PopFront()
			f.taken++
			q.size--
		}
		if f.Len() > 0 {
			q.turns.PushBack(f)
		} else {
			delete(q.flows, f.grant)
			q.spare = append(q.spare, f)
		}
	}
	q.heaviest = nil
	return t
}

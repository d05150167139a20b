package batch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// migrationPause is how long to wait for a slot whose keys are on two nodes.
const migrationPause = 5 * time.Millisecond

// Task is a call on its way through a queue. It may be used again once Wait has returned no error.
type Task struct {
	scripts.Call
	caller   Caller
	node     *node
	queuedAt time.Time

	done  chan struct{}
	reply scripts.Reply
	err   error
}

// Run queues a call and waits for its answer. It reports whether the call passed.
func (s *Scheduler) Run(caller Caller, call scripts.Call) (bool, error) {
	t := &Task{Call: call}
	s.Start(caller, t)
	err := s.Wait(t)
	return t.Passed, err
}

// Start queues a task.
func (s *Scheduler) Start(caller Caller, t *Task) {
	if t.done == nil {
		t.done = make(chan struct{}, 1)
	}
	t.caller, t.queuedAt, t.node = caller, time.Now(), nil
	client, err := s.Redis.NodeFor(caller.Context, string(t.Slot()))
	s.Redis.Suspect(err)
	if err == nil {
		err = s.enqueue(client, t)
	}
	if err != nil {
		t.finish(scripts.Reply{}, err)
	}
}

func (t *Task) finish(reply scripts.Reply, err error) {
	t.reply, t.err = reply, err
	t.done <- struct{}{}
}

// Wait waits for a task that was started, and hands its operations their answers.
func (s *Scheduler) Wait(t *Task) error {
	if err := t.caller.Wait(t.done); errors.Is(err, context.DeadlineExceeded) && t.node.busySince(t.queuedAt) {
		return fmt.Errorf("%w: %w", counters.ErrOverloaded, err)
	} else if err != nil {
		return err
	}
	reply, err := t.reply, t.err
	if conn.Redirected(err) {
		reply, err = s.follow(t)
	}
	if err != nil {
		return err
	}
	return t.Accept(reply)
}

// follow follows the cluster's redirections, without neighbours whose keys may be elsewhere.
func (s *Scheduler) follow(t *Task) (scripts.Reply, error) {
	return Detach(s, t.caller, func(ctx context.Context) (scripts.Reply, error) {
		for !t.caller.hasLeft(time.Now()) {
			alone := &Task{Call: t.Call, done: make(chan struct{}, 1)}
			s.send(ctx, s.Redis, []*group{newGroup(alone)})
			if !conn.Redirected(alone.err) {
				return alone.reply, alone.err
			}
			time.Sleep(migrationPause)
		}
		// Redis has answered, so this is no outage.
		return scripts.Reply{}, fmt.Errorf("%w: no time is left to follow a redirection", counters.ErrOverloaded)
	})
}

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/tollgate/tollgate/internal/testkit/child"
)

// scene is what a fault can act on.
type scene struct {
	store  *store
	fleet  *fleet
	random *rand.Rand
}

// fault does its harm, mends it, and returns how many times it struck.
type fault struct {
	name   string
	strike func(scene, context.Context) (int, error)
}

func faultsFor(shape topology) []fault {
	faults := []fault{
		{"lost replies", scene.loseReplies},
		{"Redis freezes", scene.freezeRedis},
		{"replica freezes", scene.freezeReplica},
		{"script flushes", scene.flushScripts},
		{"killed replicas", scene.killReplica},
	}
	if shape == cluster {
		faults = append(faults, fault{"moved slots", scene.reshard})
	}
	return faults
}

func (s scene) loseReplies(ctx context.Context) (lost int, _ error) {
	for range 5 {
		r := pick(s.random, s.store.relays)
		r.losing.Store(true)
		pause(ctx, 10*time.Millisecond)
		r.losing.Store(false)
		pause(ctx, 30*time.Millisecond)
		lost += int(r.lost.Swap(0))
	}
	return lost, nil
}

func (s scene) freezeRedis(ctx context.Context) (int, error) {
	return 1, suspend(ctx, pick(s.random, s.store.nodes).Process, s.freezeLength())
}

func (s scene) freezeReplica(ctx context.Context) (int, error) {
	return 1, suspend(ctx, s.fleet.at(s.random.IntN(len(s.fleet.replicas))).Process, s.freezeLength())
}

// freezeLength is past the store timeout, and sometimes past the second after which a replica hangs up.
func (s scene) freezeLength() time.Duration {
	return time.Duration(200+s.random.IntN(1100)) * time.Millisecond
}

func suspend(ctx context.Context, p *child.Process, length time.Duration) error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	pause(ctx, length)
	return p.Signal(syscall.SIGCONT)
}

func (s scene) flushScripts(ctx context.Context) (_ int, err error) {
	for _, node := range s.store.nodes {
		err = errors.Join(err, command(ctx, node, "script", "flush").Err())
	}
	return 1, err
}

func (s scene) killReplica(context.Context) (int, error) {
	if err := s.fleet.crashed(); err != nil {
		return 0, err
	}
	i := s.random.IntN(len(s.fleet.replicas))
	s.fleet.at(i).kill()
	if err := s.fleet.start(i); err != nil {
		return 0, err
	}
	return 1, s.fleet.connect()
}

// reshard moves one grant's slot and the shared one.
func (s scene) reshard(ctx context.Context) (int, error) {
	return 2, errors.Join(
		s.store.moveSlot(ctx, "{g:"+pick(s.random, grants)+"}", s.random),
		s.store.moveSlot(ctx, "{global}", s.random),
	)
}

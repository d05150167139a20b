package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"

	"github.com/tollgate/tollgate/internal/testkit/localredis"
)

// moveSlot migrates a key's slot to another shard. localredis cannot, since it knows the nodes by
// their own ports and these announce their relays'.
func (s *store) moveSlot(ctx context.Context, key string, random *rand.Rand) error {
	owner, ownerErr := s.ownerOf(ctx, key)
	step := 1 + random.IntN(shards-1)
	from, to, other := s.nodes[owner], s.nodes[(owner+step)%shards], s.nodes[(owner+shards-step)%shards]
	slot, slotErr := s.cluster.Slot(ctx, key)
	fromID, fromErr := command(ctx, from, "cluster", "myid").Text()
	toID, toErr := command(ctx, to, "cluster", "myid").Text()
	if err := errors.Join(ownerErr, slotErr, fromErr, toErr); err != nil {
		return err
	}
	mark := func(node *localredis.Server, state, id string) error {
		return command(ctx, node, "cluster", "setslot", slot, state, id).Err()
	}
	if err := errors.Join(mark(to, "importing", fromID), mark(from, "migrating", toID)); err != nil {
		return err
	}
	if err := moveKeys(ctx, slot, from, to); err != nil {
		return err
	}
	return errors.Join(mark(to, "node", toID), mark(from, "node", toID), mark(other, "node", toID))
}

// moveKeys takes a few at a time, so that calls find their keys on both sides.
func moveKeys(ctx context.Context, slot int, from, to *localredis.Server) error {
	host, port, err := net.SplitHostPort(to.Addr)
	for err == nil {
		var keys []any
		if keys, err = command(ctx, from, "cluster", "getkeysinslot", slot, 50).Slice(); len(keys) == 0 {
			break
		}
		err = command(ctx, from, append([]any{"migrate", host, port, "", 0, waitTimeout.Milliseconds(), "keys"}, keys...)...).Err()
	}
	return err
}

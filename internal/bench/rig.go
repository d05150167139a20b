package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/internal/localgate"
	"github.com/tollgate/tollgate/internal/localredis"
)

// rig is a freshly built replica and its Redis.
type rig struct {
	gate   *localgate.Server
	client *redis.Client
	undo   []func()
}

func startRig(ctx context.Context, policy string, serveFlags []string) (_ *rig, err error) {
	r := &rig{}
	defer func() {
		if err != nil {
			r.close()
		}
	}()

	dir, err := os.MkdirTemp("", "tollgate-bench-")
	if err != nil {
		return nil, err
	}
	r.undo = append(r.undo, func() { _ = os.RemoveAll(dir) })
	policyFile := filepath.Join(dir, "policy.json")
	if err := os.WriteFile(policyFile, []byte(policy), 0o600); err != nil {
		return nil, err
	}
	binary, err := localgate.Build(ctx, dir)
	if err != nil {
		return nil, err
	}

	store, err := localredis.Start(dir)
	if err != nil {
		return nil, err
	}
	r.client = redis.NewClient(&redis.Options{Addr: store.Addr})
	r.undo = append(r.undo, store.Kill, func() { _ = r.client.Close() })

	r.gate, err = binary.Serve(nil, append([]string{"--policy", policyFile, "--redis", store.URL()}, serveFlags...)...)
	if err != nil {
		return nil, err
	}
	r.undo = append(r.undo, r.gate.Kill)
	return r, nil
}

func (r *rig) close() {
	for _, undo := range slices.Backward(r.undo) {
		undo()
	}
}

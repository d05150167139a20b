package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

// meter reads what the processes have spent.
type meter struct {
	serverPID int
	redis     *redis.Client
}

// reading holds totals since the processes started.
type reading struct {
	serverCPU, redisCPU, driverCPU time.Duration
	scripts                        int64
}

// measure drives one run between two readings.
func (m meter) measure(ctx context.Context, d *driver, duration time.Duration) (figures, error) {
	before, err := m.read(ctx)
	if err != nil {
		return figures{}, err
	}
	l, err := d.drive(ctx, duration)
	if err != nil {
		return figures{}, err
	}
	after, err := m.read(ctx)
	if err != nil {
		return figures{}, err
	}
	if after.scripts == before.scripts {
		return figures{}, errors.New("the calls ran no script in Redis")
	}
	return newFigures(l, before, after), nil
}

func (m meter) read(ctx context.Context) (r reading, err error) {
	if r.serverCPU, err = processCPU(ctx, m.serverPID); err != nil {
		return r, fmt.Errorf("read the server's CPU time: %w", err)
	}
	if r.driverCPU, err = processCPU(ctx, os.Getpid()); err != nil {
		return r, fmt.Errorf("read the driver's CPU time: %w", err)
	}
	info, err := m.redis.InfoMap(ctx, "cpu", "commandstats").Result()
	if err != nil {
		return r, fmt.Errorf("read Redis's INFO: %w", err)
	}
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		spent, err := time.ParseDuration(info["CPU"][field] + "s")
		if err != nil {
			return r, fmt.Errorf("read Redis's %s: %w", field, err)
		}
		r.redisCPU += spent
	}
	for _, field := range []string{"cmdstat_evalsha", "cmdstat_eval"} {
		var calls int64
		if _, err := fmt.Sscanf(cmp.Or(info["Commandstats"][field], "calls=0"), "calls=%d", &calls); err != nil {
			return r, fmt.Errorf("read Redis's %s: %w", field, err)
		}
		r.scripts += calls
	}
	return r, nil
}

func (m meter) redisVersion(ctx context.Context) (string, error) {
	info, err := m.redis.InfoMap(ctx, "server").Result()
	if err != nil {
		return "", fmt.Errorf("read Redis's INFO: %w", err)
	}
	if version := info["Server"]["valkey_version"]; version != "" {
		return "Valkey " + version, nil
	}
	return "Redis " + info["Server"]["redis_version"], nil
}

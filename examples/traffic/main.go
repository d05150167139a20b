// Traffic plays a dozen agents against a running service until it is stopped, so that the console has something to
// show. It only asks for decisions, and runs no tools.
//
//	tollgate serve --policy examples/traffic/policy
//	go run ./examples/traffic
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tollgate/tollgate/decision/remote"
)

func main() {
	address := flag.String("addr", "127.0.0.1:7470", "the service's gRPC `address`; its token, if any, is read from TOLLGATE_TOKEN")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatal("usage: traffic [-addr ADDRESS]")
	}
	if err := run(*address); !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(address string) error {
	options := remote.Options{Timeout: 5 * time.Second}
	if token := os.Getenv("TOLLGATE_TOKEN"); token != "" {
		options.Token = func() string { return token }
	}
	tollgate, err := remote.New(address, options)
	if err != nil {
		return err
	}
	defer tollgate.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	fmt.Printf("%d agents are calling %s. Press Ctrl-C to stop them.\n", len(fleet), address)
	group, ctx := errgroup.WithContext(ctx)
	for _, a := range fleet {
		group.Go(func() error { return a.work(ctx, tollgate) })
	}
	return group.Wait()
}

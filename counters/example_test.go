package counters_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// Two calls a minute, tried every 20 seconds on a clock that the example moves itself.
func Example() {
	now := time.Now()
	store := counters.NewMemory(counters.MemoryOptions{Now: func() time.Time { return now }})
	call := counters.Call{Charges: []counters.Charge{{
		Key:  counters.Key{Scope: counters.ScopeGrant, Grant: "agent-7", Name: "search", Window: time.Minute},
		Cost: counters.One,
		Max:  2 * counters.One,
	}}}

	for range 4 {
		out, err := store.Charge(context.Background(), call)
		if err != nil {
			log.Fatal(err)
		}
		if out.Status == counters.Allowed {
			fmt.Println("allowed; used", out.Used[0])
		} else {
			fmt.Println("limited; retry in", out.Wait)
		}
		now = now.Add(20 * time.Second)
	}
	// Output:
	// allowed; used 1
	// allowed; used 2
	// limited; retry in 20s
	// allowed; used 2
}

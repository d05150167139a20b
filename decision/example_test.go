package decision_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tollgate/tollgate/decision"
)

func Example() {
	policies, err := decision.ParsePolicy([]byte(`
default: deny
tools:
  send_email:
    limits: [{max: 2, window: hour}]
`))
	if err != nil {
		log.Fatal(err)
	}
	engine := decision.New(policies, decision.Options{})

	for range 3 {
		result, err := engine.Check(context.Background(), decision.Request{Tool: "send_email", Grant: "support-bot"})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Verdict, result.Limits[0].Remaining(), result.RetryAfter > 0)
	}
	// Output:
	// allow 1 false
	// allow 0 false
	// deny 0 true
}

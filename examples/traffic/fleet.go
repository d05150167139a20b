package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tollgate/tollgate/decision"
)

// fleet is the agents, whose grants get their policies in policy/grants.yaml.
var fleet = []agent{
	{"support-emea", "helpdesk", 700 * time.Millisecond, answerTickets},
	{"support-americas", "helpdesk", 500 * time.Millisecond, answerTickets},
	{"support-apac", "helpdesk", 1200 * time.Millisecond, answerTickets},
	{"billing-refunds", "payments", 2 * time.Second, refund},
	{"billing-disputes", "payments", 4 * time.Second, refund},
	{"eng-reviewer", "github", 600 * time.Millisecond, writeCode},
	{"eng-bugfixer", "github", 900 * time.Millisecond, writeCode},
	{"eng-docs", "github", 2 * time.Second, writeCode},
	{"eng-release", "github", 6 * time.Second, release},
	{"research-analyst", "research", time.Second, summarize},
	{"research-crawler", "research", 200 * time.Millisecond, runAway},
	{"sales-trial", "helpdesk", 10 * time.Second, answerTickets}, // has no policy
}

func answerTickets(decision.Result) call {
	ticket := 48000 + rand.N(900)
	switch roll := rand.N(100); {
	case roll < 45:
		return call{"get_ticket", args{"ticket": ticket}}
	case roll < 70:
		return call{"search_articles", args{"query": oneOf("reset password", "change plan", "export invoices")}}
	case roll < 98:
		return call{"send_reply", args{"ticket": ticket, "text": "Thanks for your patience. This is fixed now."}}
	default:
		return call{"delete_customer", args{"customer": id("cus")}}
	}
}

func refund(decision.Result) call {
	if rand.N(3) == 0 {
		return call{"get_payment", args{"payment": id("pay")}}
	}
	return call{"create_refund", args{
		"payment":  id("pay"),
		"amount":   oneOf(19, 49, 120, 640, 1250, 8000),
		"currency": "usd",
		"reason":   oneOf("Charged twice for the annual plan.", "The order never arrived.", "Cancelled within the trial."),
	}}
}

func writeCode(decision.Result) call {
	repo := oneOf("shop/api", "shop/web", "shop/billing")
	switch roll := rand.N(100); {
	case roll < 55:
		return call{"get_file", args{"repo": repo, "path": oneOf("README.md", "src/cart.ts", "src/checkout.ts", "package.json")}}
	case roll < 58:
		return call{"get_file", args{"repo": repo, "path": ".env"}}
	case roll < 85:
		return call{"search_code", args{"repo": repo, "query": oneOf("retry", "applyDiscount", "deprecated")}}
	default:
		return call{"push_files", args{"repo": repo, "branch": oneOf("fix-rounding", "update-docs", "faster-search", "main")}}
	}
}

func release(decision.Result) call {
	return call{"deploy", args{
		"service":     oneOf("api", "web", "billing"),
		"version":     fmt.Sprintf("2.14.%d", rand.N(10)),
		"environment": oneOf("staging", "production"),
	}}
}

// summarize spends fast at first, and sparingly once a tenth of its budget is left.
func summarize(last decision.Result) call {
	tokens := 20 + rand.N(60)
	for _, limit := range last.Limits {
		if limit.Counter == "tokens" {
			spare := limit.Remaining() - limit.Max/10
			tokens += max(int(spare.Float64())/10, 0)
		}
	}
	return call{"generate", args{"prompt": "Summarize this week's customer interviews.", "max_tokens": tokens}}
}

// runAway is stuck in a loop, and takes no notice of being denied.
func runAway(decision.Result) call {
	return call{"fetch_page", args{"url": "https://example.com/pricing?page=2"}}
}

func oneOf[T any](choices ...T) T { return choices[rand.N(len(choices))] }

func id(prefix string) string { return fmt.Sprintf("%s_%08x", prefix, rand.Uint32()) }

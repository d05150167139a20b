package e2e

import (
	"slices"
	"strings"
	"testing"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

// expectRows compares what a counters command shows, without its heading and its bars.
func (g *gate) expectRows(t *testing.T, flags string, want ...string) {
	t.Helper()
	o := tollgate(t, strings.Fields("counters "+flags+" --addr "+g.GRPCAddr)...)
	var got []string
	for line := range strings.Lines(o.stdout) {
		if strings.ContainsAny(line, "█░") {
			cells := strings.Fields(line)
			got = append(got, strings.Join(cells[:len(cells)-1], " "))
		}
	}
	if o.exit != 0 || !slices.Equal(got, want) {
		t.Errorf("counters %s: got %+v, want the rows %q", flags, o, want)
	}
}

func TestAGrantsListingHasTheLimitsThatItShares(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"memory": nil, "redis": {"--redis", redistest.Start(t).URL()}} {
		t.Run(name, func(t *testing.T) {
			g := serve(t, "testdata/shared", flags...)
			push := func(grant, server string, reason pb.Reason) {
				request := callWith(grant, "push", `{"repo": "r"}`)
				request.Server = server
				g.expect(t, request, reason)
			}
			push("eng-1", "git", allowed)
			push("eng-2", "git", rateLimited)
			push("sales", "git", allowed)
			push("ops-1", "pager", allowed)

			team, repo := "tenant=eng team tenant hour 1 1", "tenant=eng args.repo=r repo tenant hour 1 9"
			everyone := "everyone everyone global hour 2 50"
			g.expectRows(t, "--grant eng-2", everyone, "policy=team pool policy hour 2 9", "server=git host server hour 2 9", team, repo)
			g.expectRows(t, "--grant eng-2 --counter team", team)
			g.expectRows(t, "--counter everyone", "everyone everyone global hour 2 9")
			g.expectRows(t, "--tenant eng", team, repo)
			g.expectRows(t, "reset --dry-run --grant eng-1", "grant=eng-1 policy=team own grant hour 1 9")

			g.expectUsage(t, &pb.ListCountersRequest{Grant: "eng-1"}, map[string]float64{"eng-1/own": 1})
			for size := range int32(8) {
				g.expectUsage(t, &pb.ListCountersRequest{Grant: "eng-1", IncludeShared: true, PageSize: size},
					map[string]float64{"eng-1/own": 1, "/team": 1, "/repo": 1, "/host": 2, "/pool": 2, "/everyone": 2})
			}
		})
	}
}

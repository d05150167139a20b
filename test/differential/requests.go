package main

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// node is a file or one of its descriptors. It is read here, so that a fault in Tollgate's reader cannot shape the requests.
type node struct {
	Domain, Key, Value string
	Descriptors        []node
	Shadow             bool `yaml:"shadow_mode"`
	Limit              struct {
		Max uint32 `yaml:"requests_per_unit"`
	} `yaml:"rate_limit"`
}

func (n node) hasShadowLimit(limit uint32) bool {
	return n.Shadow && n.Limit.Max == limit || slices.ContainsFunc(n.Descriptors, func(d node) bool { return d.hasShadowLimit(limit) })
}

func readConfigs(files []string) ([]node, error) {
	configs := make([]node, len(files))
	for i, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if err := yaml.Unmarshal(text, &configs[i]); err != nil {
			return nil, err
		}
	}
	return configs, nil
}

type generator struct {
	*rand.Rand
	configs []node
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// round returns requests that share a few descriptors, so that they reach their limits.
func (g generator) round() []*ratelimitv3.RateLimitRequest {
	config := pick(g, g.configs...)
	var descriptors []*commonv3.RateLimitDescriptor
	hits := []uint32{0, 0, 0, 1, 1, 2}
	for range 4 {
		descriptor, limit := g.descriptor(config)
		descriptors = append(descriptors, descriptor)
		hits = append(hits, pick(g, limit/2, limit, limit+1))
	}
	requests := make([]*ratelimitv3.RateLimitRequest, 12)
	for i := range requests {
		request := &ratelimitv3.RateLimitRequest{Domain: config.Domain, HitsAddend: pick(g, hits...)}
		for range pick(g, 1, 1, 2, 3) {
			descriptor := proto.CloneOf(pick(g, descriptors...))
			if g.oneIn(8) {
				descriptor.HitsAddend = wrapperspb.UInt64(uint64(pick(g, hits...)))
			}
			request.Descriptors = append(request.Descriptors, descriptor)
		}
		switch g.IntN(100) {
		case 0:
			request.Domain = ""
		case 1:
			request.Domain = "unknown"
		case 2:
			request.Descriptors = nil
		}
		requests[i] = request
	}
	return requests
}

// descriptor walks down the tree, and now and then strays from it. It also returns the limit where it ended.
func (g generator) descriptor(at node) (_ *commonv3.RateLimitDescriptor, limit uint32) {
	d := new(commonv3.RateLimitDescriptor)
	for len(at.Descriptors) > 0 && (len(d.Entries) == 0 || !g.oneIn(5)) {
		at = pick(g, at.Descriptors...)
		value := at.Value
		if value == "" || g.oneIn(10) {
			value = pick(g, "a", "b", "", "é {x}:*", value+"x", strings.ToUpper(value))
		}
		for range strings.Count(value, "*") {
			value = strings.Replace(value, "*", pick(g, "", "a", "b/c", "*"), 1)
		}
		d.Entries = append(d.Entries, &commonv3.RateLimitDescriptor_Entry{Key: at.Key, Value: value})
	}
	if g.oneIn(12) {
		d.Entries = append(d.Entries, &commonv3.RateLimitDescriptor_Entry{Key: "stray", Value: "a"})
	}
	if g.oneIn(12) {
		unit := pick(g, typev3.RateLimitUnit_SECOND, typev3.RateLimitUnit_MINUTE, typev3.RateLimitUnit_HOUR,
			typev3.RateLimitUnit_DAY, typev3.RateLimitUnit_MONTH, typev3.RateLimitUnit_YEAR)
		d.Limit = &commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: g.Uint32N(5), Unit: unit}
	}
	return d, at.Limit.Max
}

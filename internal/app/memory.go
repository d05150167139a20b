package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Below minLimit, garbage costs less than collecting it would.
	minLimit = 88 << 20
	// overhead is for the runtime's own tables.
	overhead = 12 << 20
)

// PaceCollector sets up the garbage collector for the life of the process, unless the environment has.
//
// Our heap is so small that the collector would run all the time. A ballast, which counts as live but is never
// touched and so never resident, lets that much garbage gather. A heap that has grown would be doubled on top of
// that, so a soft limit holds it to one and a half times what is in use.
func PaceCollector(ballastSize int) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		followHeap(make([]byte, ballastSize))
	}
}

// followHeap sets the limit now and after every collection. A fixed one would have a large embedded store
// collected without pause.
func followHeap(ballast []byte) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	size := int64(len(ballast))
	used := int64(samples[0].Value.Uint64()+samples[1].Value.Uint64()) - size
	debug.SetMemoryLimit(size + max(minLimit, used+used/2+overhead))
	runtime.AddCleanup(new(*byte), followHeap, ballast)
}

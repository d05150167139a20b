package console

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tollgate/tollgate/test/localgate"
)

var (
	built localgate.Binary
	// browser starts the one Chromium, in which each page has cookies of its own.
	browser func() (context.Context, error)
)

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "tollgate-console-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if built, err = localgate.Build(context.Background(), dir); err != nil {
		return err
	}
	allocator, removeProfile := chromedp.NewExecAllocator(context.Background(), browserOptions()...)
	defer removeProfile()
	ctx, closeBrowser := chromedp.NewContext(allocator)
	defer closeBrowser()
	browser = sync.OnceValues(func() (context.Context, error) { return ctx, chromedp.Do(ctx) })
	// The tests mostly wait for replicas to write their history. The command line is read later, and so wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		return err
	}
	m.Run()
	return nil
}

func chromium() string { return cmp.Or(os.Getenv("CHROMIUM"), "chromium") }

// browserOptions keep Chromium off the network. Only for root does chromedp turn off its sandbox.
func browserOptions() []chromedp.ExecAllocatorOption {
	return slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(chromium()),
		chromedp.DisableGPU,
		// Windows need no pages of their own, nor tabs a process for each page.
		chromedp.Flag("disable-features", "Translate,RenderDocument,SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup"),
		chromedp.Flag("process-per-site", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})
}

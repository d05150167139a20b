package humanize_test

import (
	"testing"
	"time"

	"github.com/tollgate/tollgate/internal/format/humanize"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{humanize.Window(time.Minute), "minute"},
		{humanize.Window(90 * time.Second), "90 seconds"},
		{humanize.Window(11 * time.Minute), "11 minutes"},
		{humanize.Window(7 * 24 * time.Hour), "7 days"},
		{humanize.Wait(time.Microsecond), "1 second"},
		{humanize.Wait(59*time.Second + 1), "1 minute"},
		{humanize.Wait(time.Minute + 1), "1 minute 1 second"},
		{humanize.Wait(time.Hour - 20*time.Second), "59 minutes 40 seconds"},
		{humanize.Wait(time.Hour + time.Second), "1 hour 1 minute"},
		{humanize.Wait(24*time.Hour - 20*time.Second), "24 hours"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

package plain_test

import (
	"testing"
	"time"

	"github.com/tollgate/tollgate/internal/format/plain"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{plain.Text("é \"ok\"\x1b[2J\n\t\u202e\u009b\xff"), `é "ok"\x1b[2J\n\t\u202e\u009b\xff`},
		{plain.JSON("{\n\"é\u009b\U000E0041\"}"), "{\n\"é\\u009b\\udb40\\udc41\"}"},
		{plain.Clip("éééé", 3), "ééé…"},
		{plain.Clip("ééé", 3), "ééé"},
		{plain.Window(time.Minute), "minute"},
		{plain.Window(90 * time.Second), "90 seconds"},
		{plain.Window(11 * time.Minute), "11 minutes"},
		{plain.Window(7 * 24 * time.Hour), "7 days"},
		{plain.Wait(time.Microsecond), "1 second"},
		{plain.Wait(59*time.Second + 1), "1 minute"},
		{plain.Wait(time.Minute + 1), "1 minute 1 second"},
		{plain.Wait(time.Hour - 20*time.Second), "59 minutes 40 seconds"},
		{plain.Wait(time.Hour + time.Second), "1 hour 1 minute"},
		{plain.Wait(24*time.Hour - 20*time.Second), "24 hours"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

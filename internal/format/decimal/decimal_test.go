package decimal_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/internal/format/decimal"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text, canonical string
		floor, ceiling  int64
	}{
		{"0", "0", 0, 0},
		{"-0.0", "0", 0, 0},
		{"1e3", "1000", 1e6, 1e6},
		{"1000.00", "1000", 1e6, 1e6},
		{"0.99", "0.99", 990, 990},
		{"0.0011", "0.0011", 1, 2},
		{"1e-999", "1e-999", 0, 1},
		{"9007199254740993", "9007199254740993", 9007199254740993000, 9007199254740993000},
		{"1e19", "10000000000000000000", math.MaxInt64, math.MaxInt64},
		{"10E+998", "1e999", math.MaxInt64, math.MaxInt64},
	} {
		n, err := decimal.Parse(c.text)
		floor, ceiling := n.Thousandths()
		if err != nil || n.String() != c.canonical || floor != c.floor || ceiling != c.ceiling {
			t.Errorf("%s: got %v (%d to %d thousandths), %v", c.text, n, floor, ceiling, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for want, texts := range map[error][]string{
		decimal.ErrSyntax: {"", "-", " 1", "1 ", "+1", "01", ".5", "5.", "2,000", "0x10", "NaN", "Infinity", "1 2", "١"},
		decimal.ErrRange:  {"1e999999", "1e-999999", "1e99999999999999999999", strings.Repeat("9", 401)},
	} {
		for _, text := range texts {
			if _, err := decimal.Parse(text); !errors.Is(err, want) {
				t.Errorf("%.20q: got %v, want %v", text, err, want)
			}
		}
	}
}

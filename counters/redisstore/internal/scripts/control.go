package scripts

import (
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/keys"
)

// RevisionField is the field of the control table that changes with every change.
const RevisionField = "revision"

// Control is an entry of the control table, as drawn in control.lua.
type Control struct {
	Since    time.Time
	Duration time.Duration // zero if it has no end
	Details  string        // JSON; empty if the entry is in an unknown format
}

// SuspensionDetails are the details of a suspension.
type SuspensionDetails struct {
	Reason string `json:"reason"`
	By     string `json:"by"`
}

// BoostDetails are the details of a boost.
type BoostDetails struct {
	Grant   string          `json:"grant"`
	Counter string          `json:"counter"`
	Add     counters.Amount `json:"add"` // in thousandths
	By      string          `json:"by"`
}

// SetControl returns the operation that sets an entry. It answers with the entry.
func SetControl[T SuspensionDetails | BoostDetails](space keys.Space, field string, duration time.Duration, details T) *Command {
	micros := (duration + time.Microsecond - 1).Microseconds() // never down to zero, which has no end
	return control(space, input{}.numbers(micros).text(field).text(encodeJSON(details)))
}

// ClearControl returns the operation that clears an entry. It answers with 1 if there was one.
func ClearControl(space keys.Space, field string) *Command {
	return control(space, input{}.numbers(-1).text(field).text(""))
}

func control(space keys.Space, operands input) *Command {
	return &Command{kind: "control", keys: []string{space.Controls()}, operands: operands}
}

// ParseControl reads an entry.
func ParseControl(value string) Control {
	const version, header = 1, 17
	if len(value) < header || value[0] != version {
		return Control{}
	}
	return Control{timeAt(value, 1), durationAt(value, 9), value[header:]}
}

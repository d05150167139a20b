package scripts

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/keys"
)

// Step says what a call does with its operations.
type Step string

// The first three steps check every operation. The others act on what an attempt has applied, if its
// record allows, and are safe to repeat.
const (
	Look  Step = "look"  // applies nothing
	Apply Step = "apply" // applies all, if all pass
	Hold  Step = "hold"  // the same, but leaves the record pending

	Read    Step = "read"    // only returns the record
	Commit  Step = "commit"  // makes a pending attempt final
	Refund  Step = "refund"  // undoes even a final one, and keeps the record so that its id is refused
	Settle  Step = "settle"  // the same for a final one, but what its charges name as their costs stays
	Abandon Step = "abandon" // undoes a pending one, and keeps the record until its other slots are undone too
	Abort   Step = "abort"   // undoes a pending one, and deletes the record
)

// Op is an operation on one kind of stored state.
type Op interface {
	// Key is one of the keys that it uses, all of which share a slot.
	Key() string
	// Report adds its part to an outcome, over that of earlier operations. Kept is whether the call's effects stand.
	Report(outcome *counters.Outcome, kept bool)

	encode(b *Batch, call *Call)
	decode(a answer, call *Call) error
}

// Provisional is an operation whose Hold lapses or lingers unless a Commit or an undo names it.
type Provisional interface{ provisional() }

// Roomy is an operation that can tell whether it is far from refusing a call, as far as it has been checked.
type Roomy interface{ Roomy() bool }

// Call is what runs atomically in one slot. Nothing in it may change while it is queued.
type Call struct {
	Step    Step
	Attempt int64
	Ops     []Op
	Record  *Record // if set, one more operation, after the others
	// Urgent work adds next to nothing, and goes on when Redis is full. It may hold no charge that needs a check.
	Urgent bool

	// Passed is whether every check passed or, in a later step, whether the record allowed it.
	Passed bool
}

// All returns the operations in order, the record included.
func (c *Call) All() iter.Seq[Op] {
	return func(yield func(Op) bool) {
		for _, op := range c.Ops {
			if !yield(op) {
				return
			}
		}
		if c.Record != nil {
			yield(c.Record)
		}
	}
}

// Size is the number of operations.
func (c *Call) Size() int {
	if c.Record != nil {
		return len(c.Ops) + 1
	}
	return len(c.Ops)
}

// Weight is about what the call costs Redis, in operations.
func (c *Call) Weight() int {
	weight := c.Size()
	for _, op := range c.Ops {
		if a, ok := op.(*Approval); ok {
			weight += len(a.operands) / 512
		}
	}
	return weight
}

// SpansSlots reports whether the call could not run in one script on a cluster.
func (c *Call) SpansSlots() bool {
	for op := range c.All() {
		if keys.SlotOf(op.Key()) != c.Slot() {
			return true
		}
	}
	return false
}

// Slot is that of the first operation.
func (c *Call) Slot() keys.Slot {
	if len(c.Ops) == 0 {
		return keys.SlotOf(c.Record.Key())
	}
	return keys.SlotOf(c.Ops[0].Key())
}

func (c *Call) applies() bool { return c.Step == Apply || c.Step == Hold }
func (c *Call) checks() bool  { return c.Step == Look || c.applies() }

// Reply is Redis's answer to one call.
type Reply struct {
	passed  bool
	answers []answer
}

// answer is what an operation's Lua returned: a number, or a stored value.
type answer struct {
	number int64
	value  string
	used   counters.Amount // of a charge's counter, before the call
}

// unreadable is any operation's answer to a value in an unknown format.
const unreadable = -1

// Accept hands the operations their answers.
func (c *Call) Accept(reply Reply) (err error) {
	c.Passed = reply.passed
	answers := reply.answers
	for op := range c.All() {
		if answers[0].number == unreadable {
			err = cmp.Or(err, errUnreadable(op.Key()))
		} else {
			err = cmp.Or(err, op.decode(answers[0], c))
		}
		answers = answers[1:]
	}
	return err
}

func errUnreadable(key string) error {
	key, _, _ = strings.Cut(key, ":by=") // arguments stay out of logs
	return fmt.Errorf("key %q: %w", key, counters.ErrUnreadable)
}

// Command is an operation that makes up a call by itself, and so has no part in an outcome.
type Command struct {
	kind     string
	keys     []string
	operands input
	answer
}

// Key implements Op.
func (c *Command) Key() string { return c.keys[0] }

// Report implements Op.
func (*Command) Report(*counters.Outcome, bool) {}

// Answer returns the answer, which is a number or a stored value.
func (c *Command) Answer() (number int64, value string) { return c.number, c.value }

func (c *Command) encode(b *Batch, _ *Call) {
	b.calls = b.calls.name(c.kind)
	for _, key := range c.keys {
		b.calls = b.calls.index(b.declare(key))
	}
	b.calls = append(b.calls, c.operands...)
}

func (c *Command) decode(a answer, call *Call) error {
	if call.checks() {
		c.answer = a
	}
	return nil
}

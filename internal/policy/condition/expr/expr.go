// Package expr compiles and evaluates CEL expressions on a call.
//
// The parser, the type checker and the standard functions are cel-go's. The walk over the tree is not, since
// CEL's own answers where a condition must not: its || and && drop errors, its == is false for
// "5" and 5, and its cost does not count the search for a key.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/checker"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/containers"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/stdlib"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"

	"github.com/tollgate/tollgate/internal/format/args"
)

const (
	maxLength = 4096 // of an expression, in characters
	// An evaluation has maxSteps. A step is a node of the tree, a key or element passed, or bytesPerStep of text.
	maxSteps     = 2_000_000
	bytesPerStep = 16
)

// Variables are what an expression can read.
type Variables struct {
	Tool, Server, Grant, Tenant string
	Args, Attrs                 *args.Doc // nil is empty
	Clock                       interface{ Now() time.Time }
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	// Paths are the top-level arguments and attributes that it reads. One with [*] means that it may read any.
	Paths []args.Path
	root  node
}

// language is built on first use, so that a policy without expressions does not pay for it.
var language = sync.OnceValues(func() (*library, error) {
	p, err := parser.NewParser(parser.Macros(parser.AllMacros...), parser.PopulateMacroCalls(true),
		parser.EnableHiddenAccumulatorName(true), parser.EnableOptionalSyntax(true), parser.ExpressionSizeCodePointLimit(maxLength))
	if err != nil {
		return nil, err
	}
	env, err := checker.NewEnv(containers.DefaultContainer, types.NewEmptyRegistry(), checker.CrossTypeNumericComparisons(true))
	if err != nil {
		return nil, err
	}
	l := &library{parser: p, env: env, functions: map[string]*functions.Overload{}}
	for _, f := range stdlib.Functions() {
		if f.IsDeclarationDisabled() || slices.Contains([]string{"type", "bytes", "uint"}, f.Name()) {
			continue
		}
		bindings, err := f.Bindings()
		if err = errors.Join(err, env.AddFunctions(f)); err != nil {
			return nil, err
		}
		for _, binding := range bindings {
			l.functions[binding.Operator] = binding
		}
	}
	object := types.NewMapType(types.StringType, types.DynType)
	return l, errors.Join(declareExtensions(env), env.AddIdents(
		decls.NewVariable("args", object), decls.NewVariable("attrs", object), decls.NewVariable("now", types.TimestampType),
		decls.NewVariable("tool", types.StringType), decls.NewVariable("server", types.StringType),
		decls.NewVariable("grant", types.StringType), decls.NewVariable("tenant", types.StringType)))
})

// declareExtensions tells the checker of the functions that this package has beyond the standard ones.
func declareExtensions(env *checker.Env) (err error) {
	declare := func(name string, overloads ...decls.FunctionOpt) {
		f, invalid := decls.NewFunction(name, overloads...)
		if err = errors.Join(err, invalid); err == nil {
			err = env.AddFunctions(f)
		}
	}
	for name, f := range textFunctions {
		declare(name, decls.MemberOverload(name, f.operands, f.result))
		if f.optional {
			declare(name, decls.MemberOverload(name+"_short", f.operands[:len(f.operands)-1], f.result))
		}
	}
	optional := types.NewOptionalType(types.DynType)
	declare(operators.OptIndex, decls.Overload("find", []*types.Type{types.DynType, types.DynType}, optional))
	declare("orValue", decls.MemberOverload("orValue", []*types.Type{optional, types.DynType}, types.DynType))
	declare("hasValue", decls.MemberOverload("hasValue", []*types.Type{optional}, types.BoolType))
	return err
}

type library struct {
	parser    *parser.Parser
	env       *checker.Env
	functions map[string]*functions.Overload
}

// Compile checks an expression. Its error says where in the text the first mistake is.
func Compile(text string) (*Program, error) {
	l, err := language()
	if err != nil {
		return nil, err
	}
	source := common.NewTextSource(text)
	tree, problems := l.parser.Parse(source)
	if len(problems.GetErrors()) == 0 {
		tree, problems = checker.Check(tree, source, l.env)
	}
	if found := problems.GetErrors(); len(found) > 0 {
		return nil, mistake(found[0].Location, strings.TrimSuffix(found[0].Message, " (in container '')"))
	}
	if t := tree.GetType(tree.Expr().ID()); t.Kind() != types.BoolKind {
		return nil, fmt.Errorf("the expression must be true or false, but its type is %v; compare it, as in args.force == true", t)
	}
	c := compiler{library: l, tree: tree}
	c.program.root = c.compile(tree.Expr())
	if c.err != nil {
		return nil, c.err
	}
	return new(c.program), nil
}

func mistake(at common.Location, message string) error {
	switch {
	case at.Line() < 1:
		return fmt.Errorf("in the expression: %s", message)
	case at.Line() == 1:
		return fmt.Errorf("at character %d of the expression: %s", max(at.Column(), 0)+1, message)
	default:
		return fmt.Errorf("at line %d, character %d of the expression: %s", at.Line(), at.Column()+1, message)
	}
}

// Eval evaluates the expression. An error means that it is unanswerable, and never quotes a variable.
func (p *Program) Eval(variables Variables) (holds bool, err error) {
	r := &run{Variables: variables}
	err = attempt(func() { holds = r.truth(p.root(r)) })
	return holds, err
}

// run is one evaluation.
type run struct {
	Variables
	now    value
	locals []value // of the macros under way
	steps  int
}

// doubt ends an evaluation at once, as a panic that attempt recovers, so that no operator can drop it.
type doubt string

func (d doubt) Error() string { return string(d) }

func attempt(evaluate func()) (err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			d, ok := thrown.(doubt)
			if !ok {
				panic(thrown)
			}
			err = d
		}
	}()
	evaluate()
	return nil
}

func (r *run) spend(steps int) {
	r.steps += steps
	if r.steps > maxSteps {
		panic(doubt("it takes too much work; send fewer or shorter values"))
	}
}

func (r *run) spendText(length int) { r.spend(1 + length/bytesPerStep) }

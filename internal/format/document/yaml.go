package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// yamlConverter shares the nodes of an alias, and only counts what expanding it would cost.
type yamlConverter struct {
	file    *File
	anchors map[*yaml.Node]anchored
	size    int
}

type anchored struct {
	node *Node
	size int
}

type yamlError struct {
	at Position
	error
}

func (f *File) parseYAML() *Node {
	root, err := f.convertYAML()
	if err == nil {
		return root
	}
	if load, ok := errors.AsType[*yaml.LoadError](err); ok {
		at, message := Position{load.Mark.Line, load.Mark.Column}, strings.TrimSpace(load.Message+" "+load.ContextMsg)
		if offset := bytes.IndexFunc(f.text, isControl); at.Line == 0 && offset >= 0 { // the parser gives these no place
			at = newLocator(f.text).at(offset)
		}
		f.Errorf(at, "invalid YAML: %s%s", message, f.yamlHint(at, message))
	} else {
		located, _ := errors.AsType[yamlError](err)
		f.Errorf(located.at, "invalid YAML: %v", err)
	}
	return nil
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

func (f *File) convertYAML() (root *Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(f.text))
	c := yamlConverter{file: f, anchors: map[*yaml.Node]anchored{}}
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		for _, content := range doc.Content {
			n, err := c.convert(content, 0)
			switch {
			case err != nil:
				return nil, err
			case n.Kind == Empty:
			case root != nil:
				return nil, yamlError{n.Position, errors.New("a second document starts here; a file holds one")}
			default:
				root = n
			}
		}
	}
}

func (c *yamlConverter) convert(y *yaml.Node, depth int) (n *Node, err error) {
	at, before := Position{y.Line, y.Column}, c.size
	if depth > maxDepth {
		return nil, yamlError{at, errTooDeep}
	}
	if y.Kind == yaml.AliasNode {
		target, ok := c.anchors[y.Alias]
		if !ok {
			return nil, yamlError{at, fmt.Errorf("the alias *%s is inside its own anchor", y.Value)}
		}
		c.size += target.size
		if c.size > MaxSize {
			return nil, yamlError{at, fmt.Errorf("its aliases expand the file past the limit of %d MiB", MaxSize>>20)}
		}
		return target.node, nil
	}

	c.size += len(y.Value) + 1
	children := make([]*Node, len(y.Content))
	for i, child := range y.Content {
		if children[i], err = c.convert(child, depth+1); err != nil {
			return nil, err
		}
	}
	n = &Node{Position: at}
	switch tag := y.ShortTag(); {
	case y.Kind == yaml.SequenceNode && tag == "!!seq":
		n.Kind, n.Items = List, children
	case y.Kind == yaml.MappingNode && tag == "!!map":
		n.Kind, n.Fields = Map, c.fields(y, children)
	case y.Kind != yaml.ScalarNode || !setScalar(n, tag, y.Value):
		return nil, yamlError{at, fmt.Errorf("the tag %s is not supported; quote the value if it is text", tag)}
	}
	if y.Style == 0 && inCurlyQuotes(y.Value) {
		c.file.Errorf(at, `curly quotes would be part of the text, so that it matches nothing; write straight ones (")`)
	}
	if y.Anchor != "" {
		c.anchors[y] = anchored{n, c.size - before}
	}
	return n, nil
}

func inCurlyQuotes(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	return strings.ContainsRune(curlyQuotes, first) && strings.ContainsRune(curlyQuotes, last)
}

func setScalar(n *Node, tag, text string) bool {
	n.Text = text
	switch tag {
	case "!!str", "!!timestamp", "!!merge":
		n.Kind = String
	case "!!int", "!!float":
		n.Kind = Number
	case "!!bool":
		n.Kind = Bool
	case "!!null":
		if text == "" {
			n.Kind = Empty
		}
	default:
		return false
	}
	return true
}

// fields pairs keys with values. A map's own keys win over those that << merges in.
func (c *yamlConverter) fields(y *yaml.Node, children []*Node) []Field {
	var own, merged []Field
	for i := 0; i+1 < len(children); i += 2 {
		key, value := children[i], children[i+1]
		switch {
		case y.Content[i].ShortTag() == "!!merge":
			for _, source := range c.file.Items(value) {
				merged = append(merged, c.file.Fields(source)...)
			}
		case key.Kind == List || key.Kind == Map:
			c.file.Errorf(key.Position, "a key must be text; quote it")
		default:
			own = append(own, Field{key, value})
		}
	}
	own = c.file.distinct(own)
	if len(merged) == 0 {
		return own
	}
	taken := map[string]bool{}
	all := make([]Field, 0, len(own)+len(merged))
	for _, field := range append(own, merged...) {
		if !taken[field.Key.Text] {
			taken[field.Key.Text], all = true, append(all, field)
		}
	}
	return all
}

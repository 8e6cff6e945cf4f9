package filter

import (
	"fmt"
	"strings"
)

type operator uint8

// Each operator stands beside its negation.
const (
	and operator = iota
	or
	in
	notIn
	less
	atLeast
	greater
	atMost
	isNull
	notNull
)

func (op operator) negated(negate bool) operator {
	if negate {
		return op ^ 1
	}
	return op
}

var comparisons = map[string]operator{
	"=": in, "==": in, "!=": notIn, "<>": notIn, "<": less, ">=": atLeast, ">": greater, "<=": atMost,
}

// node is a parsed condition, with every NOT pushed down into its operators.
type node struct {
	op       operator
	children []*node // and, or
	column   string
	literals []string
}

type parser struct {
	tokens []token
	depth  int
}

func (p *parser) take() token {
	next := p.tokens[0]
	if next.kind != end {
		p.tokens = p.tokens[1:]
	}
	return next
}

// accept takes the next token if it is the given keyword or symbol.
func (p *parser) accept(text string) bool {
	next := p.tokens[0]
	if (next.kind != word && next.kind != symbol) || !strings.EqualFold(next.text, text) {
		return false
	}
	p.take()
	return true
}

func (p *parser) expect(text string) error {
	if !p.accept(text) {
		return fmt.Errorf("expected %s but found %s", text, p.tokens[0])
	}
	return nil
}

func (p *parser) disjunction(negate bool) (*node, error) {
	return p.series("OR", or, negate, func(negate bool) (*node, error) {
		return p.series("AND", and, negate, p.term)
	})
}

func (p *parser) series(keyword string, op operator, negate bool, operand func(bool) (*node, error)) (*node, error) {
	series := &node{op: op.negated(negate)}
	for ok := true; ok; ok = p.accept(keyword) {
		child, err := operand(negate)
		if err != nil {
			return nil, err
		}
		series.children = append(series.children, child)
	}
	if len(series.children) == 1 {
		return series.children[0], nil
	}
	return series, nil
}

func (p *parser) term(negate bool) (*node, error) {
	for p.accept("NOT") {
		negate = !negate
	}
	if !p.accept("(") {
		return p.predicate(negate)
	}
	p.depth++
	if p.depth > maxDepth {
		return nil, fmt.Errorf("parentheses are nested more than %d deep; flatten the condition", maxDepth)
	}
	inner, err := p.disjunction(negate)
	if err != nil {
		return nil, err
	}
	p.depth--
	return inner, p.expect(")")
}

func (p *parser) predicate(negate bool) (*node, error) {
	column, err := p.column()
	if err != nil {
		return nil, err
	}
	if p.accept("IS") {
		return &node{op: isNull.negated(negate != p.accept("NOT")), column: column}, p.expect("NULL")
	}
	if op, ok := comparisons[p.tokens[0].text]; ok && p.tokens[0].kind == symbol {
		p.take()
		literal, err := p.literal()
		return &node{op: op.negated(negate), column: column, literals: []string{literal}}, err
	}
	negate = negate != p.accept("NOT")
	switch {
	case p.accept("IN"):
		return p.list(&node{op: in.negated(negate), column: column})
	case p.accept("BETWEEN"):
		return p.between(column, negate)
	}
	return nil, fmt.Errorf("expected a comparison, IN, BETWEEN or IS NULL after %s but found %s", column, p.tokens[0])
}

func (p *parser) list(n *node) (*node, error) {
	if err := p.expect("("); err != nil {
		return nil, err
	}
	for ok := true; ok; ok = p.accept(",") {
		literal, err := p.literal()
		if err != nil {
			return nil, err
		}
		n.literals = append(n.literals, literal)
	}
	return n, p.expect(")")
}

func (p *parser) between(column string, negate bool) (*node, error) {
	low, err := p.literal()
	if err != nil {
		return nil, err
	}
	if err := p.expect("AND"); err != nil {
		return nil, err
	}
	high, err := p.literal()
	return &node{op: and.negated(negate), children: []*node{
		{op: atLeast.negated(negate), column: column, literals: []string{low}},
		{op: atMost.negated(negate), column: column, literals: []string{high}},
	}}, err
}

func (p *parser) column() (string, error) {
	var parts []string
	for ok := true; ok; ok = p.accept(".") {
		part := p.take()
		if part.kind != word && part.kind != quotedName {
			return "", fmt.Errorf("expected a column's name but found %s", part)
		}
		parts = append(parts, part.text)
	}
	return strings.Join(parts, "."), nil
}

// literal returns a value's text. Its type is the column's, so a prefix such as
// DATE adds nothing.
func (p *parser) literal() (string, error) {
	typed := p.accept("DATE") || p.accept("TIME") || p.accept("TIMESTAMP") || p.accept("TIMESTAMP_NTZ") || p.accept("X")
	value := p.take()
	isBoolean := value.kind == word && (strings.EqualFold(value.text, "true") || strings.EqualFold(value.text, "false"))
	switch {
	case value.kind == stringLiteral, !typed && (value.kind == number || isBoolean):
		return value.text, nil
	case value.kind == word && strings.EqualFold(value.text, "null"):
		return "", fmt.Errorf("nothing compares with %s; write IS NULL", value)
	default:
		return "", fmt.Errorf("expected a value but found %s; text and dates go in 'single quotes'", value)
	}
}

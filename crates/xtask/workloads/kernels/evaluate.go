// Evaluates a tree of expressions through an interface.

package main

import "fmt"

type Term interface{ value(int) int }
type Number struct{ number int }
type Input struct{ shift uint }
type Sum struct{ left, right Term }
type Product struct{ left, right Term }

func (term *Number) value(x int) int  { return term.number }
func (term *Input) value(x int) int   { return x >> term.shift }
func (term *Sum) value(x int) int     { return term.left.value(x) + term.right.value(x) }
func (term *Product) value(x int) int { return term.left.value(x) * term.right.value(x) }

func grow(depth, seed int) Term {
	if depth == 0 && seed%3 == 0 {
		return &Input{uint(seed & 7)}
	}
	if depth == 0 {
		return &Number{seed}
	}
	left, right := grow(depth-1, seed*2+1), grow(depth-1, seed+5)
	if depth%2 == 0 {
		return &Sum{left, right}
	}
	return &Product{left, right}
}

func main() {
	term, total := grow(6, 1), 0
	for x := range argument(1500000) {
		total += term.value(x)
	}
	fmt.Println(total)
}

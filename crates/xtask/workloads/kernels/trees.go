// Builds and drops millions of tree nodes while one tree stays alive, and checks every count.

package main

import "fmt"

type Node struct{ left, right *Node }

func build(depth int) *Node {
	if depth == 0 {
		return &Node{nil, nil}
	}
	return &Node{build(depth - 1), build(depth - 1)}
}

func (node *Node) count() int {
	if node.left == nil {
		return 1
	}
	return 1 + node.left.count() + node.right.count()
}

func nodes(depth int) int { return (2 << depth) - 1 }

func assert(holds bool) {
	if !holds {
		panic("the assertion failed")
	}
}

func main() {
	most := argument(19)
	kept := build(most)
	for depth := 2; depth <= most; depth += 3 {
		trees, total := 1<<(most-depth+2), 0
		for range trees {
			total += build(depth).count()
		}
		assert(total == trees*nodes(depth))
		fmt.Printf("%d trees of depth %d: %d nodes\n", trees, depth, total)
		kept.left.left = build(most - 2)
	}
	assert(kept.count() == nodes(most))
	fmt.Printf("the kept tree has %d nodes\n", kept.count())
}

// Moves eight bodies under gravity, with vectors as values.

package main

import (
	"fmt"
	"math"
)

type Vector struct{ x, y, z float64 }

type Body struct {
	place, speed Vector
	mass         float64
}

func plus(a, b Vector, scale float64) Vector {
	return Vector{a.x + b.x*scale, a.y + b.y*scale, a.z + b.z*scale}
}

func advance(bodies []Body, time float64) {
	for i := range bodies {
		for j := i + 1; j < len(bodies); j++ {
			gap := plus(bodies[i].place, bodies[j].place, -1)
			square := gap.x*gap.x + gap.y*gap.y + gap.z*gap.z + 1
			pull := time / (square * math.Sqrt(square))
			bodies[i].speed = plus(bodies[i].speed, gap, -bodies[j].mass*pull)
			bodies[j].speed = plus(bodies[j].speed, gap, bodies[i].mass*pull)
		}
	}
	for i := range bodies {
		bodies[i].place = plus(bodies[i].place, bodies[i].speed, time)
	}
}

func main() {
	bodies := make([]Body, 8)
	for i := range bodies {
		n := float64(i)
		bodies[i] = Body{Vector{3 * n, n * n, -n}, Vector{}, 1 + n}
	}
	for range argument(2000000) {
		advance(bodies, 0.00001)
	}
	fmt.Println(int(bodies[0].place.y * 10000))
}

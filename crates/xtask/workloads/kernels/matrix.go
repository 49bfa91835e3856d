// Multiplies matrices that are slices of rows.

package main

import "fmt"

func matrix(size, seed int) [][]float64 {
	rows := make([][]float64, size)
	for i := range size {
		rows[i] = make([]float64, size)
		for j := range size {
			rows[i][j] = float64((i*seed+j)%17 - 8)
		}
	}
	return rows
}

func multiply(a, b [][]float64) [][]float64 {
	product := make([][]float64, len(a))
	for i := range a {
		row, sums := a[i], make([]float64, len(a))
		for k := range row {
			factor, other := row[k], b[k]
			for j := range sums {
				sums[j] += factor * other[j]
			}
		}
		product[i] = sums
	}
	return product
}

func main() {
	size, total := argument(400), 0.0
	for round := 1; round < 11; round++ {
		product := multiply(matrix(size, round), matrix(size, round+2))
		for i := range size {
			total += product[i][i]
		}
	}
	fmt.Printf("%.9f\n", total)
}

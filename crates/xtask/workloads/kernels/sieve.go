// Counts primes with the sieve of Eratosthenes, many times.

package main

import "fmt"

func countPrimes(limit int) int {
	isComposite, count := make([]bool, limit), 0
	for number := 2; number < len(isComposite); number++ {
		if !isComposite[number] {
			count++
			for multiple := 2 * number; multiple < len(isComposite); multiple += number {
				isComposite[multiple] = true
			}
		}
	}
	return count
}

func main() {
	total := 0
	for round := range argument(300) {
		total += countPrimes(500000 + round)
	}
	fmt.Println(total)
}

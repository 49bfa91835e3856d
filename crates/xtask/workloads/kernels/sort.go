// Sorts by quicksort, through subslices and a closure that compares.

package main

import "fmt"

func sort(items []int, less func(int, int) bool) {
	for len(items) > 1 {
		pivot, low, high := items[len(items)/2], 0, len(items)-1
		for low <= high {
			for less(items[low], pivot) {
				low++
			}
			for less(pivot, items[high]) {
				high--
			}
			if low <= high {
				items[low], items[high] = items[high], items[low]
				low++
				high--
			}
		}
		sort(items[:high+1], less)
		items = items[low:]
	}
}

func main() {
	items, state, hash := make([]int, argument(1000000)), 1, 0
	for range 4 {
		for i := range items {
			state = state*6364136223846793005 + 1442695040888963407
			items[i] = state >> 20
		}
		key := state >> 24
		sort(items, func(a, b int) bool { return a^key < b^key })
		for _, item := range items {
			hash = hash*31 + item
		}
	}
	fmt.Println(hash)
}

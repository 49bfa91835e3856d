// What Brook's runtime gives every kernel.

package main

import (
	"os"
	"strconv"
)

func argument(fallback int) int {
	if len(os.Args) < 2 {
		return fallback
	}
	number, _ := strconv.Atoi(os.Args[1])
	return number
}

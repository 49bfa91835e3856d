// Counts keys in a hash table with chains, which grows.

package main

import "fmt"

type Entry struct {
	key, count int
	next       *Entry
}

type Table struct {
	buckets []*Entry
	size    int
}

func bucket(key int, buckets []*Entry) int {
	return (key * 0x1e3779b97f4a7c15) >> 32 & (len(buckets) - 1)
}

func (table *Table) grow() {
	buckets := make([]*Entry, 2*len(table.buckets))
	for _, entry := range table.buckets {
		for entry != nil {
			next, at := entry.next, bucket(entry.key, buckets)
			entry.next = buckets[at]
			buckets[at] = entry
			entry = next
		}
	}
	table.buckets = buckets
}

func (table *Table) count(key int) int {
	at := bucket(key, table.buckets)
	for entry := table.buckets[at]; entry != nil; entry = entry.next {
		if entry.key == key {
			entry.count++
			return entry.count
		}
	}
	table.buckets[at] = &Entry{key, 1, table.buckets[at]}
	table.size++
	if table.size > len(table.buckets) {
		table.grow()
	}
	return 1
}

func main() {
	keys, state, total := argument(400000), 1, 0
	for range 40 {
		table := &Table{make([]*Entry, 4), 0}
		for range keys {
			state = state*6364136223846793005 + 1442695040888963407
			total += table.count((state >> 33 & 0xffffff) % (keys / 8))
		}
	}
	fmt.Println(total)
}

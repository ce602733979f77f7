// Two goroutines count in neighbouring elements of one array.
package main

import (
	"sync"
	"sync/atomic"
)

var counts [8]uint64

//go:noinline
func count(own int) {
	for i := 0; i < 30000000; i++ {
		atomic.AddUint64(&counts[own], 1)
	}
}

func main() {
	var all sync.WaitGroup
	for n := 0; n < 2; n++ {
		all.Add(1)
		go func(own int) {
			defer all.Done()
			count(own)
		}(n)
	}
	all.Wait()
}

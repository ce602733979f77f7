// Goroutines repeat one computation that grows their stacks. Each line of input gets the rounds and the wrong ones.
package main

import (
	"bufio"
	"fmt"
	"os"
	_ "os/user" // With this the program is linked with libc, which can be probed.
	"sync/atomic"
	"time"
)

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 1
	}
	return (descend(depth-1)*31 + len(fmt.Sprint(depth))) % 1000003
}

func main() {
	expected := descend(500)
	var rounds, wrong int64
	go func() {
		for results := make(chan int); ; time.Sleep(time.Millisecond) {
			for i := 0; i < 4; i++ {
				go func() { results <- descend(500) }()
			}
			for i := 0; i < 4; i++ {
				if <-results != expected {
					atomic.AddInt64(&wrong, 1)
				}
			}
			atomic.AddInt64(&rounds, 1)
		}
	}()
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(atomic.LoadInt64(&rounds), atomic.LoadInt64(&wrong))
	}
}

// A Go program with cgo, as ollama is. It computes on all CPUs for as many seconds as its argument
// says, and prints the same figures as bench-requests. With no argument it prints how many CPUs it
// and a child of it count.
package main

// #include <stdlib.h>
import "C"

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sort"
	"sync"
	"time"
)

func serve() {
	var parts sync.WaitGroup
	for i := 0; i < 2; i++ {
		parts.Add(1)
		go func() {
			defer parts.Done()
			value := uint64(1)
			for step := 0; step < 1000000; step++ {
				value = (value^value>>29)*0xbf58476d1ce4e5b9 + 1
			}
			C.srand(C.uint(value))
		}()
	}
	parts.Wait()
}

func main() {
	if len(os.Args) < 2 {
		for start := time.Now(); time.Since(start) < time.Second; {
			serve()
		}
		child, _ := exec.Command("nproc").Output()
		fmt.Print(runtime.NumCPU(), " ", string(child))
		return
	}
	length, _ := time.ParseDuration(os.Args[1] + "s")
	var latencies []int
	for start := time.Now(); time.Since(start) < length; {
		began := time.Now()
		serve()
		latencies = append(latencies, int(time.Since(began)))
	}
	sort.Ints(latencies)
	count := len(latencies)
	fmt.Println(float64(count)/length.Seconds(), latencies[count/2], latencies[count*99/100])
}

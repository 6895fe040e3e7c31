package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// watchMemory samples a process and all below it, twice a second, until peak is called. It needs Linux.
func watchMemory(pid int) (peak func() (megabytes float64)) {
	result := make(chan float64)
	go func() {
		for ticks, most := time.Tick(time.Second/2), 0.0; ; {
			select {
			case <-ticks:
				most = max(most, megabytesBelow(fmt.Sprint(pid)))
			case result <- most:
				return
			}
		}
	}()
	return func() float64 { return <-result }
}

// megabytesBelow sums proportional sizes, so that a program that many run counts once.
func megabytesBelow(root string) (total float64) {
	children := map[string][]string{}
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		parent := valueIn(file, "PPid:")
		children[parent] = append(children[parent], filepath.Base(filepath.Dir(file)))
	}
	for queue := []string{root}; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		var kilobytes float64
		_, _ = fmt.Sscan(valueIn("/proc/"+queue[0]+"/smaps_rollup", "Pss:"), &kilobytes) // it may have ended
		total += kilobytes / 1024
	}
	return total
}

func valueIn(file, name string) string {
	text, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(text), "\n"+name)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

package parallel

import (
	"runtime"
	"slices"
	"sync"
	"testing"
)

func TestMapKeepsTheOrder(t *testing.T) {
	for _, n := range []int{0, 1, 2, 1000} {
		var items, want []int
		for i := range n {
			items, want = append(items, i), append(want, i*i)
		}
		if got := Map(items, func(i int) int { return i * i }); !slices.Equal(got, want) {
			t.Errorf("%d items gave %v", n, got)
		}
	}
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for faulty := range 2 {
		var both sync.WaitGroup // so that each item has a goroutine of its own
		both.Add(2)
		func() {
			defer func() {
				if got := recover(); got != "fault" {
					t.Errorf("item %d: recovered %v", faulty, got)
				}
			}()
			Map([]int{0, 1}, func(i int) int {
				both.Done()
				both.Wait()
				if i == faulty {
					panic("fault")
				}
				return i
			})
		}()
	}
}

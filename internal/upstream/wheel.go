package upstream

import (
	"math"
	"math/bits"
	"slices"
)

// wheel is weighted round robin with no state but a count of turns. Each entry owns an arc as long
// as its weight, and each turn moves on by a stride that is coprime with the whole: so one lap gives
// every entry exactly its weight. A stride near the golden section spreads an entry's turns evenly.
type wheel struct {
	ends   []uint64
	stride uint64
}

// weightScale makes weights whole. It is divisible by each number up to 16.
const weightScale = 720720

func newWheel(weights []float64) wheel {
	w := wheel{ends: make([]uint64, len(weights)), stride: 1}
	var divisor, total uint64
	for i, weight := range weights {
		w.ends[i] = max(1, uint64(math.Round(weight*weightScale)))
		divisor = gcd(divisor, w.ends[i])
	}
	for i := range w.ends {
		total += w.ends[i] / divisor
		w.ends[i] = total
	}
	if total > uint64(len(weights)) {
		for w.stride = uint64(float64(total) / math.Phi); gcd(w.stride, total) != 1; {
			w.stride++
		}
	}
	return w
}

// at returns the entry whose turn it is.
func (w *wheel) at(turn uint64) int {
	high, low := bits.Mul64(turn, w.stride)
	i, _ := slices.BinarySearch(w.ends, bits.Rem64(high, low, w.ends[len(w.ends)-1])+1)
	return i
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

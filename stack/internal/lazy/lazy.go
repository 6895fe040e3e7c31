// Package lazy keeps results that are computed once, by the first goroutine that asks.
// The others wait for it, so a computation must not ask for its own result.
package lazy

import (
	"sync"
	"sync/atomic"
)

// A Value is computed by the first who asks for it.
type Value[V any] struct {
	once  sync.Once
	done  atomic.Bool
	value V
}

func (l *Value[V]) Get(compute func() V) V {
	l.once.Do(func() {
		l.value = compute()
		l.done.Store(true)
	})
	return l.value
}

// A Fallible is a [Value] that keeps an error too.
type Fallible[V any] struct {
	once  sync.Once
	value V
	err   error
}

func (f *Fallible[V]) Get(compute func() (V, error)) (V, error) {
	f.once.Do(func() { f.value, f.err = compute() })
	return f.value, f.err
}

// A Map holds a lazy value for each key.
type Map[K comparable, V any] struct{ entries sync.Map }

func (m *Map[K, V]) Get(key K, compute func() V) V {
	entry, ok := m.entries.Load(key)
	if !ok {
		entry, _ = m.entries.LoadOrStore(key, &Value[V]{})
	}
	return entry.(*Value[V]).Get(compute)
}

// Peek returns a value only if it has been computed.
func (m *Map[K, V]) Peek(key K) (value V, ok bool) {
	if entry, found := m.entries.Load(key); found && entry.(*Value[V]).done.Load() {
		return entry.(*Value[V]).value, true
	}
	return value, false
}

// A FallibleMap holds a [Fallible] for each key.
type FallibleMap[K comparable, V any] struct{ entries sync.Map }

func (m *FallibleMap[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	entry, _ := m.entries.LoadOrStore(key, &Fallible[V]{})
	return entry.(*Fallible[V]).Get(compute)
}

package registry

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/candor-init/candor/kubernetes/internal/inject"
)

const (
	cacheSize = 1000
	// freshFor is short because a tag can move to an image with another ENTRYPOINT.
	freshFor = 5 * time.Minute
	// retryAfter spares a registry that fails, and the pods that would wait for it.
	retryAfter = 10 * time.Second
)

// Cache reads each image once for all who ask at the same time, and remembers the answer.
type Cache struct {
	mutex   sync.Mutex
	entries *lru.Cache
}

// Key has all that an answer depends on. So what one namespace's login has read is never shown to another.
type Key struct{ Image, Architecture, Login string }

// entry is one attempt to read an image. Only done and earlier may be used until done is closed.
type entry struct {
	done    chan struct{}
	earlier *inject.ImageCommand // from the last attempt that succeeded
	command *inject.ImageCommand
	err     error
	expires time.Time
}

func NewCache() *Cache { return &Cache{entries: lru.New(cacheSize)} }

// Get calls read unless it has a fresh answer. The read outlasts ctx, so that a slow registry's answer is there for the next pod.
// An old answer serves while the registry gives no new one: an outage of a registry must not take candor from a pod that is replaced.
func (c *Cache) Get(ctx context.Context, key Key, read func(context.Context) (inject.ImageCommand, error)) (inject.ImageCommand, error) {
	e := c.attempt(key, read)
	command, err := e.earlier, error(nil)
	select {
	case <-e.done:
		command, err = e.command, e.err
	case <-ctx.Done():
		err = explain("its registry", context.DeadlineExceeded)
	}
	if command == nil {
		return inject.ImageCommand{}, err
	}
	return *command, nil
}

// attempt returns the attempt that is under way or still fresh, or else starts one.
func (c *Cache) attempt(key Key, read func(context.Context) (inject.ImageCommand, error)) *entry {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e := &entry{done: make(chan struct{})}
	if found, exists := c.entries.Get(key); exists {
		last := found.(*entry)
		if last.expires.IsZero() || time.Now().Before(last.expires) {
			return last
		}
		e.earlier = last.command
	}
	c.entries.Add(key, e)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
		defer cancel()
		command, err := read(ctx)
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if e.command, e.err, e.expires = &command, err, time.Now().Add(freshFor); err != nil {
			e.command, e.expires = e.earlier, time.Now().Add(retryAfter)
		}
		close(e.done)
	}()
	return e
}

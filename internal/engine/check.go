package engine

import "fmt"

// Check returns an error if the cache or its store is inconsistent. It is for tests, when no call is running.
func (c *Cache[V]) Check() error {
	s := c.store
	if err := s.memory.Check(); err != nil {
		return err
	}
	stats := s.Stats()
	var bytes int64
	for _, cache := range stats.Caches {
		bytes += cache.Bytes
	}
	if bytes != stats.Bytes {
		return fmt.Errorf("the caches count %d bytes, and memory %d", bytes, stats.Bytes)
	}
	c.callbacks.mu.Lock()
	defer c.callbacks.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.flights) > 0 || len(c.callbacks.last) > 0 {
		return fmt.Errorf("cache %q has %d loads and %d callbacks left", c.name, len(c.flights), len(c.callbacks.last))
	}
	return nil
}

package journal

import (
	"cmp"
	"context"
	"time"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A store checks a journal, and does not read it. Read is for programs that follow the log themselves, and for a store
// whose Log hides the journal behind a wrapper.
const (
	// readEvery is how often a waiting Read asks the database, unless Poll says otherwise.
	readEvery = 20 * time.Millisecond
	// compareEvery is how often it compares the catalog with its fingerprint.
	compareEvery = 300 * time.Millisecond
)

// readState is what Read remembers from one call to the next.
type readState struct {
	polled     time.Time // when it last asked the database
	compared   time.Time // when it last compared the catalog
	comparedIn uint64    // the epoch at that time
}

// Read returns the touches that follow after, with one scope for each record. It numbers what has been committed first.
func (j *Journal) Read(ctx context.Context, after touch.Position, wait time.Duration) (touch.Page, error) {
	for deadline := time.Now().Add(wait); ; {
		if err := sqlrun.Sleep(ctx, min(time.Until(deadline), j.untilPoll(after))); err != nil {
			return touch.Page{}, err
		}
		page, err := j.readPage(ctx, after)
		if err != nil || page.Head != after || !time.Now().Before(deadline) {
			return page, err
		}
	}
}

// untilPoll returns how long a reader that can wait should do so before it asks the database. A busy database has new
// touches at every moment, and a reader that asked again at once would take a core from the writers.
func (j *Journal) untilPoll(after touch.Position) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if after != j.delivered {
		return 0
	}
	return cmp.Or(j.poll, readEvery) - time.Since(j.reading.polled)
}

func (j *Journal) readPage(ctx context.Context, after touch.Position) (touch.Page, error) {
	for numbered := false; ; {
		c, err := j.Check(ctx, after, "")
		if err != nil {
			return touch.Page{}, err
		}
		changed, err := j.compareIfDue(ctx, c.Head.Epoch)
		if err != nil {
			return touch.Page{}, err
		}
		pending := len(c.Unnumbered) > 0 || c.Incomplete || c.From.Seq+uint64(len(c.Numbered)) < c.Head.Seq
		if changed || pending && !numbered {
			if err := j.Number(ctx); err != nil {
				return touch.Page{}, err
			}
			numbered = true
			continue
		}
		page := touch.Page{From: c.From, Head: c.Head}
		for _, change := range c.Numbered {
			page.Scopes = append(page.Scopes, api.Scope(oneScope(change)))
		}
		return page, nil
	}
}

// compareIfDue compares the catalog now and then, and before the first page of each epoch. A value that was loaded
// before its epoch had a fingerprint could miss a change.
func (j *Journal) compareIfDue(ctx context.Context, epoch uint64) (changed bool, err error) {
	j.mu.Lock()
	j.reading.polled = time.Now()
	due := epoch != j.reading.comparedIn || time.Since(j.reading.compared) >= compareEvery
	j.mu.Unlock()
	if !due {
		return false, nil
	}
	if changed, err = j.Compare(ctx); err != nil {
		return false, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.reading.compared = time.Now()
	j.reading.comparedIn = epoch
	return changed, nil
}

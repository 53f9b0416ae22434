package simulation

import "slices"

var plantedBugs = slices.Concat(loadBugs, waiterBugs, memoryBugs, fleetBugs, batcherBugs, leaseBugs, verificationBugs, databaseBugs)

var loadBugs = []bug{
	wrongValue("a load is stamped at its end", "internal/engine/finish.go",
		"it.AsOf = «b.outermostStart.Tick»", "b.c.store.touches.Head()"),
	wrongValue("a remote value is stamped at the end of its load", "internal/engine/changes.go",
		"out, «b.outermostStart.Position»)", "b.c.store.touches.Now().Position"),
	wrongStatement("a nested load counts touches from its own start", "internal/engine/batch.go",
		"«b.outermostStart = outer.outermostStart»", ""),
	wrongValue("a refresh counts touches from its own start", "internal/engine/background.go",
		"b.outermostStart = «w.outermostStart»", "plantedValue(w.Refresh, b.outermostStart, w.outermostStart)"),
	wrongValue("a loader that has timed out starts a refresh", "internal/engine/fetch/operation.go",
		"len(stale) > 0 && «ctx.Err() == nil»", "true"),
	wrongStatement("a hit propagates nothing", "internal/engine/hit.go",
		"«c.propagate(r, k, h.deps())»", ""),
	wrongStatement("a tree node drops its children's dependencies", "internal/engine/unfold/unfold.go",
		"«w.batch.AddPart(n.Load, child.Item)»", ""),
	wrongStatement("a value is as young as its own load, whatever it encloses", "internal/validity/deps/deps.go",
		"«d.LoadedAt = min(d.LoadedAt, other.LoadedAt)»", ""),
	wrongValue("what is declared under ForKey is dropped", "internal/validity/deps/collector.go",
		"«c.pool.Merge(common, own[i].SoFar())»", "common"),
	wrongValue("a write of a part does not reach the whole", "internal/engine/parts.go",
		"«!k.Prefix().Versioned() && !c.loadsOnly»", "false"),
	wrongValue("the answers of a loader that failed are stored", "internal/engine/fetch/operation.go",
		"if «stoppedEarly» &&", "false"),
	wrongValue("ForKey narrows nothing", "internal/engine/request.go",
		"c.collector = «r.collector.ForKey(k)»", "r.collector"),
}

var waiterBugs = []bug{
	wrongStatement("a waiter drops the load's dependencies", "internal/engine/wait.go",
		"«it.outcome = *result»", "it.Value, it.Found, it.Err = result.Value, result.Found, result.Err"),
	wrongValue("a waiter takes a load from before a touch", "internal/validity/loads.go",
		"if «l.AsOf >= read.Tick» &&", "true"),
	wrongValue("a waiter takes a DontStore value", "internal/validity/loads.go",
		"if «l.Private()» {", "false"),
	wrongValue("a waiter takes an expired value", "internal/validity/loads.go",
		"«l.Expires <= read.Time»", "false"),
	wrongValue("a waiter ignores MaxLag", "internal/validity/loads.go",
		"return «r.withinLag(s, l.LoadedAt, read.Time)»", "true"),
	wrongValue("a waiter ignores the touches that end an outage", "internal/validity/loads.go",
		"«r.young(s, l.LoadedAt, read.Time)»", "r.withinLag(s, l.LoadedAt, read.Time)"),
	wrongValue("a waiter gets the cancellation of the loading caller", "internal/engine/fetch/operation.go",
		"it.Abandoned = «canceled»", "false"),
	wrongValue("loads wait for each other in a cycle", "internal/engine/flight/graph.go",
		"if «needed[c]» {", "c == s.owner"),
}

var memoryBugs = []bug{
	wrongStatement("Set does not beat a running load", "internal/engine/write.go",
		"«c.calls.Forget(&w.Key)»", ""),
	wrongValue("Set takes a key that was outdated during the call", "internal/engine/write.go",
		"return «!s.rules.Key(k).Valid()» ||", "false"),
	wrongValue("StaleFor extends a hard deadline", "internal/validity/validity.go",
		"«min(expires.Add(grace), hard)»", "expires.Add(grace)"),
	wrongValue("what encloses a stale value is stored", "internal/engine/claim.go",
		"it.Restriction = «enclosesStale»", "nil"),
	wrongValue("Jitter lengthens the TTL", "internal/engine/cache.go",
		"«ttl - rand.N(min(c.durations.Jitter, ttl))»", "ttl + rand.N(c.durations.Jitter)"),
	wrongValue("memory skips the horizon check", "internal/validity/touch/table.go",
		"case «possible > after»:", "false"),
	wrongStatement("forgetting touches does not move the horizon", "internal/validity/touch/page.go",
		"«t.horizon = max(t.horizon, forgotten.Tick)»", ""),
}

var fleetBugs = []bug{
	wrongValue("a hit ignores MaxLag", "internal/validity/validity.go",
		"if «lagged» {", "false"),
	wrongValue("a remote without a log is taken for a single process", "internal/engine/cache.go",
		"Unheard.Store(«s.feed.Log == nil»)", "false"),
	wrongStatement("a new epoch outdates nothing in memory", "internal/validity/touch/table.go",
		"«t.reset.Store(tick)»", ""),
	wrongValue("the remote skips the horizon check", "internal/validity/touch/log.go",
		"«at.Seq < t.logHorizon»", "false"),
	wrongValue("the remote ignores touches that are not yet in the log", "internal/validity/touch/log.go",
		"«t.pending[scope.Hash] > 0»", "false"),
	wrongStatement("the remote ignores touches that were not read back", "internal/validity/feed/send.go",
		"«f.unplaced++\n\tf.Table.PendEverything()»", ""),
	wrongStatement("a failed touch is not sent again", "internal/validity/feed/send.go",
		"«f.queue(scopes)»\n\t\t\treturn nil, err\n", "f.Table.Settle(scopes...)"),
	wrongStatement("a process never trusts the remote again", "internal/validity/feed/follow.go",
		"«f.Table.Settle(touch.Everything)»", ""),
	wrongValue("the checksum is not checked", "internal/remote/envelope.go",
		"«binary.BigEndian.Uint64(b[end:]) != checksum(remoteKey, b[:end])»", "false"),
	wrongValue("a deadline from the remote is read by another clock than it was written by", "internal/clock/clock.go",
		"c.At(«t.Add(-time.Duration(c.skew.Load()))»)", "t"),
}

var batcherBugs = []bug{
	wrongStatement("a batch counts touches from its first caller", "internal/engine/background.go",
		"«w.outermostStart.Stamp = b.outermostStart.Stamp»", ""),
	wrongValue("a caller takes a value that was made from a record of before a touch", "internal/engine/background.go",
		"«b.c.store.rules.MayTake(b.c.subject(&it.Key, from.Scopes), &from.Loaded, b.readStart)»", "!from.Private()"),
	wrongValue("a batch mixes partitions", "internal/engine/fetch/batcher.go",
		"«groupName{partition: bulk.Partition}»", "groupName{}"),
	wrongValue("a batch ends when its first caller leaves", "internal/engine/fetch/batcher.go",
		"if «g.waiting > 0»", "false"),
	wrongStatement("Delete does not reach a partition", "batcher.go",
		"«DependOn(ForKey(ctx, k), Scope(c.inner().IdentityScope(k.inner())))»", ""),
}

var leaseBugs = []bug{
	wrongValue("nobody waits for the holder of a lease", "internal/engine/lease.go",
		"«answers[i].Holder == b.leases.holder»", "true"),
	wrongValue("a lease is never released", "internal/engine/changes.go",
		"«b.endLeases(items)»", "nil"),
	wrongValue("a caller waits for a lease after its context has ended", "internal/engine/lease.go",
		"Pause(«b.remoteContext()», pause)", "b.c.store.tasks.Context()"),
}

// These are for the shop and the inbox to catch, and all the others for the random worlds.
var verificationBugs = []bug{
	wrongValue("a race with a writer is a mismatch", "internal/engine/verify.go",
		"«!s.suspects.differsTwice(d.lookup.hit, s, began)»", "false"),
	wrongValue("a touch that is still in the log is taken for a forgotten one", "internal/engine/verify.go",
		"case «decides» && s.Sync(b.ctx) != nil:", "false"),
	wrongStatement("a write that is still in the database's log is taken for a wrong key", "internal/engine/verify.go",
		"«if s.feed.CheckNow(b.ctx) != nil {\n\t\treturn nil\n\t}»", ""),
	wrongValue("a value that only a TTL keeps fresh is verified", "internal/engine/entry.go",
		"return «expires != clock.Never» && !scopes.FollowsData()", "false"),
	wrongValue("a page is blamed for the value in it", "internal/engine/verify.go",
		"path, «!it.Differed»}", "true"),
	wrongValue("what was built from a wrong value stays", "internal/engine/parts.go",
		"if «!c.changesByWrites(k) && (!verified || s.SelfVersioned())» {", "true"),
	wrongValue("a tracked value has to differ for MaxLag", "internal/engine/verify.go",
		"«d.was.Scopes.OnlyTracked() && d.Scopes.OnlyTracked()»", "false"),
	wrongValue("a write to an ignored column is a mismatch", "internal/engine/verify.go",
		"«c.store.ignoredWrite(h.meta)»", "false"),
	wrongStatement("an agreement clears a suspect", "internal/engine/verify.go",
		"«b.c.store.suspects.agreed(it.lookup.hit, b.c.store)»", "if s := b.c.store.suspects; s != nil { s.cell(it.lookup.hit).Store(nil) }"),
	wrongValue("a hit that differs twice is never reported", "internal/engine/suspects.go",
		"return «seen >= known.since.Add(maxLag)» &&", "false"),
}

package rediscache_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/servers"
)

func replicationID(t *testing.T, c *redis.Client) string {
	info := c.InfoMap(t.Context(), "replication")
	require.NoError(t, info.Err())
	return info.Item("Replication", "master_replid")
}

// backUp takes a backup of a server without replicas, which gives it a new replication ID.
func backUp(t *testing.T, s *servers.Server) {
	c := connect(t, s.Addr)
	before := replicationID(t, c)
	s.Do(t, "--rdb", filepath.Join(t.TempDir(), "backup.rdb"))
	require.NotEqual(t, before, replicationID(t, c))
}

// expireBacklog also gives a server a new replication ID, and makes it forget a promotion.
func expireBacklog(t *testing.T, s *servers.Server) {
	s.Do(t, "CONFIG", "SET", "repl-backlog-ttl", "1")
	s.Await(t, "repl_backlog_active:0", "INFO", "replication")
	s.Do(t, "CONFIG", "SET", "repl-backlog-ttl", "3600")
}

func replicate(t *testing.T, replica, master *servers.Server) {
	host, port, _ := strings.Cut(master.Addr, ":")
	replica.Do(t, "REPLICAOF", host, port)
}

func TestABackupKeepsTheEpoch(t *testing.T) {
	inBothModes(t, func(t *testing.T, server *servers.Server) {
		log := newLog(connect(t, server.Addr))
		head := fill(t, log, 1)

		backUp(t, server)
		assert.Equal(t, head, read(t, log, head).Head)
		expireBacklog(t, server)
		assert.Equal(t, head, read(t, log, head).Head)
	})
}

func TestAFirstReplicaKeepsTheEpoch(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		server := servers.Start(t, p)
		log := newLog(connect(t, server.Addr))
		head := fill(t, log, 1)

		replica := servers.Start(t, p)
		replicate(t, replica, server)
		replica.Await(t, "master_link_status:up", "INFO", "replication")
		assert.Equal(t, head, read(t, log, head).Head)
	})
}

func TestABackupDoesNotHideThatTheServerWasAReplica(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		server, other := servers.Start(t, p), servers.Start(t, p)
		log := newLog(connect(t, server.Addr))
		fill(t, log, 1)
		replicate(t, other, server)
		other.Await(t, "2", "XLEN", logKey)
		other.Do(t, "REPLICAOF", "NO", "ONE")
		lost := fill(t, log, 1)

		// The server takes the older copy, which has its own seal, and nothing reads the log until the traces are gone.
		replicate(t, server, other)
		server.Await(t, "master_link_status:up", "INFO", "replication")
		server.Do(t, "REPLICAOF", "NO", "ONE")
		expireBacklog(t, server)

		assert.NotEqual(t, lost.Epoch, fill(t, log, 1).Epoch)
	})
}

func TestABackupDoesNotHideThatTheServerWasCutOffAsAReplica(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		server, dead := servers.Start(t, p), servers.Start(t, p)
		dead.Kill()
		log := newLog(connect(t, server.Addr))
		before := fill(t, log, 1)

		replicate(t, server, dead)
		server.Do(t, "REPLICAOF", "NO", "ONE")
		backUp(t, server)

		assert.NotEqual(t, before.Epoch, fill(t, log, 1).Epoch)
	})
}

package databases

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Shell gives a script to the database's own command-line client, as the owner.
func (d *Database) Shell(t testing.TB, script string) {
	t.Helper()
	var cmd *exec.Cmd
	switch {
	case d.IsPostgres():
		cmd = d.client(t, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1")
	case d.IsMySQL():
		cmd = d.client(t, "mariadb")
	default:
		cmd = exec.Command(find(t, "sqlite3"), "-bail", "-cmd", ".timeout 30000", d.Name)
	}
	cmd.Stdin = strings.NewReader(script)
	output(t, cmd)
}

// Backup saves the database with its own tools. The returned function restores it in place, under running clients.
func (d *Database) Backup(t testing.TB) (restore func()) {
	t.Helper()
	var script string
	switch {
	case d.IsPostgres():
		script = "BEGIN;\n" + output(t, d.client(t, "pg_dump", "--clean", "--if-exists")) + "COMMIT;\n"
	case d.IsMySQL():
		script = d.Dump(t, "--single-transaction", "--hex-blob")
		// As over a network, other clients get to see each table between its creation and its rows.
		script = strings.ReplaceAll(script, "\nLOCK TABLES ", "\nDO SLEEP(0.03);\nLOCK TABLES ")
	default:
		file := filepath.Join(t.TempDir(), "backup.db")
		d.Shell(t, ".backup '"+file+"'")
		script = ".restore '" + file + "'"
	}
	return func() { d.Shell(t, script) }
}

// Dump returns what mariadb-dump writes for a database on MySQL or MariaDB.
func (d *Database) Dump(t testing.TB, options ...string) string {
	t.Helper()
	return output(t, d.client(t, "mariadb-dump", append(options, "--no-tablespaces")...))
}

// client returns a command that connects as the owner.
func (d *Database) client(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	host, port, err := net.SplitHostPort(d.owner.addr)
	require.NoError(t, err)
	first := []string{"--username=" + d.Name}
	if d.IsMySQL() {
		first = []string{"--no-defaults", "--user=" + d.Name}
	}
	cmd := exec.Command(find(t, program), append(append(first, args...), "--host="+host, "--port="+port, d.Name)...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+d.owner.password, "MYSQL_PWD="+d.owner.password)
	return cmd
}

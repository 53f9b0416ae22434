package sqllog_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-testfixtures/testfixtures/v3"
	"github.com/stretchr/testify/require"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"
	"xorm.io/xorm"

	"github.com/gencache/gencache/integration/databases"
)

// These tests run the tools that applications use beside the log.

func TestMySQLADumpOfDataLoadsIntoWatchedTables(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		dump := d.Dump(t, "--no-create-info", "--skip-triggers", "--ignore-table="+d.Name+".gencache_outbox", "--ignore-table="+d.Name+".gencache_log",
			"--ignore-table="+d.Name+".gencache_state", "--ignore-table="+d.Name+".gencache_version")
		require.Contains(t, dump, "LOCK TABLES `entries` WRITE")
		p.write(`DELETE FROM users`, `DELETE FROM entries`)
		ann := p.titlesOf(1).is("")
		d.Shell(t, dump)
		ann.is("a b")
	})
}

func TestMySQLADumpRestoresUnderAnotherName(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		original := installAndRead(t, d, users, entries)
		d.Exec(t, `UPDATE users SET seen = 1`) // the dump has rows in the outbox and in the log
		original.changes()
		copied := databases.New(t, d.Engine)
		// The owner of the copy may not create triggers in another user's name.
		copied.Shell(t, strings.ReplaceAll(d.Dump(t), "DEFINER=`"+d.Name+"`", "DEFINER=`"+copied.Name+"`"))
		copied.Exec(t, `UPDATE users SET name = 'amy' WHERE id = 1`)

		p := start(t, copied, watch(users, entries))
		name := p.query(`SELECT name FROM users WHERE id = 1`).is("amy")
		p.write(`UPDATE users SET name = 'ada' WHERE id = 1`)
		name.is("ada")
		require.Empty(t, original.compared())
	})
}

func TestMySQLAnORMReadsTheSchemaAndMigratesAWatchedTable(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		orm, err := gorm.Open(gormmysql.New(gormmysql.Config{Conn: d.DB}))
		require.NoError(t, err)
		tables, err := orm.Migrator().GetTables()
		require.NoError(t, err)
		require.Contains(t, tables, "gencache_log")
		for _, table := range tables {
			_, err := orm.Migrator().ColumnTypes(table)
			require.NoError(t, err, table)
		}

		type User struct {
			ID    int32
			Name  string `gorm:"size:80;index"`
			Email string
		}
		name := p.query(`SELECT name FROM users WHERE id = 1`).is("ann")
		require.NoError(t, orm.AutoMigrate(&User{}))
		require.NoError(t, orm.Save(&User{ID: 1, Name: "amy", Email: "amy@example.com"}).Error)
		p.sync()
		name.is("amy")
	})
}

func TestMySQLAnORMsOwnDumpRestores(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		orm, err := xorm.NewEngine("mysql", d.DSN)
		require.NoError(t, err)
		defer orm.Close()
		p.write(`UPDATE users SET seen = 1`)
		var dump strings.Builder
		require.NoError(t, orm.DumpAll(&dump))

		p.write(`UPDATE users SET name = 'amy' WHERE id = 1`)
		name := p.query(`SELECT name FROM users WHERE id = 1`).is("amy")
		for table := range strings.FieldsSeq(mysqlValue(t, d.DB, `SHOW TABLES`)) {
			d.Exec(t, `DROP TABLE `+table)
		}
		_, err = orm.Import(strings.NewReader(dump.String()))
		require.NoError(t, err)
		name.becomes("ann")
		p.settle() // the dump has no triggers
		name.is("ann")
		p.write(`UPDATE users SET name = 'ada' WHERE id = 1`)
		name.is("ada")
	})
}

func TestMySQLFixturesAreSeenAndCachingGoesOn(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		names := p.query(`SELECT name FROM users ORDER BY id`).is("ann bob")
		loader, err := testfixtures.New(testfixtures.Database(d.DB), testfixtures.Dialect("mysql"), testfixtures.DangerousSkipTestDatabaseCheck(),
			testfixtures.FS(fstest.MapFS{"users.yml": {Data: []byte("- {id: 1, name: amy}")}}), testfixtures.Files("users.yml"))
		require.NoError(t, err)
		for range 2 {
			require.NoError(t, loader.Load())
			p.sync()
			names.is("amy")
			p.write(`UPDATE users SET name = 'ada'`)
			names.is("ada")
		}
	})
}

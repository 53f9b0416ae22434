package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// A fact is one row of the fingerprint's statement.
type fact struct {
	kind   string
	schema string
	table  string
	name   string
	detail string
}

// The kinds of facts.
const (
	serverFact           = "server"  // the home schema, and which product serves it
	replicaFact          = "replica" // the server runs a replica's threads
	storageFact          = "storage" // the id of one of InnoDB's tables or partitions
	alteredFact          = "altered" // when a table's definition was last written
	columnFact           = "column"
	cascadeFact          = "foreign key" // a foreign key with an action; name is its parent's schema
	viewFact             = "view"
	routineFact          = "routine"
	privilegeFact        = "privilege"
	triggerFact          = "trigger"
	triggerCountFact     = "trigger count"     // how many statements on triggers have begun since the server started
	triggerStatementFact = "trigger statement" // one of those may be running
)

// The subjects of a fingerprint are the schemas and the tables that its statement names. MariaDB reads the files of
// only those. The statement also finds out what they should be, and is run again if they have changed.
type subjects struct {
	flavor
	home    string
	schemas []string
	tables  []catalog.TableName // those with triggers of the log
}

// A reading is a fingerprint, with what it was made of.
type reading struct {
	subjects    *subjects
	facts       []fact
	fingerprint journal.Fingerprint
}

// Fingerprint implements [journal.Outbox].
func (o *outbox) Fingerprint(ctx context.Context, schemas []string) (journal.Fingerprint, error) {
	if c := o.catalogs.Last(); c != nil {
		schemas = slices.Concat(schemas, c.Schemas) // an unwatched table's foreign key may have led to more
	}
	var s *subjects
	if last := o.lastReading.Load(); last != nil {
		s = findSubjects(last.facts, schemas)
		if s.isMariaDB && s.equal(last.subjects) {
			if holds, err := o.stillHolds(ctx, last); holds || err != nil {
				return last.fingerprint, err
			}
		}
	}
	for {
		facts, err := readFacts(ctx, o.db, s.statement(true))
		if err != nil {
			return journal.Fingerprint{}, err
		}
		found := findSubjects(facts, schemas)
		if s == nil || !s.equal(found) {
			s = found
			continue
		}
		if err := o.checkFacts(ctx, s, facts); err != nil {
			return journal.Fingerprint{}, err
		}
		now := &reading{s, facts, s.sumUp(facts)}
		o.lastReading.Store(now)
		return now.fingerprint, nil
	}
}

// stillHolds reports whether nothing has changed since a reading. It does not list the triggers, which MariaDB would
// have to parse one by one. They are as they were if no statement on a trigger was running then, none has begun since,
// and no table was dropped or renamed.
func (o *outbox) stillHolds(ctx context.Context, last *reading) (bool, error) {
	if hasFact(last.facts, triggerStatementFact) {
		return false, nil
	}
	facts, err := readFacts(ctx, o.db, last.subjects.statement(false))
	if err != nil {
		return false, err
	}
	return slices.Equal(facts, slices.DeleteFunc(slices.Clone(last.facts), func(f fact) bool { return f.kind == triggerFact })), nil
}

func hasFact(facts []fact, kind string) bool {
	return slices.ContainsFunc(facts, func(f fact) bool { return f.kind == kind })
}

func (s *subjects) equal(other *subjects) bool {
	return s.flavor == other.flavor && s.home == other.home && slices.Equal(s.schemas, other.schemas) && slices.Equal(s.tables, other.tables)
}

// findSubjects returns the subjects that facts lead to, with the schemas that were asked for.
func findSubjects(facts []fact, schemas []string) *subjects {
	s := &subjects{schemas: slices.Clone(schemas)}
	for _, f := range facts {
		switch {
		case f.kind == serverFact:
			s.home = f.schema
			s.flavor = flavorOf(f.name)
			s.schemas = append(s.schemas, f.schema)
		case f.kind == cascadeFact:
			s.schemas = append(s.schemas, f.name)
		case f.kind == triggerFact && catalog.IsTriggerName(f.name):
			s.tables = append(s.tables, catalog.TableName{Schema: f.schema, Name: f.table})
		}
	}
	slices.Sort(s.schemas)
	s.schemas = slices.Compact(s.schemas)
	s.tables = slices.Compact(s.tables) // the facts are sorted
	return s
}

// readFacts runs the fingerprint's statement, and sorts its rows.
func readFacts(ctx context.Context, db *sql.DB, statement string) (facts []fact, err error) {
	var kind, schema, table, name, detail sql.NullString
	err = sqlrun.ForEachRow(ctx, db, statement, nil, []any{&kind, &schema, &table, &name, &detail}, func() error {
		facts = append(facts, fact{kind.String, schema.String, table.String, name.String, detail.String})
		return nil
	})
	slices.SortFunc(facts, func(a, b fact) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.schema, b.schema), cmp.Compare(a.table, b.table),
			cmp.Compare(a.name, b.name), cmp.Compare(a.detail, b.detail))
	})
	return facts, err
}

// selectFacts returns a query for one kind of fact. The columns of information_schema differ in their collations.
func selectFacts(kind, schema, table, name, details, source string) string {
	columns := []string{schema, table, name, `CONCAT_WS('/', ` + details + `)`}
	for i, column := range columns {
		columns[i] = `CAST(` + column + ` AS BINARY)`
	}
	return `SELECT '` + kind + `', ` + strings.Join(columns, ", ") + ` FROM ` + source
}

// statement returns the fingerprint's statement. Without subjects it asks only about the server. Times are read as
// numbers, because sessions differ in their zones.
func (s *subjects) statement(withTriggers bool) string {
	// A MariaDB server that has applied another's changes has a new gtid_slave_pos.
	queries := []string{selectFacts(serverFact, `DATABASE()`, `NULL`, product, `'applied' /*M! , @@gtid_slave_pos */`, `DUAL`)}
	if s == nil {
		return queries[0]
	}
	if s.isMariaDB {
		// These come first and in this order, so that a statement that is counted and no longer runs has had its effect.
		queries = append(queries,
			selectFacts(triggerCountFact, `NULL`, `NULL`, `variable_name`, `IF(variable_name = 'Uptime', UNIX_TIMESTAMP() - variable_value, variable_value)`,
				`information_schema.global_status WHERE variable_name IN ('Com_create_trigger', 'Com_drop_trigger', 'Uptime')`),
			selectFacts(triggerStatementFact, `NULL`, `NULL`, `NULL`, `id`,
				`information_schema.processlist WHERE info LIKE '%trigger%' AND info NOT LIKE 'SELECT %'`))
	}
	queries = append(queries,
		selectFacts(replicaFact, `NULL`, `NULL`, `NULL`, `1`, `DUAL WHERE `+isReplica),
		selectFacts(storageFact, `NULL`, `NULL`, `name`, `table_id /*!80029 , total_row_versions */`, innodbTables+s.storageFilter()),
		selectFacts(privilegeFact, `NULL`, `NULL`, `grantee`, `privilege_type`, `information_schema.user_privileges WHERE privilege_type <> 'USAGE'`),
		selectFacts(privilegeFact, `NULL`, `NULL`, `grantee`, `role_name`, `information_schema.applicable_roles`))
	for _, schema := range s.schemas {
		queries = append(queries, s.schemaQueries(schema)...)
		if withTriggers {
			queries = append(queries, selectFacts(triggerFact, textLiteral(schema), `event_object_table`, `trigger_name`, `UNIX_TIMESTAMP(created)`,
				`information_schema.triggers WHERE event_object_schema = `+textLiteral(schema)))
		}
	}
	return strings.Join(queries, "\nUNION ALL ")
}

func (s *subjects) schemaQueries(schema string) []string {
	name := textLiteral(schema)
	queries := []string{
		selectFacts(viewFact, name, `NULL`, `table_name`, `SHA2(view_definition, 256), definer, security_type`,
			`information_schema.views WHERE table_schema = `+name),
		selectFacts(routineFact, name, `NULL`, `routine_name`, `UNIX_TIMESTAMP(last_altered), SHA2(routine_definition, 256)`,
			`information_schema.routines WHERE routine_schema = `+name+` AND (routine_type = 'FUNCTION' OR routine_name = '`+writeProcedure+`')`),
		selectFacts(privilegeFact, name, `NULL`, `grantee`, `privilege_type`, `information_schema.schema_privileges WHERE `+name+` LIKE table_schema`),
		selectFacts(privilegeFact, name, `table_name`, `grantee`, `privilege_type`, `information_schema.table_privileges WHERE table_schema = `+name),
		selectFacts(privilegeFact, name, `table_name`, `grantee`, `privilege_type, column_name`,
			`information_schema.column_privileges WHERE table_schema = `+name),
	}
	var tables []string
	for _, t := range s.tables {
		if t.Schema == schema {
			tables = append(tables, t.Name)
		}
	}
	if len(tables) == 0 {
		return queries
	}
	watched := ` = ` + name + ` AND table_name IN (` + textList(tables) + `)`
	queries = append(queries,
		// The column privileges shows what the user may do by its roles too.
		selectFacts(columnFact, name, `table_name`, `column_name`,
			`ordinal_position, column_type, column_default, collation_name, extra, generation_expression, privileges LIKE '%select%'`,
			`information_schema.columns WHERE table_schema`+watched),
		selectFacts(cascadeFact, name, `table_name`, `unique_constraint_schema`, `constraint_name, referenced_table_name, delete_rule, update_rule`,
			`information_schema.referential_constraints WHERE constraint_schema`+watched+
				` AND NOT (delete_rule IN ('RESTRICT', 'NO ACTION') AND update_rule IN ('RESTRICT', 'NO ACTION'))`))
	if s.isMariaDB {
		// A column that is dropped and added again leaves no other trace. On MySQL it raises total_row_versions.
		queries = append(queries, selectFacts(alteredFact, name, `table_name`, `NULL`, `UNIX_TIMESTAMP(create_time)`,
			`information_schema.tables WHERE table_schema`+watched))
	}
	return queries
}

// storageFilter returns a WHERE clause that leaves out the tables of other schemas, if their names allow that.
func (s *subjects) storageFilter() string {
	if slices.ContainsFunc(s.schemas, unusual.MatchString) {
		return ""
	}
	return ` WHERE LOWER(SUBSTRING_INDEX(name, '/', 1)) IN (` + strings.ToLower(textList(s.schemas)) + `)`
}

// sumUp returns the fingerprint of facts.
func (s *subjects) sumUp(facts []fact) journal.Fingerprint {
	ids := storageIDs(facts)
	isSubject := map[catalog.TableName]bool{}
	for _, t := range s.tables {
		isSubject[t] = true
	}
	for _, f := range facts {
		if f.kind == viewFact {
			isSubject[catalog.TableName{Schema: f.schema, Name: f.name}] = true
		}
	}

	server := slices.Concat(ids.of(s.home, "gencache_log"), ids.of(s.home, outboxTable))
	definitions := map[string][]string{}
	triggers := map[catalog.TableName][]string{}
	altered := map[catalog.TableName]string{}
	var rest []string
	for _, f := range facts {
		t := catalog.TableName{Schema: f.schema, Name: f.table}
		switch {
		case f.kind == serverFact, f.kind == routineFact && f.name == writeProcedure:
			server = append(server, f.detail)
		case f.kind == replicaFact, f.kind == triggerCountFact, f.kind == triggerStatementFact:
		case f.kind == storageFact:
			if !strings.Contains(f.name, "/#sql") {
				rest = append(rest, f.name)
			}
		case f.kind == alteredFact:
			altered[t] = f.detail
		case f.kind == triggerFact && catalog.IsTriggerName(f.name):
			triggers[t] = append(triggers[t], f.name, f.detail)
		case f.table != "" && !isSubject[t]:
			rest = append(rest, f.kind, f.schema, f.table, f.name, f.detail)
		default:
			schema := cmp.Or(f.schema, s.home)
			definitions[schema] = append(definitions[schema], f.kind, f.table, f.name, f.detail)
		}
	}

	result := journal.Fingerprint{
		Server:  catalog.Digest(server...),
		Schemas: map[string]string{},
		Tables:  map[string]journal.TableFingerprint{},
		Rest:    catalog.Digest(rest...),
	}
	for _, schema := range s.schemas {
		result.Schemas[schema] = catalog.Digest(definitions[schema]...)
	}
	for _, t := range s.tables {
		result.Tables[catalog.AllRowsScope(s.home, t)] = journal.TableFingerprint{
			Storage:  catalog.Digest(catalog.Digest(ids.of(t.Schema, t.Name)...), altered[t]),
			Triggers: catalog.Digest(triggers[t]...),
		}
	}
	return result
}

// checkFacts fails if the server has become a replica, if its storage cannot be seen, or if the triggers cannot write.
func (o *outbox) checkFacts(ctx context.Context, s *subjects, facts []fact) error {
	if hasFact(facts, replicaFact) && !o.knownServer().isCluster || !hasFact(facts, storageFact) {
		if err := (Dialect{}).CheckServer(ctx, o.db); err != nil {
			return err
		}
	}
	isProcedure := func(f fact) bool { return f.kind == routineFact && f.schema == s.home && f.name == writeProcedure }
	if s.isMariaDB && !slices.ContainsFunc(facts, isProcedure) {
		return fmt.Errorf("procedure %s is missing, or the user lacks the EXECUTE privilege on it: %w", writeProcedure, catalog.ErrNotInstalled)
	}
	return nil
}

// tableIDs has the ids of InnoDB's tables and partitions, by [storageKey].
type tableIDs struct {
	byKey map[string][]string
	all   []string
}

func storageIDs(facts []fact) tableIDs {
	ids := tableIDs{byKey: map[string][]string{}}
	for _, f := range facts {
		if f.kind != storageFact {
			continue
		}
		schema, table, _ := strings.Cut(f.name, "/")
		if i := strings.Index(strings.ToLower(table), "#p#"); i > 0 {
			table = table[:i]
		}
		if !strings.HasPrefix(table, "#sql") { // the copy that an ALTER TABLE is building
			key := storageKey(schema, table)
			ids.byKey[key] = append(ids.byKey[key], f.detail)
			ids.all = append(ids.all, f.detail)
		}
	}
	return ids
}

// of returns the ids of a table. If InnoDB spells its name in another way, any table may be the one.
func (ids tableIDs) of(schema, table string) []string {
	if own := ids.byKey[storageKey(schema, table)]; len(own) > 0 {
		return own
	}
	return ids.all
}

var (
	// InnoDB may write an unusual character of a name as @002d, or as @0h if it is a letter.
	escaped = regexp.MustCompile(`@([0-9a-f]{4}|..)`)
	unusual = regexp.MustCompile(`\W`)
)

// storageKey returns a name without its unusual characters, however they are written. Two tables with one key only cost
// each other misses.
func storageKey(schema, table string) string { return plainName(schema) + "/" + plainName(table) }

func plainName(name string) string {
	if unusual.MatchString(name) {
		name = unusual.ReplaceAllString(escaped.ReplaceAllString(name, ""), "")
	}
	return strings.ToLower(name)
}

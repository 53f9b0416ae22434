package differential

import (
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/test/planted"
)

const (
	blocksFile     = "internal/sql/sqltext/blocks.go"
	conditionsFile = "internal/sql/sqltext/conditions.go"
	namesFile      = "internal/sql/sqltext/names.go"
	argumentsFile  = "internal/sql/track/arguments.go"
	columnsFile    = "internal/sql/track/columns.go"
	followFile     = "internal/sql/track/follow.go"
	planFile       = "internal/sql/track/plan.go"
	proofFile      = "internal/sql/track/proof.go"
	rowsFile       = "internal/sql/track/rows.go"
	valueFile      = "internal/sql/track/value.go"
)

// A bug comes with a pattern for the queries that use its rule. Asking only those finds it in seconds.
type bug struct {
	match string
	planted.Bug
}

// plantedBugs are listed under the quickest database on which they give a wrong answer.
var plantedBugs = map[databases.Engine][]bug{
	databases.SQLite: {
		{` OR `, planted.WrongValue("an OR leaves the clause a proof", conditionsFile,
			`case «t.Is("or", "select", ",")»,`, `t.Is("select", ",")`)},
		{`BETWEEN \d AND \S+ = 1`, planted.WrongValue("the AND of BETWEEN joins conjuncts", conditionsFile,
			`case «t.Is("between")»:`, "false")},
		{`WHERE CASE`, planted.WrongValue("an AND inside CASE joins conjuncts", conditionsFile,
			"switch t := «f.tokens[i]»; {", `plantedValue(f.tokens[i].Is("case", "when", "then", "end"), Token{}, f.tokens[i])`)},
		{`= 1 (IS|\+|=)`, planted.WrongValue("what follows a value is overlooked", conditionsFile,
			"if «end-start != 1» {", "end <= start")},
		{`1 \+ |NOT a`, planted.WrongStatement("what precedes a column is overlooked", conditionsFile,
			"«start, end = f.unwrap(start, end)»\n\tif length", "start = max(start, end-3)")},
		{`WHERE \S+ IN \(\d, \d`, planted.WrongValue("only the first value of a list counts", planFile,
			"for i := range «p.list.values» {", "p.list.values[:min(len(p.list.values), 1)]")},
		{`\?.*= \?`, planted.WrongValue("every placeholder gets the first argument", argumentsFile,
			"a.byPosition[«position-1»]", "0")},
		{`CROSS JOIN`, planted.WrongStatement("one mention's proof narrows the next", followFile,
			"«pl.masks[w.Scope()] |= mask»", "if len(pl.plan.narrowed) == 0 { pl.masks[w.Scope()] |= mask }")},

		{`LEFT.* AND a\.`, planted.WrongValue("the ON of a left join narrows its left side", blocksFile,
			"case j.keepsLeft:\n\t\treturn «right»", "Span{left.From, right.To}")},
		{`RIGHT.* AND b\.`, planted.WrongValue("the ON of a right join narrows its right side", blocksFile,
			"case j.keepsRight:\n\t\treturn «left»", "Span{left.From, right.To}")},
		{`FULL JOIN.* AND `, planted.WrongValue("the ON of a full join narrows one side", blocksFile,
			"return «Span{}»", "right")},
		{`a\.x = b\.s`, planted.WrongValue("a value is carried to a column of another kind", proofFile,
			"return «a.Kind == b.Kind» &&", "true")},
		{`b WHERE a\.x = `, planted.WrongValue("a value passes out of a subquery", proofFile,
			"source = «outside»", "source")},
		{`b, t\d a WHERE`, planted.WrongValue("an alias in a subquery does not hide the one outside", proofFile,
			"if «source < 0» {", "source < 0 || block.Outer != nil && slices.ContainsFunc(block.Outer.Sources, mayBe)")},
		{`, \(WITH`, planted.WrongStatement("a WITH query hides a table outside its subquery", namesFile,
			"«f.visible[name]--»", "")},

		{`T \* FROM`, planted.WrongStatement("a star names no column", namesFile,
			"«f.level().star = true»", "")},
		{`\.\*`, planted.WrongStatement("a star after an alias names no column", namesFile,
			"«f.wholeRows[strings.ToLower(qualifier.Text)] = true»", "")},
		{`NATURAL`, planted.WrongStatement("NATURAL names no column", namesFile,
			"case t.Is(\"natural\"):\n\t\t\t«f.allColumns = true»", "")},
		{`\.V`, planted.WrongValue("a column in capitals is another", namesFile,
			"f.Words[«strings.ToLower(t.Text)»] = true", "t.Text")},
		{`seen`, planted.WrongStatement("a view reads nothing", followFile,
			`«pl.follow(t.Definition, pl.definedIn(t.Schema, fmt.Sprintf("view %q", t.Name), outer))»`, "")},
		{`\bg\b`, planted.WrongValue("a generated column counts without its inputs", columnsFile,
			"slices.DeleteFunc(«slices.Clone(col.Inputs)»,", "nil")},
		{`T \* FROM`, planted.WrongValue("a column that the triggers lack is tracked", columnsFile,
			"case «ok»:", "true")},

		{`IN \(0, 1, 2, 3\) ORDER`, planted.WrongValue("RowsFor divides the rows under a LIMIT or a window", rowsFile,
			"if «p.limited» ||", "false")},
		{`b\.x IN \(0, 1, 2, 3`, planted.WrongStatement("RowsFor divides a table that is read for two purposes", rowsFile,
			"«lists = append(lists, proof.list)»", "if shared == nil { shared = map[*valueList]*division{} }; shared[proof.list] = d")},
	},
	databases.Postgres: {
		{`::text|to_jsonb`, planted.WrongStatement("a bare alias names no column", namesFile,
			"«f.wholeRows[strings.ToLower(name.Name)] = true»", "")},
		{`\(c1, c2, c3\)`, planted.WrongValue("a list of column aliases names no column", namesFile,
			`«f.tokens.At(end).Is("*", "partition", "(")» ||`, "false")},
		{`\(id, y, x\)`, planted.WrongStatement("a list of column aliases renames nothing", blocksFile,
			"«s.Mention = -1»", "")},
		{`^TABLE`, planted.WrongValue("TABLE names no column", namesFile,
			`«f.tokens.At(i-1).Is("table", "in")» ||`, "false")},
		{`^WITH t0`, planted.WrongValue("a WITH query hides a table in its own definition", namesFile,
			"recursive := «f.syntax == SQLite»", "true")},
		{`xmin`, planted.WrongValue("a system column is tracked", columnsFile,
			"case «!m.query.Words[name]» ||", "true")},
	},
	databases.MariaDB: {
		{`XOR`, planted.WrongValue("XOR leaves the clause a proof", conditionsFile,
			`return «t.Is("xor", ":")» ||`, "false")},
		{`\|\|`, planted.WrongValue("two bars leave the clause a proof", conditionsFile,
			`«t.Is("|")» &&`, "false")},
		{`"x" = 0`, planted.WrongValue("a string in double quotes is a column", conditionsFile,
			"«f.mayBeString(start)»", "false")},
		{`\bs = \d`, planted.WrongValue("a number proves a text", valueFile,
			"isText && «syntax != sqltext.MySQL»", "true")},
		{`\bs = 'e'`, planted.WrongStatement("a touch of any value of a column is missed", planFile,
			"«d.scopes = append(d.scopes, proof.anyValue)»", "")},
	},
}

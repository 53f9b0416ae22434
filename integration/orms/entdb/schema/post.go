// Package schema is what ent generates package entdb from.
package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// A Post is a row of posts.
type Post struct{ ent.Schema }

// Fields returns the columns, apart from id.
func (Post) Fields() []ent.Field {
	return []ent.Field{
		field.Int64("author_id"),
		field.String("title"),
		field.Time("created_at"),
		field.Time("deleted_at").Optional().Nillable(),
	}
}

// Indexes returns the indexes, apart from the primary key.
func (Post) Indexes() []ent.Index { return []ent.Index{index.Fields("author_id")} }

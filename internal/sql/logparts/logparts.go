// Package logparts lets sqllog's sibling packages reach what a sqllog.Log is made of, and keeps that from users.
package logparts

import (
	"slices"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/install"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/shapes"
	"github.com/gencache/gencache/internal/sql/track"
)

// Parts are what a sqllog.Log is made of.
type Parts struct {
	Catalogs  *catalog.Source
	Journal   *journal.Journal
	Installer *install.Installer
	Tracker   *track.Tracker

	// Shapes is what a cache of queries on this log has counted. It stays empty without one.
	Shapes shapes.Table
}

// A Handle is embedded in a sqllog.Log. It adds no exported method, so only [Of] can open it.
type Handle struct {
	parts *Parts
	holder
}

// holder lets a store find the shapes.
type holder = shapes.Holder

// NewHandle returns a handle on p.
func NewHandle(p *Parts) Handle {
	p.Shapes.Describe = p.describe
	return Handle{p, shapes.NewHolder(&p.Shapes)}
}

func (h Handle) open() *Parts { return h.parts }

// Of returns the parts of a *sqllog.Log.
func Of(log interface{ open() *Parts }) *Parts { return log.open() }

// WatchAll makes the log watch every table of its search path that it can, apart from the named ones. Options.Tables
// still gives a table its By and Ignore. It must be called before the log is used.
func (p *Parts) WatchAll(except []string) {
	p.Catalogs.Options.All = true
	p.Catalogs.Options.Except = slices.Clone(except)
}

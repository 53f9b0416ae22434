package application

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gencache/gencache/bench/internal/workload"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/sqlcache"
)

// The tracker's contenders. They differ only in how the pool is opened.
const (
	byDefault      = "sqlcache"
	withMiddleware = "with the middleware"
	withPoll       = "with `Poll` 20 ms"
)

var trackerApp = app{
	name:       "tracker",
	title:      "An issue tracker on GORM",
	contenders: []string{uncached, byDefault, withMiddleware, withPoll},
	setups:     []setup{{1, 0}, {3, 0}, {1, time.Millisecond}, {3, time.Millisecond}},
	length:     3 * time.Second,
	schema:     trackerSchema,
	handler:    newTrackerHandler,
	traffic:    trackerTraffic,
}

// Counting from 0, ticket i belongs to project i % projects, and user u is a member of project u / membersPerProject. Ids
// are one more.
const (
	membersPerProject = 10
	ticketsPerUser    = 2
)

func trackerSchema(users int) []string {
	projects := users / membersPerProject
	return []string{
		`CREATE TABLE users (id bigint PRIMARY KEY, name text NOT NULL, email text NOT NULL UNIQUE, revision bigint NOT NULL,
			last_seen_at timestamptz NOT NULL)`,
		`CREATE TABLE projects (id bigint PRIMARY KEY, name text NOT NULL, overdue bigint NOT NULL)`,
		`CREATE TABLE memberships (user_id bigint REFERENCES users, project_id bigint REFERENCES projects, role text NOT NULL,
			PRIMARY KEY (user_id, project_id))`,
		`CREATE TABLE tickets (id bigint PRIMARY KEY, project_id bigint NOT NULL REFERENCES projects,
			assignee_id bigint NOT NULL REFERENCES users, title text NOT NULL, body text NOT NULL, status text NOT NULL,
			revision bigint NOT NULL, due_at timestamptz NOT NULL, updated_at timestamptz NOT NULL, deleted_at timestamptz)`,
		`CREATE TABLE notes (id bigserial PRIMARY KEY, ticket_id bigint NOT NULL REFERENCES tickets,
			author_id bigint NOT NULL REFERENCES users, body text NOT NULL, created_at timestamptz NOT NULL)`,
		fmt.Sprintf(`INSERT INTO users SELECT id, 'Sample user ' || id, id || '@example.com', 0, now() - random() * interval '1 minute'
			FROM generate_series(1, %d) id`, users),
		fmt.Sprintf(`INSERT INTO projects SELECT id, 'Sample project ' || id, 0 FROM generate_series(1, %d) id`, projects),
		fmt.Sprintf(`INSERT INTO memberships SELECT id, (id - 1) / %d + 1, 'member' FROM users`, membersPerProject),
		fmt.Sprintf(`INSERT INTO tickets SELECT i + 1, i %% %[1]d + 1, i %% %[1]d * %[2]d + i / %[1]d %% %[2]d + 1, 'Sample ticket ' || i,
			repeat(md5(i::text), 15), CASE WHEN i / %[1]d %% 2 = 0 THEN 'open' ELSE 'closed' END, 0, now() + (i %% 30 - 5) * interval '1 day', now()
			FROM generate_series(0, %[3]d) i`, projects, membersPerProject, users*ticketsPerUser-1),
		`INSERT INTO notes (ticket_id, author_id, body, created_at)
			SELECT id, assignee_id, repeat(md5(n::text), 4), now() FROM tickets, generate_series(1, 5) n`,
		`CREATE INDEX ON tickets (project_id, id)`,
		`CREATE INDEX ON tickets (assignee_id)`,
		`CREATE INDEX ON notes (ticket_id, id)`,
		`VACUUM ANALYZE`,
	}
}

// trackerTraffic reads a ticket, a project's board or a search, in shares of 60, 35 and 5. Writes favour the same records.
func trackerTraffic(users int) traffic {
	projects := users / membersPerProject
	tickets := workload.NewZipf(users*ticketsPerUser, workload.Exponent)
	t := traffic{next: func(random *rand.Rand, write bool) request {
		ticket := tickets.Draw(random)
		project := ticket % projects
		r := request{method: http.MethodGet, viewer: project*membersPerProject + random.IntN(membersPerProject) + 1}
		switch kind := random.IntN(20); {
		case write && kind < 12:
			r.method = http.MethodPost
			r.path = fmt.Sprintf("/tickets/%d/notes", ticket+1)
		case write:
			r.method = http.MethodPost
			r.path = fmt.Sprint("/tickets/", ticket+1)
		case kind < 12:
			r.path = fmt.Sprint("/tickets/", ticket+1)
		case kind < 19:
			r.path = fmt.Sprint("/projects/", project+1)
		default:
			r.path = fmt.Sprintf("/projects/%d/search?q=%x", project+1, random.Uint32())
		}
		return r
	}}
	for ticket := range users * ticketsPerUser {
		viewer := ticket%projects*membersPerProject + ticket/projects%membersPerProject + 1
		t.pages = append(t.pages, request{http.MethodGet, fmt.Sprint("/tickets/", ticket+1), viewer})
		if ticket < projects {
			t.pages = append(t.pages, request{http.MethodGet, fmt.Sprint("/projects/", ticket+1), viewer})
		}
	}
	return t
}

func newTrackerHandler(contender string, config pgx.ConnConfig, _ string) (http.Handler, error) {
	if contender == uncached {
		return openTracker(stdlib.OpenDB(config))
	}
	var options sqlcache.Options
	if contender == withPoll {
		options.Log.Poll = window
	}
	db, err := sqlcache.Open("pgx", stdlib.RegisterConnConfig(&config), options)
	if err != nil {
		return nil, err
	}
	if err := db.Install(context.Background()); err != nil {
		return nil, err
	}
	handler, err := openTracker(db.DB)
	if contender == withMiddleware {
		handler = cachehttp.Middleware(db.Store(), cachehttp.Options{})(handler)
	}
	return handler, err
}

func openTracker(pool *sql.DB) (http.Handler, error) {
	db, err := gorm.Open(postgres.New(postgres.Config{Conn: keepConnections(pool)}), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return nil, err
	}
	go countOverdueTickets(db)
	return newTracker(db), nil
}

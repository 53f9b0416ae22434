package application

import (
	"errors"
	"log"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// The tracker is written as applications on an ORM usually are, and knows of no cache. It opens a transaction for each
// request, selects whole rows, checks permissions by query, and keeps a last-seen column.

// The tracker's models. GORM takes the names of tables and columns from them.
type (
	// A User signs in.
	User struct {
		ID          int64
		Name, Email string
		Revision    int64
		LastSeenAt  time.Time
	}
	// A Project has tickets and members.
	Project struct {
		ID      int64
		Name    string
		Overdue int64
	}
	// A Membership lets a user see a project.
	Membership struct {
		UserID, ProjectID int64
		Role              string
	}
	// A Ticket is one piece of work.
	Ticket struct {
		ID, ProjectID, AssigneeID int64
		Assignee                  *User
		Notes                     []Note `json:",omitempty"`
		Title, Body, Status       string
		Revision                  int64
		DueAt, UpdatedAt          time.Time
		DeletedAt                 gorm.DeletedAt
	}
	// A Note is a comment on a ticket.
	Note struct {
		ID, TicketID, AuthorID int64
		Author                 *User
		Body                   string
		CreatedAt              time.Time
	}
)

// A visit is one request, inside its transaction. Its exported fields are the response.
type visit struct {
	tx       *gorm.DB
	request  *http.Request
	id       int64
	versions versions

	Viewer  User
	Project Project
	Ticket  *Ticket  `json:",omitempty"`
	Tickets []Ticket `json:",omitempty"`
	Count   int64
}

func newTracker(db *gorm.DB) http.Handler {
	mux := http.NewServeMux()
	for pattern, act := range map[string]func(*visit) error{
		"GET /tickets/{id}":         (*visit).showTicket,
		"GET /projects/{id}":        (*visit).showBoard,
		"GET /projects/{id}/search": (*visit).search,
		"POST /tickets/{id}":        (*visit).editTicket,
		"POST /tickets/{id}/notes":  (*visit).addNote,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			v := visit{request: r}
			err := db.WithContext(r.Context()).Transaction(func(tx *gorm.DB) error {
				v.tx = tx
				if err := v.signIn(); err != nil {
					return err
				}
				return act(&v)
			})
			if err == nil {
				err = respond(w, &v, v.versions)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	return mux
}

func (v *visit) signIn() (err error) {
	if v.id, err = strconv.ParseInt(v.request.PathValue("id"), 10, 64); err != nil {
		return err
	}
	viewer, err := strconv.ParseInt(v.request.Header.Get("Viewer"), 10, 64)
	if err != nil {
		return err
	}
	if err := v.tx.First(&v.Viewer, viewer).Error; err != nil || time.Since(v.Viewer.LastSeenAt) < time.Minute {
		return err
	}
	return v.tx.Model(&v.Viewer).Update("last_seen_at", time.Now()).Error
}

// enter loads a project, if the viewer is a member.
func (v *visit) enter(project int64) error {
	var memberships int64
	err := v.tx.Model(&Membership{}).Where("user_id = ? AND project_id = ?", v.Viewer.ID, project).Count(&memberships).Error
	if err != nil {
		return err
	}
	if memberships == 0 {
		return errors.New("the viewer is no member of the project")
	}
	return v.tx.First(&v.Project, project).Error
}

func (v *visit) showTicket() error {
	newest := func(notes *gorm.DB) *gorm.DB { return notes.Order("id DESC").Limit(10) }
	if err := v.tx.Preload("Assignee").Preload("Notes", newest).Preload("Notes.Author").First(&v.Ticket, v.id).Error; err != nil {
		return err
	}
	v.versions.add(postRecord, v.id, v.Ticket.Revision)
	v.versions.add(commentsRecord, v.id, v.Ticket.Notes[0].ID)
	if err := v.enter(v.Ticket.ProjectID); err != nil {
		return err
	}
	return v.tx.Model(&Note{}).Where("ticket_id = ?", v.id).Count(&v.Count).Error
}

func (v *visit) showBoard() error {
	if err := v.enter(v.id); err != nil {
		return err
	}
	open := v.tx.Model(&Ticket{}).Where("project_id = ? AND status = ?", v.id, "open").Session(&gorm.Session{})
	if err := open.Preload("Assignee").Order("id DESC").Limit(10).Find(&v.Tickets).Error; err != nil {
		return err
	}
	for _, t := range v.Tickets {
		v.versions.add(postRecord, t.ID, t.Revision)
	}
	return open.Count(&v.Count).Error
}

func (v *visit) search() error {
	if err := v.enter(v.id); err != nil {
		return err
	}
	pattern := "%" + v.request.FormValue("q") + "%"
	return v.tx.Where("project_id = ? AND (title ILIKE ? OR body ILIKE ?)", v.id, pattern, pattern).Limit(10).Find(&v.Tickets).Error
}

// openTicket loads the ticket that a write is about.
func (v *visit) openTicket() error {
	if err := v.tx.First(&v.Ticket, v.id).Error; err != nil {
		return err
	}
	return v.enter(v.Ticket.ProjectID)
}

func (v *visit) editTicket() error {
	if err := v.openTicket(); err != nil {
		return err
	}
	err := v.tx.Model(v.Ticket).Clauses(clause.Returning{}).
		Updates(map[string]any{"body": gorm.Expr("reverse(body)"), "revision": gorm.Expr("revision + 1")}).Error
	v.versions.add(postRecord, v.id, v.Ticket.Revision)
	return err
}

func (v *visit) addNote() error {
	if err := v.openTicket(); err != nil {
		return err
	}
	note := Note{TicketID: v.id, AuthorID: v.Viewer.ID, Body: sampleComment}
	err := v.tx.Create(&note).Error
	v.versions.add(commentsRecord, v.id, note.ID)
	return err
}

// countOverdueTickets is the background job. Five times a second it brings one project's count up to date.
func countOverdueTickets(db *gorm.DB) {
	for range time.Tick(200 * time.Millisecond) {
		var projects []int64
		var overdue int64
		if err := db.Model(&Project{}).Order("id").Pluck("id", &projects).Error; err != nil {
			log.Fatal(err)
		}
		project := Project{ID: projects[rand.N(len(projects))]}
		err := db.Model(&Ticket{}).Where("project_id = ? AND due_at < ?", project.ID, time.Now()).Count(&overdue).Error
		if err := errors.Join(err, db.Model(&project).Update("overdue", overdue).Error); err != nil {
			log.Fatal(err)
		}
	}
}

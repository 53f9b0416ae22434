package scratch

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A Usage is how long each thread that works for a database has run, by the file that says so. It is empty except on
// Linux with the server on this machine. For SQLite those threads are this process's.
type Usage map[string]time.Duration

// Usage reads the processor time of the server behind db.
func (e Engine) Usage(db *sql.DB) (Usage, error) {
	pids, err := e.processes(db)
	usage := Usage{}
	for _, pid := range pids {
		threads, _ := filepath.Glob("/proc/" + pid + "/task/*/schedstat") // the pattern is valid
		for _, file := range threads {
			var ran time.Duration
			text, err := os.ReadFile(file)
			if _, scanErr := fmt.Sscan(string(text), &ran); errors.Join(err, scanErr) == nil { // a thread may have ended
				usage[file] = ran
			}
		}
	}
	return usage, err
}

// Since returns the time that the threads have run since an earlier reading.
func (u Usage) Since(before Usage) (total time.Duration) {
	for thread, ran := range u {
		total += ran - before[thread]
	}
	return total
}

func (e Engine) processes(db *sql.DB) ([]string, error) {
	var text string
	switch e {
	case SQLite:
		return []string{strconv.Itoa(os.Getpid())}, nil
	case Postgres:
		err := db.QueryRow("SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE datname = current_database()").Scan(&text)
		return strings.Fields(text), err
	default:
		err := db.QueryRow("SELECT @@pid_file").Scan(&text)
		pid, _ := os.ReadFile(text) // it is not there if the server is on another machine
		return strings.Fields(string(pid)), err
	}
}

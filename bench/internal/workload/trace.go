package workload

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"os"
	"strconv"
)

// ReadTrace reads a gzipped file with one decimal record id of 32 bits per line.
func ReadTrace(path string) ([]Read, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var reads []Read
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		id, err := strconv.ParseUint(lines.Text(), 10, 32)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(reads)+1, err)
		}
		reads = append(reads, Read{ID: uint32(id)})
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(reads) == 0 {
		return nil, fmt.Errorf("%s has no reads", path)
	}
	return reads, nil
}

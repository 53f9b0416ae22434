package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Page is the file that holds the generated tables.
const Page = "performance.md"

// Replace returns page with text between the markers of section, which must stand there once each.
func Replace(page, section, text string) (string, error) {
	begin, end := "<!-- begin generated: "+section+" -->", "<!-- end generated: "+section+" -->"
	before, rest, _ := strings.Cut(page, begin)
	_, after, ordered := strings.Cut(rest, end)
	if !ordered || strings.Count(page, begin) != 1 || strings.Count(page, end) != 1 {
		return "", fmt.Errorf("%s needs %s and then %s, once each", Page, begin, end)
	}
	return before + begin + "\n\n" + strings.TrimSpace(text) + "\n\n" + end + after, nil
}

// CheckPage reports whether [Report.Write] would find its place, which is better known before measuring.
func CheckPage(docs, section string) error {
	_, err := rewritten(docs, section, "")
	return err
}

// Write puts r, followed by footer, into the page in the folder docs, and saves its charts.
func (r Report) Write(docs, section, footer string) error {
	page, err := rewritten(docs, section, r.Markdown()+"\n"+footer)
	if err != nil {
		return err
	}
	images := filepath.Join(docs, "images")
	if err := os.MkdirAll(images, 0o755); err != nil {
		return err
	}
	for _, c := range r.Charts {
		if err := os.WriteFile(filepath.Join(images, c.File), []byte(c.SVG), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(docs, Page), []byte(page), 0o644)
}

func rewritten(docs, section, text string) (string, error) {
	page, err := os.ReadFile(filepath.Join(docs, Page))
	if err != nil {
		return "", err
	}
	return Replace(string(page), section, text)
}

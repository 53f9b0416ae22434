package main

import (
	"embed"
	"encoding/json"
	"html/template"
)

// web has everything that shapes a fragment, translations included, so that its digest covers them.
//
//go:embed web
var web embed.FS

var templates = template.Must(template.ParseFS(web, "web/*.html"))

var languages = []string{"en", "de"}

// german is keyed by the English text.
var german = func() (texts map[string]string) {
	file, err := web.ReadFile("web/de.json")
	if err == nil {
		err = json.Unmarshal(file, &texts)
	}
	if err != nil {
		panic(err)
	}
	return texts
}()

func translate(language, english string) string {
	if text, ok := german[english]; ok && language == "de" {
		return text
	}
	return english
}

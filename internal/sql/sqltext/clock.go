package sqltext

import (
	"slices"
	"strings"
)

// RelativeTime returns the word, such as "now" or "today", that makes the database read the clock if it takes text for
// a time. It returns "" if there is none.
func RelativeTime(text string, syntax Syntax) string {
	switch {
	case syntax == SQLite && strings.EqualFold(text, "now"):
		return "now"
	case syntax != Postgres || relativeWord(text) == "":
		return ""
	}
	// An array, a range, a row or a JSON document may have a time among its parts.
	separators := ""
	if strings.IndexAny(strings.TrimSpace(text), `[({"`) == 0 {
		separators = `,"`
	}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if word := relativeWord(part); word != "" && !isProse(part) {
			return word
		}
	}
	return ""
}

var (
	relativeWords = []string{"now", "today", "tomorrow", "yesterday"}

	// timeWords are the other words that PostgreSQL accepts beside one of those, apart from the name of a zone.
	timeWords = strings.Fields(`am pm at on t ad bc dst allballs h mm s
		sun sunday mon monday tue tues tuesday wed weds wednesday thu thur thurs thursday fri friday sat saturday`)
)

// relativeWord returns the first run of letters in text that is one of relativeWords, or "".
func relativeWord(text string) string {
	for letters := range strings.FieldsFuncSeq(text, isNoLetter) {
		if i := indexFold(relativeWords, letters); i >= 0 {
			return relativeWords[i]
		}
	}
	return ""
}

// isProse reports whether text has more words than a time can have. One may be anything, as the name of a zone.
func isProse(text string) bool {
	others := 0
	for field := range strings.FieldsSeq(text) {
		for letters := range strings.FieldsFuncSeq(field, isNoLetter) {
			if indexFold(relativeWords, letters) < 0 && indexFold(timeWords, letters) < 0 {
				others++
				break
			}
		}
	}
	return others > 1
}

func isNoLetter(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }

func indexFold(words []string, text string) int {
	return slices.IndexFunc(words, func(word string) bool { return len(word) == len(text) && strings.EqualFold(word, text) })
}

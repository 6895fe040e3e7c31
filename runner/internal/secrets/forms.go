package secrets

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

var escapeTemplates = strings.NewReplacer("${", "$${", "%{", "%%{")

// Past these lengths, a secret's encodings, and then its escaped forms, would take more memory than they
// are worth. A long one is still known by its lines, and by the stretches that need no escape.
const longestEncoded, longestEscaped = 256, 4 << 10

// mostEncoded does the same for a state with very many secrets.
const mostEncoded = 20_000

// formsOf lists those in which an engine prints a string, without the quotes.
func formsOf(secret string) []string {
	quoted := strconv.Quote(secret)
	inJSON, _ := json.Marshal(secret) // a string cannot fail
	// JSON within other text, such as a script, is escaped again when that is shown.
	twice := escapeTemplates.Replace(strconv.Quote(string(inJSON[1 : len(inJSON)-1])))
	forms := []string{secret}
	for _, form := range []string{quoted, string(inJSON), escapeTemplates.Replace(quoted), twice} {
		forms = append(forms, form[1:len(form)-1])
	}
	return slices.Compact(forms)
}

// encodingsOf lists the usual encodings of a secret. Within a longer text its base64 depends
// on where it starts, and the characters at either end depend on its neighbours.
func encodingsOf(secret string) []string {
	encodings := []string{url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret))}
	for offset := range 3 {
		whole := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + secret))
		encodings = append(encodings, whole[(offset*8+5)/6:(offset+len(secret))*8/6])
	}
	return encodings
}

func isEscaped(r rune) bool { return !strconv.IsPrint(r) || strings.ContainsRune(`"\<>&${`, r) }

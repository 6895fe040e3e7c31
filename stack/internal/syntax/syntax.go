// Package syntax reads and parses HCL within fixed limits, so that no file can
// hang the program, exhaust its memory or overflow the parser's stack.
package syntax

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

const (
	// MaxFileSize is the most bytes that are read or parsed as one file.
	MaxFileSize = 16 << 20
	// MaxNesting is how deep blocks, brackets, strings and template directives may lie in each other.
	MaxNesting = 256
	// MaxOperators is how many operators one expression may chain.
	MaxOperators = 10_000
	// MaxTokens is how many names, values, symbols and line ends one file may hold.
	MaxTokens = 1_000_000
	// MaxTemplatePieces is how many lines, $ and % signs one string, heredoc or template may hold.
	// The parser joins them in quadratic time.
	MaxTemplatePieces = 30_000

	// maxDiagnostics keeps a file that is no HCL at all from giving a fault for each byte.
	maxDiagnostics = 20
)

// BOM is the mark that some editors put at the start of a UTF-8 file.
const BOM = "\uFEFF"

var errTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileSize>>20)

// Open opens a regular file. It refuses pipes and devices, whose reads may never end.
func Open(path string) (*os.File, fs.FileInfo, error) {
	// Without O_NONBLOCK, opening a pipe waits for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = &fs.PathError{Op: "read", Path: path, Err: syscall.EISDIR}
	case !info.Mode().IsRegular():
		err = &fs.PathError{Op: "read", Path: path, Err: errors.New("it is a pipe or a device, not a regular file")}
	default:
		return f, info, nil
	}
	f.Close()
	return nil, nil, err
}

// ReadFile returns the exact bytes of a regular file of at most MaxFileSize.
func ReadFile(path string) ([]byte, error) {
	f, info, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > MaxFileSize {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errTooLarge}
	}
	buf := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = buf.ReadFrom(io.LimitReader(f, MaxFileSize))
	return buf.Bytes(), err
}

// Parse parses a file as JSON if its name ends in .json, else as native syntax.
// A BOM and CRLF line ends are dropped first: ranges refer to the result's Bytes.
// The file is never nil.
func Parse(filename string, src []byte) (*hcl.File, hcl.Diagnostics) {
	isJSON := strings.HasSuffix(filename, ".json")
	src = Clean(src)
	diags := admit(filename, src, scannerFor(filename))
	// A comment in the first line would hide all the rest.
	if at := bytes.IndexByte(src, '\r'); diags == nil && !isJSON && at >= 0 && !bytes.Contains(bytes.TrimSpace(src), []byte("\n")) {
		diags = refusal(filename, src[:at], "Unsupported line ends", errors.New("the file's lines end in CR alone; save it with LF or CRLF"))
	}
	if diags != nil {
		empty := hcl.Range{Filename: filename, Start: hcl.InitialPos, End: hcl.InitialPos}
		return &hcl.File{Body: &hclsyntax.Body{SrcRange: empty, EndRange: empty}}, diags
	}
	var file *hcl.File
	if isJSON {
		file, diags = hcljson.Parse(src, filename)
	} else {
		file, diags = hclsyntax.ParseConfig(src, filename, hcl.InitialPos)
	}
	return file, diags[:min(len(diags), maxDiagnostics)]
}

// Tokens splits a file as native syntax, which serves for JSON too. A file past the limits has none.
func Tokens(filename string, src []byte) hclsyntax.Tokens {
	src = Clean(src)
	if admit(filename, src, scannerFor(filename)) != nil {
		return nil
	}
	tokens, _ := hclsyntax.LexConfig(src, filename, hcl.InitialPos) // Parse reports the faults
	return tokens
}

func scannerFor(filename string) func([]byte) (int, error) {
	if strings.HasSuffix(filename, ".json") {
		return scanJSON
	}
	return scanBody
}

// ParseExpression parses one expression of native syntax.
func ParseExpression(filename string, src []byte) (hclsyntax.Expression, hcl.Diagnostics) {
	if diags := admit(filename, src, scanBody); diags != nil {
		return nil, diags
	}
	return hclsyntax.ParseExpression(src, filename, hcl.InitialPos)
}

// ParseTemplate parses a bare template. Its line ends are part of its result, so they are kept.
func ParseTemplate(filename string, src []byte) (hclsyntax.Expression, hcl.Diagnostics) {
	if diags := admit(filename, src, scanTemplate); diags != nil {
		return nil, diags
	}
	return hclsyntax.ParseTemplate(src, filename, hcl.InitialPos)
}

// Clean drops a leading BOM and turns CRLF into LF. It does not change src.
func Clean(src []byte) []byte {
	src = bytes.TrimPrefix(src, []byte(BOM))
	if bytes.IndexByte(src, '\r') < 0 {
		return src
	}
	return bytes.ReplaceAll(src, []byte("\r\n"), []byte("\n"))
}

var errLocked = errors.New("git-crypt has locked the file; to read it, run `git-crypt unlock`")

// IsLocked reports whether src is a file that git-crypt has encrypted.
func IsLocked(src []byte) bool { return bytes.HasPrefix(src, []byte("\x00GITCRYPT\x00")) }

// AboutLockedFile reports whether an error of [Parse] says that.
func AboutLockedFile(err error) bool {
	diags, _ := errors.AsType[hcl.Diagnostics](err)
	return len(diags) > 0 && diags[0].Extra == any(errLocked)
}

// CheckEncoding says why src is not UTF-8 text, and at which offset.
func CheckEncoding(src []byte) (offset int, err error) {
	if IsLocked(src) {
		return 0, errLocked
	}
	if bytes.HasPrefix(src, []byte{0xFF, 0xFE}) || bytes.HasPrefix(src, []byte{0xFE, 0xFF}) {
		return 0, errors.New("the file is encoded as UTF-16 or UTF-32; save it as UTF-8")
	}
	if utf8.Valid(src) {
		return 0, nil
	}
	for {
		r, size := utf8.DecodeRune(src[offset:])
		if r == utf8.RuneError && size == 1 {
			return offset, fmt.Errorf("the file is not valid UTF-8 (byte 0x%02X); save it as UTF-8", src[offset])
		}
		offset += size
	}
}

// admit refuses source that the parser must not see.
func admit(filename string, src []byte, scan func([]byte) (int, error)) hcl.Diagnostics {
	if len(src) > MaxFileSize {
		return refusal(filename, nil, "File too large", errTooLarge)
	}
	if IsLocked(src) {
		diags := refusal(filename, nil, "Encrypted file", errLocked)
		diags[0].Extra = errLocked
		return diags
	}
	if offset, err := CheckEncoding(src); err != nil {
		return refusal(filename, src[:offset], "Unsupported encoding", err)
	}
	if len(src) > 1 && (src[0] == 0 || src[1] == 0) {
		return refusal(filename, nil, "Unsupported encoding", errors.New("the file holds NUL bytes, as UTF-16 does; save it as UTF-8"))
	}
	if offset, err := scan(src); err != nil {
		return refusal(filename, src[:offset], "Expression too complex", err)
	}
	return nil
}

// refusal places a fault just after the text before.
func refusal(filename string, before []byte, summary string, cause error) hcl.Diagnostics {
	pos := hcl.Pos{Byte: len(before), Line: 1 + bytes.Count(before, []byte("\n")), Column: len(before) - bytes.LastIndexByte(before, '\n')}
	text := cause.Error()
	return hcl.Diagnostics{{
		Severity: hcl.DiagError,
		Summary:  summary,
		Detail:   strings.ToUpper(text[:1]) + text[1:] + ".",
		Subject:  &hcl.Range{Filename: filename, Start: pos, End: pos},
	}}
}

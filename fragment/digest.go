package fragment

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
)

// Digest returns a value for [Options.Version] that changes when any file in templates is edited, added, removed or
// renamed. It does not see Go code: if helpers or templ components shape the output, add a build id.
func Digest(templates fs.FS) (string, error) {
	if templates == nil {
		return "", errors.New("fragment: Digest: the file system is nil")
	}
	sum := sha256.New()
	files := 0
	var visit fs.WalkDirFunc
	visit = func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		if info, err := fs.Stat(templates, path); err == nil && info.IsDir() { // a link to a folder
			return fs.WalkDir(templates, path, visit)
		}
		content, err := fs.ReadFile(templates, path)
		_, _ = fmt.Fprintf(sum, "%q %x\n", path, sha256.Sum256(content))
		files++
		return err
	}
	if err := fs.WalkDir(templates, ".", visit); err != nil {
		return "", fmt.Errorf("fragment: Digest: %w", err)
	}
	if files == 0 {
		return "", errors.New("fragment: Digest: no files, so no edit would change it")
	}
	return hex.EncodeToString(sum.Sum(nil)[:16]), nil
}

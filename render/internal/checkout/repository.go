package checkout

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// repository is the part of a Git repository that a rendering needs: its objects, and the URLs of its remotes.
// go-git's own way of opening a repository rejects settings that have no bearing on either, such as those of a sparse checkout.
type repository struct {
	*filesystem.Storage
	// borrowed are the stores of the repositories that this one borrows objects from, as after git clone --reference.
	borrowed []*filesystem.Storage
	remotes  []string
}

func cannotOpen(why string) error {
	return refusal.New(report.ReasonUnreadable, "The target's checkout cannot be opened, because %s.", why)
}

// openRepository gives nil for a folder that is no repository. With an error, it still gives the remotes if they could be read.
func openRepository(dir string) (*repository, error) {
	gitDir, err := gitDirOf(dir)
	if gitDir == "" {
		return nil, err
	}

	text, err := os.ReadFile(filepath.Join(gitDir, "config"))
	if err != nil {
		return nil, refusal.File("read", "the Git configuration of its checkout", err)
	}

	settings := config.New()
	if config.NewDecoder(strings.NewReader(string(text))).Decode(settings) != nil {
		return nil, cannotOpen("its Git configuration has a line that cannot be parsed")
	}

	r := &repository{Storage: storeIn(gitDir)}
	for _, remote := range settings.Section("remote").Subsections {
		r.remotes = append(r.remotes, remote.OptionAll("url")...)
	}

	switch extensions := settings.Section("extensions"); {
	case strings.HasPrefix(extensions.Option("refStorage"), "reftable"):
		return r, cannotOpen("it is in Git's reftable format; clone it with --ref-format=files")
	case extensions.Option("objectFormat") == "sha256":
		return r, cannotOpen("it names its objects by SHA-256, and only SHA-1 can be read")
	}

	return r, r.borrow(filepath.Join(gitDir, "objects"), 0)
}

// gitDirOf finds the folder that holds a repository's objects and its configuration, or gives "".
func gitDirOf(dir string) (string, error) {
	gitDir := filepath.Join(dir, ".git")

	switch info, err := os.Stat(gitDir); {
	case errors.Is(err, fs.ErrNotExist) && isFolder(filepath.Join(dir, "objects")) && isFolder(filepath.Join(dir, "refs")):
		return dir, nil // The repository is bare.
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", refusal.File("read", "the .git of its checkout", err)
	case !info.IsDir():
		// A linked working tree and a submodule have a file that points to the folder.
		if gitDir = pathIn(gitDir, "gitdir: "); !isFolder(gitDir) {
			return "", cannotOpen("its .git is a file that points to a folder which is not there")
		}
	}

	if common := pathIn(filepath.Join(gitDir, "commondir"), ""); common != "" {
		return common, nil
	}

	return gitDir, nil
}

// pathIn reads the path that a file holds after a prefix. It gives "" if the file cannot be read.
func pathIn(file, prefix string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return ""
	}

	return resolve(filepath.Dir(file), strings.TrimPrefix(strings.TrimSpace(string(text)), prefix))
}

func resolve(from, path string) string {
	if filepath.IsAbs(path) {
		return path
	}

	return filepath.Join(from, path)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func storeIn(gitDir string) *filesystem.Storage {
	return filesystem.NewStorage(osfs.New(gitDir), cache.NewObjectLRUDefault())
}

// borrow adds the stores that a folder of objects borrows from, and theirs in turn.
func (r *repository) borrow(objects string, depth int) error {
	const deepest = 5 // Git has the same limit.

	text, _ := os.ReadFile(filepath.Join(objects, "info", "alternates")) // Most repositories have no such file.

	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || depth > deepest {
			continue
		}

		other := resolve(objects, line)
		if !isFolder(other) {
			return cannotOpen("it borrows its objects from a repository that is not there, as after git clone --reference; " +
				"clone it with --dissociate")
		}

		r.borrowed = append(r.borrowed, storeIn(filepath.Dir(other)))

		if err := r.borrow(other, depth+1); err != nil {
			return err
		}
	}

	return nil
}

// EncodedObject finds an object in the repository, or in one that the repository borrows from.
func (r *repository) EncodedObject(objectType plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	found, err := r.Storage.EncodedObject(objectType, hash)

	for _, store := range r.borrowed {
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			found, err = store.EncodedObject(objectType, hash)
		}
	}

	return found, err
}

package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

const url = "https://example.com/shop.git"

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()

	path := filepath.Join(dir, name)
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
}

func open(t *testing.T, given ...source.Checkout) *Set {
	set := NewSet(given)
	t.Cleanup(set.Close)

	return set
}

// contents lists the files that can be read in a tree, each as NAME=CONTENT.
func contents(t *testing.T, tree Tree) (files []string) {
	t.Helper()

	must(t, filepath.WalkDir(tree.Root, func(path string, _ fs.DirEntry, err error) error {
		if data, unreadable := tree.Read(path); unreadable == nil {
			files = append(files, tree.Name(path)+"="+string(data))
		}

		return err
	}))

	return files
}

func TestATreeIsTheCommitOrElseTheWorkingTree(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "app/a", "first")
	first := testworld.Commit(t, dir)
	write(t, dir, "app/a", "second")
	second := testworld.Commit(t, dir)
	write(t, dir, "app/a", "uncommitted")

	set := open(t, source.Checkout{URL: url, Dir: dir})

	for commit, want := range map[string]string{first: "first", second: "second", strings.Repeat("0", 40): "uncommitted", "": "uncommitted"} {
		tree, err := set.Tree(url, commit)
		must(t, err)
		testworld.New(t).Expect([]string{"app/a=" + want}, contents(t, tree))

		if tree.Uncommitted != (want == "uncommitted") {
			t.Errorf("the %s tree is called uncommitted: %v", want, tree.Uncommitted)
		}
	}
}

func TestNoLinkLeadsOutOfATree(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "repository")
	write(t, outside, "secret", "must-not-print")
	write(t, dir, "app/a", "a")

	for name, target := range map[string]string{
		"inside": "app/a", "absolute": filepath.Join(outside, "secret"), "relative": "../secret",
		"folder": outside, "chain": "absolute", "loop": "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}

	for _, commit := range []string{testworld.Commit(t, dir), ""} {
		tree, err := open(t, source.Checkout{URL: url, Dir: dir}).Tree(url, commit)
		must(t, err)
		testworld.New(t).Expect([]string{"app/a=a", "inside=a"}, contents(t, tree))

		if _, err := tree.Folder("folder"); err == nil {
			t.Error("a link to a folder outside the tree can be entered")
		}

		subset, err := tree.Subset("all", func() (Filter, error) { return func(string) bool { return true }, nil })
		must(t, err)
		testworld.New(t).Expect([]string{"app/a=a"}, contents(t, subset))
	}
}

func TestNoPathLeadsOutOfATree(t *testing.T) {
	tree := Tree{Root: filepath.FromSlash("/copy")}

	for name, want := range map[string]string{
		"values.yaml": "app/values.yaml", "../common/a": "common/a", "/etc/passwd": "etc/passwd",
		"../..": "", "../../copy2/a": "", "/../a": "", "a/../../../b": "",
	} {
		path, err := tree.Path(filepath.Join(tree.Root, "app"), name)
		if (err != nil) != (want == "") || err == nil && tree.Name(path) != want {
			t.Errorf("%s leads to %q, %v", name, path, err)
		}
	}
}

func TestWhichCheckoutServesARepository(t *testing.T) {
	const other = "https://example.com/blog.git"

	dir := t.TempDir()
	write(t, dir, "a", "a")

	for name, c := range map[string]struct {
		given    source.Checkout
		expected []string
		served   bool
	}{
		"the one that was given for its URL, in any spelling": {
			source.Checkout{URL: "git@example.com:shop", Dir: dir}, []string{url, other}, true,
		},
		"not one that was given for another URL":            {source.Checkout{URL: other, Dir: dir}, []string{url}, false},
		"a bare folder, if all targets have one repository": {source.Checkout{Dir: dir}, []string{url, url}, true},
		"no bare folder, if they have several":              {source.Checkout{Dir: dir}, []string{url, other}, false},
	} {
		set := open(t, c.given)
		set.Expect(c.expected)

		_, err := set.Tree(url, "")
		if _, unserved := errors.AsType[source.Unrenderable](err); unserved == c.served {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// bytesIn adds up the sizes of the files below a folder. A file that has several names counts once.
func bytesIn(t *testing.T, dir string) (size int64) {
	var seen []fs.FileInfo

	must(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			seen = append(seen, info)
			size += info.Size()
		}

		return err
	}))

	return size
}

func TestManyRevisionsTakeTheSpaceOfOneTree(t *testing.T) {
	const files, fileSize, revisions = 20, 10_000, 10

	dir := t.TempDir()
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)

	for i := range files {
		write(t, dir, fmt.Sprint("app/", i), strings.Repeat("a", fileSize))
	}

	var commits []string

	for revision := range revisions {
		write(t, dir, "version", fmt.Sprint(revision))
		commits = append(commits, testworld.Commit(t, dir))
	}

	set := open(t, source.Checkout{URL: url, Dir: dir})

	for revision, commit := range commits {

		tree, err := set.Tree(url, commit)
		must(t, err)

		subset, err := tree.Subset("all", func() (Filter, error) { return func(string) bool { return true }, nil })
		must(t, err)

		if got := contents(t, subset); len(got) != files+1 || got[files] != fmt.Sprint("version=", revision) {
			t.Fatalf("revision %d has %d files, and the last is %.20s", revision, len(got), got[len(got)-1])
		}
	}

	if got := bytesIn(t, temporary); got != files*fileSize+revisions {
		t.Errorf("the copies take %d bytes", got)
	}
}

func TestClosingDuringACopyLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	write(t, dir, "a/first", "a")
	write(t, dir, "b/second", "b")

	set := open(t, source.Checkout{URL: url, Dir: dir})

	_, err := set.copy(copyKey{of: "interrupted"}, func(to folder) error {
		must(t, to.addFile("first", nil))
		set.Close()

		return to.addFile("second", nil)
	})
	_, errLater := set.Tree(url, "")

	if left, _ := os.ReadDir(temporary); len(left) > 0 || !errors.Is(err, fs.ErrClosed) || errLater == nil {
		t.Errorf("%v is left; the copy ended with %v, and a later one with %v", left, err, errLater)
	}
}

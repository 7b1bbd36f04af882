package flux

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/fstest"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
)

func TestWhatAnArtifactLeavesOut(t *testing.T) {
	for _, c := range []struct {
		name, spec, sourceignore string
		want                     []string
	}{
		{"the default patterns", "{}", "", []string{"app/a.yaml", "docs/b.yaml"}},
		{"the repository's own in their place", "{}", "docs/", []string{".sops.yaml", "app/a.yaml"}},
		{"those of the source", `{ignore: "/*\n!/app/"}`, "", []string{"app/a.yaml"}},
		{"a sparse checkout", "{sparseCheckout: [docs]}", "", []string{"docs/b.yaml"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := testworld.New(t)
			dir := t.TempDir()
			files := fstest.MapFS{
				"app/a.yaml": {}, "docs/b.yaml": {}, ".sops.yaml": {}, ".sourceignore": {Data: []byte(c.sourceignore)},
				"app/link.yaml": {Data: []byte("a.yaml"), Mode: fs.ModeSymlink},
			}

			copyErr := os.CopyFS(dir, files)

			checkouts := checkout.NewSet([]source.Checkout{{URL: "https://example.com/a", Dir: dir}})
			defer checkouts.Close()

			tree, treeErr := checkouts.Tree("https://example.com/a", "")
			artifact, artifactErr := artifactOf(tree, w.Tree(c.spec))

			kept, err := doublestar.Glob(os.DirFS(artifact.Root), "**/*.yaml")
			if err := errors.Join(copyErr, treeErr, artifactErr, err); err != nil {
				t.Fatal(err)
			}

			w.Expect(c.want, kept)
		})
	}
}

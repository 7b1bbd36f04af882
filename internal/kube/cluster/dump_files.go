package cluster

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// This file finds the files of a dump.

var (
	archives  = []string{"*.zip", "*.tar", "*.tgz", "*.gz", "*.bz2", "*.xz", "*.zst", "*.7z"}
	documents = []string{"*.json", "*.yaml", "*.yml"}
)

// Discover reads the dumps, and takes their kinds for the cluster's.
func (d *Dump) Discover(ctx context.Context) (*discovery.Catalog, error) {
	d.catalog = &discovery.Catalog{Dump: true, Namespaces: map[string]bool{}}
	d.kinds = map[object.Kind]*dumpedKind{}

	for _, name := range d.Files {
		if err := d.read(ctx, name); err != nil {
			return nil, err
		}
	}

	if !d.hasManagedFields {
		return nil, refusal.New(report.ReasonNoManagedFields,
			"No object in %s has managedFields. Make the dump again with kubectl get --show-managed-fields.", strings.Join(d.Files, " or "))
	}

	d.catalog.Sort()

	d.metadata.flush()
	d.objects.flush()

	return d.catalog, nil
}

func (d *Dump) read(ctx context.Context, name string) error {
	switch info, err := os.Stat(name); {
	case err != nil:
		// Opening the file gives the reason.
	case info.IsDir():
		return d.readFolder(ctx, name)
	case wildcard.Any(archives, strings.ToLower(name)):
		return refusal.New(report.ReasonUnreadable, "%s is an archive. Unpack it, and give the unpacked folder to --from.", name)
	case info.Mode().IsRegular() && info.Size() == 0:
		return refusal.New(report.ReasonUnreadable,
			"%s is empty, so the kubectl that wrote it has probably failed. Make the dump again.", name)
	}

	return (&dumpFile{Dump: d, name: name}).read(ctx)
}

// readFolder reads the files of a folder, at any depth. It passes over those that hold no objects of a cluster.
func (d *Dump) readFolder(ctx context.Context, folder string) error {
	objects := 0

	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		file := &dumpFile{Dump: d, name: filepath.Join(folder, path), inFolder: true}

		switch {
		case err != nil:
			return refusal.File("read", file.name, err)
		case entry.IsDir():
			return nil
		case entry.Type()&^fs.ModeSymlink == 0 && wildcard.Any(documents, strings.ToLower(path)):
			err = file.read(ctx)
		}

		if objects += file.objects; file.objects == 0 {
			d.catalog.PassedOver++
		}

		if file.objects == 0 && file.mayHideObjects() {
			d.catalog.Unread = cmp.Or(d.catalog.Unread, file.name)
		}

		return cmp.Or(err, ctx.Err())
	})
	if err == nil && objects == 0 {
		return refusal.New(report.ReasonUnreadable,
			"No JSON or YAML file in %s holds objects of a cluster. If the folder holds archives, unpack them first.", folder)
	}

	return err
}

// mayHideObjects reports whether a file is what a failed kubectl leaves, a packed document, or a link to a folder.
func (f *dumpFile) mayHideObjects() bool {
	name := strings.ToLower(f.name)
	isPacked := wildcard.Any(archives, name) && wildcard.Any(documents, strings.TrimSuffix(name, filepath.Ext(name)))
	info, err := os.Stat(f.name)

	return f.hasFailure || isPacked || err == nil && (info.IsDir() || info.Size() == 0 && wildcard.Any(documents, name))
}

func (f *dumpFile) read(ctx context.Context) error {
	err := document.InFile(document.EachOfDump, f.name, f.Stdin, func(doc document.Document) error { return cmp.Or(f.take(doc), ctx.Err()) })

	// Beside objects, anything else may be an object that was damaged.
	if err == nil && f.objects > 0 {
		return f.stranger
	}

	return err
}

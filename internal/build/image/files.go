package image

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// An ownership is what one item of files gives to its owner.
type ownership struct {
	owner config.Text
	paths []string
}

// addFiles adds one layer with the trees, the working directory and the volumes,
// and settles the image's user. Names are looked up once every path is planned,
// since any item may bring /etc/passwd.
func (d *Draft) addFiles(ctx context.Context, trees []Tree) error {
	p := newPlacer(d.files)
	var ownerships []ownership
	for _, tree := range trees {
		paths, err := p.item(ctx, tree, d.config.Config.WorkingDir)
		if err != nil {
			return locate(tree.Copy.Origin, err)
		}
		ownerships = append(ownerships, ownership{tree.Copy.Owner, paths})
	}
	user, err := d.settleUser(ctx, p.files.View())
	if err != nil {
		return err
	}
	if err := d.planUserDirs(ctx, p, user); err != nil {
		return err
	}
	for _, o := range ownerships {
		if err := p.give(ctx, o); err != nil {
			return err
		}
	}
	if len(p.plan) == 0 {
		return nil
	}
	return d.add(ctx, "files", p.plan)
}

// item plans one item of files, and returns the paths that its owner applies to:
// what it creates, and the directory that it names if it has no from. A relative
// destination starts at workdir.
func (p *placer) item(ctx context.Context, tree Tree, workdir string) ([]string, error) {
	c, to := tree.Copy, path.Clean(tree.Copy.To)
	if !path.IsAbs(to) {
		to = path.Join("/", workdir, to)
	}
	before := len(p.created)
	if c.From.IsSet() {
		err := p.copy(ctx, tree, to)
		return p.created[before:], err
	}
	dir, err := p.dir(ctx, to)
	switch {
	case err != nil:
		return nil, err
	case dir == "/":
		return nil, fault.Usage.Errorf("runtimes do not take the owner or the mode of / from an image").Hintf("name a directory below it")
	case c.HasMode:
		e := p.plan[dir]
		e.mode = c.Mode
		p.plan[dir] = e
	}
	return append(slices.Clone(p.created[before:]), dir), nil
}

// give applies an owner. A file that a later item replaced is that item's.
func (p *placer) give(ctx context.Context, o ownership) error {
	if !o.owner.IsSet() {
		for _, name := range o.paths {
			if p.plan[name].kind != rootfs.Directory {
				p.own(name, rootfs.Identity{})
			}
		}
		return nil
	}
	owner := o.owner
	if _, isNumber := rootfs.ParseID(owner.Value); isNumber { // as with COPY --chown
		owner.Value += ":" + owner.Value
	}
	_, id, err := lookUp(ctx, p.files.View(), owner.Value)
	if err != nil {
		return unknownName(owner, err)
	}
	for _, name := range o.paths {
		p.own(name, id)
	}
	return nil
}

// planUserDirs plans the working directory and the volumes. Each that the base
// lacks belongs to the image's user, who could not write there otherwise.
func (d *Draft) planUserDirs(ctx context.Context, p *placer, user rootfs.Identity) error {
	var dirs []config.Text
	if d.target.Workdir != "" {
		dirs = append(dirs, config.Text{Value: d.config.Config.WorkingDir, Origin: d.target.File.Workdir.Origin})
	}
	for i, volume := range d.target.Volumes {
		dirs = append(dirs, config.Text{Value: path.Clean(volume), Origin: d.target.File.Volumes[i].Origin})
	}
	for _, name := range dirs {
		dir, err := p.dir(ctx, name.Value)
		if err != nil {
			return locate(name.Origin, err)
		}
		if slices.Contains(p.created, dir) {
			p.own(dir, user)
		}
	}
	return nil
}

// settleUser writes the image's user, its own or the base's, in numbers. That is
// all that Kubernetes' runAsNonRoot can judge.
func (d *Draft) settleUser(ctx context.Context, files *rootfs.View) (rootfs.Identity, error) {
	c, own := &d.config.Config, d.target.User
	if own.IsSet() {
		c.User = own.Value
	}
	if c.User == "" {
		return rootfs.Identity{}, nil
	}
	spec, id, err := lookUp(ctx, files, c.User)
	if _, unknown := errors.AsType[rootfs.UnknownName](err); unknown && !own.IsSet() {
		return id, fault.Unfit.Errorf("base %s runs as %s, but %w", d.target.Base, c.User, err).Hintf("set user in image.yaml")
	}
	if err != nil {
		return id, unknownName(own, err)
	}
	c.User, err = inNumbers(ctx, files, spec, id)
	return id, err
}

// inNumbers spells spec so that the process gets the same groups. A number alone
// means the first user that has it, which another name for it may not be.
func inNumbers(ctx context.Context, files *rootfs.View, spec string, id rootfs.Identity) (string, error) {
	uid := strconv.Itoa(id.UID)
	if !strings.Contains(spec, ":") {
		first, err := files.Identity(ctx, uid)
		if err != nil || first.GID == id.GID && slices.Equal(first.Groups, id.Groups) {
			return uid, err
		}
	}
	if slices.ContainsFunc(id.Groups, func(gid int) bool { return gid != id.GID }) {
		return spec, nil // no numbers give those groups
	}
	return fmt.Sprintf("%s:%d", uid, id.GID), nil
}

// lookUp is Identity, except that root is known to an image that does not list
// it. It returns the spelling that was found.
func lookUp(ctx context.Context, files *rootfs.View, spec string) (string, rootfs.Identity, error) {
	id, err := files.Identity(ctx, spec)
	if unknown, ok := errors.AsType[rootfs.UnknownName](err); ok && unknown.Name == "root" {
		parts := strings.Split(spec, ":")
		parts[slices.Index(parts, "root")] = "0"
		return lookUp(ctx, files, strings.Join(parts, ":"))
	}
	return spec, id, err
}

func unknownName(at config.Text, err error) error {
	if _, unknown := errors.AsType[rootfs.UnknownName](err); unknown {
		return at.Errorf("%w", err).Hintf("give a number, such as 65532, or a name that the base knows")
	}
	return err
}

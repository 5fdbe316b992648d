package project

import (
	"cmp"
	"context"
	"slices"

	"github.com/multimage-build/multimage/internal/build"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/publish"
)

// A Plan is what Release would work from. It is also the -json document.
type Plan struct {
	Settings []Setting   `json:"settings"`
	Images   []ImagePlan `json:"images"`
	Logins   []Login     `json:"logins"`
}

// A Login says where the credentials for pushing to a registry would come from. It holds no secret.
type Login struct {
	Registry string `json:"registry"` // the host
	Source   string `json:"source"`   // a file, a variable, a program, or none and perhaps why
}

// An ImagePlan is one image's settings and tags.
type ImagePlan struct {
	Name      string     `json:"name"` // as it is published
	Folder    string     `json:"folder"`
	Settings  []Setting  `json:"settings"`
	Tags      []TagState `json:"tags"`
	Downloads []DistFile `json:"downloads,omitempty"` // what Dist would write, if the image has any of its keys
}

// Plan checks the settings as Release would, and looks up the tags with the
// right to pull alone. If a lookup fails, it returns the plan and the error.
func (p *Project) Plan(ctx context.Context, options Select) (*Plan, error) {
	return call(ctx, p, needs{only: options.Only, distOnly: true, inputs: true}, func(ctx context.Context, r run) (*Plan, error) {
		planned, err := r.checkSources(ctx)
		if err != nil {
			return nil, err
		}
		downloads, err := r.planDownloads(ctx)
		if err != nil {
			return nil, err
		}
		requests := requestsOf(planned)
		publisher := publish.New(r.Session, publish.Policy{ArchTags: true, IndexTags: true})
		tags, err := r.planTags(publisher, requests)
		if err != nil {
			return nil, err
		}
		states, err := publisher.Survey(ctx, tags)
		plan := &Plan{Settings: r.project.Settings(), Logins: r.logins(ctx, append(tags.Repositories(), r.project.CacheRepo))}
		for _, img := range r.project.Images {
			own := ImagePlan{
				Name: img.Repository, Folder: img.Name, Settings: img.Settings(), Tags: []TagState{}, Downloads: downloads[img.Name],
			}
			if i := slices.IndexFunc(requests, func(request publish.Request) bool { return request.Config == img }); i >= 0 {
				own.Tags = append(own.Tags, states[i]...)
			}
			if len(img.Registries) == 0 && !img.DistOnly {
				r.Console.Notef("%s has no registry, so it has no tags to look up", img.Name)
			}
			plan.Images = append(plan.Images, own)
		}
		return plan, err
	})
}

func (r run) logins(ctx context.Context, repos []oci.Location) []Login {
	logins := []Login{}
	for _, repo := range repos {
		if repo.Host == "" {
			continue
		}
		login := Login{Registry: repo.Host, Source: cmp.Or(r.Registry.LoginSource(ctx, repo), "none")}
		if !slices.Contains(logins, login) {
			logins = append(logins, login)
		}
	}
	return logins
}

// checkSources plans the build. What before may yet generate is no mistake.
func (r run) checkSources(ctx context.Context) ([]build.PlannedImage, error) {
	if err := r.inputs.Complete(); err != nil {
		return nil, err
	}
	plan, err := r.builder.Plan(ctx, "")
	if err == nil {
		return plan.Images, nil
	}
	if err := r.unlessPending(err); err != nil {
		return nil, err
	}
	return build.Outline(r.project, "")
}

// planDownloads returns the files of dist by image, if the project says anything of them.
func (r run) planDownloads(ctx context.Context) (map[string][]DistFile, error) {
	if !slices.ContainsFunc(r.project.Images, (*config.Image).Distributes) {
		return nil, nil
	}
	files, err := r.builder.PlanDist(ctx)
	byImage := map[string][]DistFile{}
	for _, file := range files {
		byImage[file.Image] = append(byImage[file.Image], file)
	}
	return byImage, r.unlessPending(err)
}

// unlessPending returns err, or notes it if before may mend it.
func (r run) unlessPending(err error) error {
	hasBefore := slices.ContainsFunc(r.project.Images, func(img *config.Image) bool { return len(img.File.Before) > 0 })
	if !hasBefore || fault.CodeOf(err) != fault.Usage {
		return err
	}
	r.Console.Notef("plan does not run before, which has to mend this: %v", err)
	return nil
}

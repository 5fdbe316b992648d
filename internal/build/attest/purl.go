package attest

import (
	"net/url"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/sys/lists"
)

// This file writes package URLs, by which scanners match advisories.

func (m module) purl() string {
	parts := lists.Map(strings.Split(m.path, "/"), escape)
	purl, version := "pkg:golang/"+strings.Join(parts, "/"), m.version
	if m.path == stdlib {
		version = strings.TrimPrefix(version, "go")
	}
	if version != "" {
		purl += "@" + escape(version)
	}
	return purl
}

func imagePURL(name string, digest v1.Hash) string {
	return "pkg:oci/" + escape(path.Base(name)) + "@" + escape(digest.String())
}

// purl returns "" for a base that no registry has.
func (b Base) purl() string {
	if b.Ref.Repo.Host == "" {
		return ""
	}
	purl := imagePURL(b.Ref.Repo.Path, b.Digest) + "?repository_url=" + escape(b.Ref.Repo.String())
	if b.Ref.Tag != "" {
		purl += "&tag=" + escape(b.Ref.Tag)
	}
	return purl
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

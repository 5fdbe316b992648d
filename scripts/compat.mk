# Forwards the commands of a release Makefile to Mage. Use it as the Makefile, or
# include it. MAGE=multimage runs the program instead.
MAGE ?= mage

# Make passes on its environment and its command line. This adds what a Makefile sets.
multimage-variables = REGISTRY VERSION TAG ALL_ARCH GOARCH GOOS LDFLAGS BUILD_TAGS BASEIMAGE CONFIRM INSECURE_REGISTRIES JOBS CACHE_REPO
multimage-run = $(foreach v,$(multimage-variables),$(if $(filter file override,$(origin $v)),$v='$(subst ','\'',$($v))')) $(MAGE)

all build build-binary build-in-docker: ; @$(multimage-run) build
make-image container:                   ; @$(multimage-run) makeImage
push-image dev-release:                 ; @$(multimage-run) push
push-manifest:                          ; @$(multimage-run) pushManifest
execute-release release:                ; @$(multimage-run) release
release-validate:                       ; @$(multimage-run) releaseValidate
test-unit:                              ; @$(multimage-run) testUnit
clean format generate:                  ; @$(multimage-run) $@

build-arch-%:           multimage-always ; @$(multimage-run) buildArch '$*'
build-binary-arch-%:    multimage-always ; @$(multimage-run) buildArch '$*'
build-in-docker-arch-%: multimage-always ; @$(multimage-run) buildArch '$*'
make-image-arch-%:      multimage-always ; @$(multimage-run) makeImageArch '$*'
container-arch-%:       multimage-always ; @$(multimage-run) makeImageArch '$*'
push-image-arch-%:      multimage-always ; @$(multimage-run) pushArch '$*'
dev-release-arch-%:     multimage-always ; @$(multimage-run) pushArch '$*'
clean-arch-%:           multimage-always ; @$(multimage-run) cleanArch '$*'

.PHONY: all build build-binary build-in-docker make-image container push-image dev-release push-manifest \
        execute-release release release-validate test-unit clean format generate multimage-always

# Two runs of mage in one folder would write the same file. Each is parallel inside.
.NOTPARALLEL:

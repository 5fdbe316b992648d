# Forwards the commands of a release Makefile to Mage. Use it as the Makefile, or
# include it. MAGE=multimage runs the program instead.
MAGE ?= mage

# Make passes on what is given on its command line. This adds what a Makefile sets.
export REGISTRY VERSION TAG ALL_ARCH GOARCH GOOS LDFLAGS BUILD_TAGS BASEIMAGE CONFIRM INSECURE_REGISTRIES JOBS CACHE_REPO

all build build-binary build-in-docker: ; @$(MAGE) build
make-image container:                   ; @$(MAGE) makeImage
push-image dev-release:                 ; @$(MAGE) push
push-manifest:                          ; @$(MAGE) pushManifest
execute-release release:                ; @$(MAGE) release
release-validate:                       ; @$(MAGE) releaseValidate
test-unit:                              ; @$(MAGE) testUnit
clean format generate:                  ; @$(MAGE) $@

build-arch-%:           multimage-always ; @$(MAGE) buildArch '$*'
build-binary-arch-%:    multimage-always ; @$(MAGE) buildArch '$*'
build-in-docker-arch-%: multimage-always ; @$(MAGE) buildArch '$*'
make-image-arch-%:      multimage-always ; @$(MAGE) makeImageArch '$*'
container-arch-%:       multimage-always ; @$(MAGE) makeImageArch '$*'
push-image-arch-%:      multimage-always ; @$(MAGE) pushArch '$*'
dev-release-arch-%:     multimage-always ; @$(MAGE) pushArch '$*'
clean-arch-%:           multimage-always ; @$(MAGE) cleanArch '$*'

.PHONY: all build build-binary build-in-docker make-image container push-image dev-release push-manifest \
        execute-release release release-validate test-unit clean format generate multimage-always

# Two runs of mage in one folder would write the same file. Each is parallel inside.
.NOTPARALLEL:

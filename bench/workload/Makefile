# The usual serial flow, with crane in place of Docker.
ALL_ARCH = amd64 arm64
IMAGE = $(REGISTRY)/controller
GO_BUILD = CGO_ENABLED=0 GOARCH=$* go build -trimpath -buildvcs=false -ldflags='-s -w' $(FLAGS)

release: $(ALL_ARCH:%=push-arch-%)
	crane index append -t $(IMAGE):$(TAG) $(ALL_ARCH:%=-m $(IMAGE)-%:$(TAG))

build: $(ALL_ARCH:%=build-arch-%)

build-arch-%:
	$(GO_BUILD) -o out/$*/controller .

push-arch-%: build-arch-%
	tar -C out/$* --mtime=@0 -cf out/$*.tar controller
	crane mutate --platform linux/$* --append out/$*.tar --entrypoint /controller -t $(IMAGE)-$*:$(TAG) $(BASEIMAGE)

# Keys that every image here starts from. REGISTRY=host/path publishes elsewhere.
registry: oci:_output/registry
build:
  vars:
    main.version: ${VERSION}

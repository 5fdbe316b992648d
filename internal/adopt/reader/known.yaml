# What well-known actions do to a release, as shell. Each input is a variable
# INPUT_NAME, and each line that is printed as NAME=VALUE is an output.
# The release is in INPUT_GIT_TAG and INPUT_SEMVER. A key is one or more names, in lower case.

actions/checkout: test "${INPUT_REPOSITORY:-$GITHUB_REPOSITORY}" = "$GITHUB_REPOSITORY" && git clone "$GITHUB_WORKSPACE" "${INPUT_PATH:-.}"
nick-fields/retry nick-invision/retry wandalen/wretry.action: bash -c "$INPUT_COMMAND" >/dev/null
addnab/docker-run-action: eval docker run $INPUT_OPTIONS '"$INPUT_IMAGE" sh -c "$INPUT_RUN"' >/dev/null
magefile/mage-action: test "$INPUT_INSTALL_ONLY" = true || eval mage $INPUT_ARGS >/dev/null
aws-actions/amazon-ecr-login: test "$INPUT_REGISTRY_TYPE" = public && echo registry=public.ecr.aws
docker/login-action: docker login "$INPUT_REGISTRY"

docker/setup-buildx-action crazy-max/ghaction-docker-buildx: test -z "$INPUT_PLATFORMS" || echo "platforms=$INPUT_PLATFORMS"

goreleaser/goreleaser-action goreleaser/goreleaser: |
  test "$INPUT_INSTALL_ONLY" = true && exit
  cd "${INPUT_WORKDIR:-.}" && eval goreleaser $INPUT_ARGS

ko-build/setup-ko imjasonh/setup-ko: echo "KO_DOCKER_REPO=${KO_DOCKER_REPO:-ghcr.io/${GITHUB_REPOSITORY,,}}" >>"$GITHUB_ENV"

docker/bake-action: |
  cd "${INPUT_WORKDIR:-.}"
  for file in ${INPUT_FILES//,/ }; do args+=(--file "$file"); done
  while read -r setting; do args+=(--set "$setting"); done <<<"$INPUT_SET"
  for variable in $INPUT_VARS; do export "$variable"; done
  docker buildx bake "${args[@]}" --push="${INPUT_PUSH:-false}" ${INPUT_TARGETS//,/ }

redhat-actions/buildah-build: |
  for tag in ${INPUT_TAGS:=latest}; do
    [[ $tag == *:* ]] || tag=$INPUT_IMAGE:$tag
    args+=(--tag "$tag")
    : "${first:=$tag}"
  done
  for arg in $INPUT_BUILD_ARGS; do args+=(--build-arg "$arg"); done
  while read -r label; do args+=(--label "$label"); done <<<"$INPUT_LABELS"
  buildah build "${args[@]}" --file="$(echo $INPUT_CONTAINERFILES $INPUT_DOCKERFILES)" $INPUT_EXTRA_ARGS \
    --platform="$INPUT_PLATFORMS $INPUT_PLATFORM $INPUT_ARCHS $INPUT_ARCH" "${INPUT_CONTEXT:-.}"
  echo "image=$INPUT_IMAGE"; echo tags=$INPUT_TAGS; echo "image-with-tag=$first"

redhat-actions/push-to-registry: |
  for tag in ${INPUT_TAGS:-latest}; do
    if [[ $tag == *:* ]]; then docker push "$tag"; continue; fi
    docker push "$INPUT_IMAGE:$tag" "${INPUT_REGISTRY:+${INPUT_REGISTRY%/}/}$INPUT_IMAGE:$tag"
  done

docker/build-push-action@v1: |
  tags=${INPUT_TAGS//,/ }
  test "$INPUT_TAG_WITH_REF" = true && tags+=" ${GITHUB_REF_NAME/#master/latest}"
  test "$INPUT_TAG_WITH_SHA" = true && tags+=" sha-${GITHUB_SHA:0:7}"
  for tag in $tags; do args+=(--tag "${INPUT_REGISTRY:+$INPUT_REGISTRY/}$INPUT_REPOSITORY:$tag"); done
  for arg in ${INPUT_BUILD_ARGS//,/ }; do args+=(--build-arg "$arg"); done
  docker build "${args[@]}" --file="$INPUT_DOCKERFILE" --target="$INPUT_TARGET" --push="${INPUT_PUSH:-true}" "${INPUT_PATH:-.}"

akhilerm/tag-push-action: for tag in ${INPUT_DST//,/ }; do crane copy "$INPUT_SRC" "$tag"; done
noelware/docker-manifest-action: |
  for tag in ${INPUT_TAGS//,/ }; do docker buildx imagetools create --tag "$tag" ${INPUT_INPUTS//,/ }; done
  test -n "$INPUT_TAGS" && exit
  for tag in ${INPUT_INPUTS//,/ } ${INPUT_BASE_IMAGE//,/ }; do
    docker buildx imagetools create --tag "$tag" ${INPUT_IMAGES//,/ } ${INPUT_EXTRA_IMAGES//,/ }
  done
int128/docker-manifest-create-action: |
  for tag in $INPUT_TAGS; do docker buildx imagetools create --tag "$tag" $INPUT_SOURCES; done

# promu's companions, which leave the images to the project's Makefile.
# The last is an orb's job, whose passwords are the project's settings.
? prometheus/promci/publish_release prometheus/promci/actions/publish_release ./.github/promci/actions/publish_release
  prometheus/prometheus/publish_release
: |
  promu -c "${INPUT_PROMU_CONFIG:-.promu.yml}" crossbuild
  test -z "$INPUT_CONTAINER_IMAGE_NAME" || export DOCKER_IMAGE_NAME=$INPUT_CONTAINER_IMAGE_NAME
  test -z "$INPUT_DOCKERFILE_PATH" || export DOCKERFILE_PATH=$INPUT_DOCKERFILE_PATH
  publish() {
    test -n "$2" && test -n "$3" || return
    make docker docker-publish docker-manifest docker-tag-latest DOCKER_REPO="$1/$2" DOCKER_IMAGE_TAG="$INPUT_GIT_TAG"
    make docker-publish docker-manifest DOCKER_REPO="$1/$2" DOCKER_IMAGE_TAG=latest
  }
  publish docker.io "${INPUT_DOCKER_HUB_ORGANIZATION-prom}" "$INPUT_DOCKER_HUB_PASSWORD$CIRCLE_TAG"
  publish quay.io "${INPUT_QUAY_IO_ORGANIZATION-prometheus}" "$INPUT_QUAY_IO_PASSWORD$CIRCLE_TAG"
  publish ghcr.io "${INPUT_GHCR_IO_ORGANIZATION-prometheus}" "$INPUT_GHCR_IO_PASSWORD"

# Those that give the version, as on the push that makes a release.
olegtarasov/get-tag dawidd6/action-get-tag: |
  tag=$INPUT_GIT_TAG
  test "$INPUT_STRIP_V" = true && tag=${tag#v}
  test -n "$INPUT_TAGREGEX" && tag=$(pattern "$INPUT_TAGREGEX")
  echo "tag=$tag"
  echo "GIT_TAG_NAME=$tag" >>"$GITHUB_ENV"

googleapis/release-please-action google-github-actions/release-please-action: |
  IFS=. read -r major minor patch <<<"$INPUT_SEMVER"
  printf '%s\n' release_created=true releases_created=true "tag_name=$INPUT_GIT_TAG" "version=$INPUT_SEMVER" "sha=$GITHUB_SHA"
  printf '%s\n' "major=$major" "minor=$minor" "patch=$patch"

mathieudutour/github-tag-action: printf '%s\n' "new_tag=$INPUT_GIT_TAG" "new_version=$INPUT_SEMVER"

go-semantic-release/action: |
  IFS=. read -r major minor patch <<<"$INPUT_SEMVER"
  printf '%s\n' "version=$INPUT_SEMVER" "version_major=$major" "version_minor=$minor" "version_patch=$patch" version_prerelease=
  if [[ $INPUT_HOOKS == *goreleaser* ]]; then goreleaser release; fi

cycjimmy/semantic-release-action: |
  IFS=. read -r major minor patch <<<"$INPUT_SEMVER"
  printf 'new_release_%s\n' published=true "version=$INPUT_SEMVER" "git_tag=$INPUT_GIT_TAG" "git_head=$GITHUB_SHA" channel=
  printf 'new_release_%s\n' "major_version=$major" "minor_version=$minor" "patch_version=$patch"

battila7/get-version-action: |
  IFS=. read -r major minor patch <<<"$INPUT_SEMVER"
  printf '%s\n' "version=$INPUT_GIT_TAG" "version-without-v=$INPUT_SEMVER" is-semver=true prerelease=
  printf '%s\n' "major=$major" "minor=$minor" "patch=$patch"

gacts/github-slug: |
  test "$GITHUB_REF_TYPE" = tag || exit
  IFS=. read -r major minor patch <<<"$INPUT_SEMVER"
  printf 'version%s\n' "=$INPUT_SEMVER" "-semantic=$INPUT_SEMVER" "-major=$major" "-minor=$minor" "-patch=$patch"

booxmedialtd/ws-action-parse-semver madhead/semver-utils: |
  version=$INPUT_INPUT_STRING$INPUT_VERSION
  [[ $version == *$INPUT_SEMVER ]] || exit
  IFS=. read -r major minor patch <<<"$INPUT_SEMVER"
  printf '%s\n' "major=$major" "minor=$minor" "patch=$patch" prerelease= build= "fullversion=$INPUT_SEMVER" "release=$INPUT_SEMVER"

rlespinasse/github-slug-action: |
  printf "${INPUT_PREFIX}GITHUB_%s\n" {REF,REF_NAME,REF_POINT}_SLUG{,_CS}="$GITHUB_REF_NAME" "SHA_SHORT=${GITHUB_SHA:0:${INPUT_SHORT_LENGTH:-7}}" \
    "REPOSITORY_OWNER_PART_SLUG=${GITHUB_REPOSITORY_OWNER,,}" "REPOSITORY_NAME_PART_SLUG=$(basename "${GITHUB_REPOSITORY,,}")" >>"$GITHUB_ENV"

aszc/change-string-case-action: printf '%s\n' "lowercase=${INPUT_STRING,,}" "uppercase=${INPUT_STRING^^}"

haya14busa/action-cond: if test "$INPUT_COND" = true; then echo "value=$INPUT_IF_TRUE"; else echo "value=$INPUT_IF_FALSE"; fi

# Drone's and Woodpecker's plugin, whose settings are its inputs.
plugins/docker: |
  tags=${INPUT_TAGS:-${INPUT_TAG:-latest}}
  if test "$INPUT_AUTO_TAG" = true; then
    version=${DRONE_TAG#v}
    tags=${version:+$version,${version%.*},${version%%.*}}
    tags=${tags:-latest}${INPUT_TAGS:+,$INPUT_TAGS}
    if test -n "$INPUT_AUTO_TAG_SUFFIX"; then tags=${tags//,/-$INPUT_AUTO_TAG_SUFFIX,}-$INPUT_AUTO_TAG_SUFFIX; fi
  fi
  for repo in ${INPUT_REPO//,/ }; do
    [[ -z $INPUT_REGISTRY || $repo == *.*/* ]] || repo=$INPUT_REGISTRY/$repo
    for tag in ${tags//,/ }; do args+=(--tag "$repo:${tag#latest-}"); done
  done
  for arg in ${INPUT_BUILD_ARGS//,/ } ${INPUT_BUILD_ARGS_FROM_ENV//,/ }; do args+=(--build-arg "$arg"); done
  test "$INPUT_DRY_RUN" = true || args+=(--push)
  docker build "${args[@]}" --file="$INPUT_DOCKERFILE" --target="$INPUT_TARGET" --platform="$INPUT_PLATFORMS$INPUT_PLATFORM" \
    "${INPUT_CONTEXT:-.}"

#!/usr/bin/env bash
# Makes the programs that Terrace's demo, tests, linter, benchmark and packages need available under .tools/.
# A program on PATH is used if it runs and is new enough; the rest come from conda-forge, pinned.
#
#   scripts/tools.sh [demo|test|lint|ci|bench|release|all]
#   . .tools/env.sh
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
prefix=$tools/env
axe_version=4.14.1
typescript_version=5.9.3
micromamba_version=2.9.0-0
micromamba_releases=${MICROMAMBA_RELEASES:-https://github.com/mamba-org/micromamba-releases/releases/download}

# Prints the oldest version that will do from PATH ("-" for any that runs), then the pinned packages.
# internal/testenv has the same floors.
spec() {
	case $1 in
	tofu) echo 1.11 opentofu=1.11.5 ;;
	terraform) echo 1.15 terraform=1.15.5 ;;
	checkov) echo 3.2 checkov=3.2.489 ;;
	moto_server) echo - moto=5.1.22 flask flask-cors ;;
	actionlint) echo 1.7 actionlint=1.7.12 ;;
	terragrunt) echo 1.0 terragrunt=1.0.6 ;;
	sops) echo - go-sops=3.13.1 ;;
	tflint) echo - tflint=0.62.1 ;;
	postgres) echo - postgresql=18.6 ;;
	gitea) echo 1.25 gitea=1.25.5 ;;
	git-lfs) echo - git-lfs=3.7.1 ;;
	mailpit) echo - mailpit=1.30.1 ;;
	goreleaser) echo 2.11 goreleaser=2.11.2 ;;
	golangci-lint) echo 2.12 golangci-lint=2.12.2 ;;
	ruff) echo 0.16 ruff=0.16.9 ;;
	mypy) echo 1.20 mypy=1.20.0 ;;
	biome) echo 2.4 biome=2.4.8 ;;
	shellcheck) echo 0.11 shellcheck=0.11.0 ;;
	esac
}
small_providers="random=3.9.0 null=3.3.0 local=2.9.0 time=0.14.0 tls=4.3.0"
test_providers="$small_providers archive=2.8.0 external=2.4.0"
cloud_providers="aws=6.46.0 azurerm=4.74.0 azuread=3.8.0 google=7.33.0" # only the long form of the tests uses these, and Azurite
test_programs="tofu terraform terragrunt checkov moto_server actionlint tflint sops postgres gitea git-lfs mailpit"
lint_programs="golangci-lint ruff mypy biome shellcheck"

die() {
	echo "tools.sh: $*" >&2
	exit 1
}

case ${1:-all} in
demo) programs="tofu checkov" providers=$small_providers ;;
test) programs=$test_programs providers=$test_providers ;;
lint) programs=$lint_programs providers="" ;;
ci) programs="$test_programs $lint_programs" providers=$test_providers ;;
release) programs="goreleaser" providers="" ;;
bench) programs="tofu checkov moto_server terragrunt" providers="$small_providers aws=6.46.0" ;;
all) programs="$test_programs $lint_programs" providers="$test_providers $cloud_providers" ;;
*) die "unknown set \"$1\"; choose demo, test, lint, ci, bench, release or all" ;;
esac

# installed PACKAGE[=VERSION]
installed() {
	case $1 in
	*=*) set -- "$prefix/conda-meta/${1%=*}-${1#*=}"-*.json ;;
	*) set -- "$prefix/conda-meta/$1"-[0-9]*.json ;;
	esac
	[ -e "$1" ]
}

# Prints where a program is on PATH, leaving out this script's own links.
on_path() {
	type -aP "$1" | grep -vF "$tools/" | head -n 1 || true
}

# usable PATH FLOOR. It runs with an empty HOME, as in the tests. A pass is remembered, since Checkov is slow to start.
usable() {
	local stamp=$tools/checked/${1##*/} flag=--version out
	if [ "$stamp" -nt "$1" ] && [ "$(cat "$stamp")" = "$*" ]; then
		return 0
	fi
	if [ "$2" = - ]; then
		flag=--help
	fi
	out=$(HOME=$tools/checked/home CHECKPOINT_DISABLE=1 CKV_SKIP_PACKAGE_UPDATE_CHECK=true "$1" $flag 2>/dev/null </dev/null) || return 1
	if [ "$2" != - ]; then
		[[ $out =~ ([0-9]+)\.([0-9]+)\.[0-9]+ ]] || return 1
		((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= ${2%.*} * 1000 + ${2#*.})) || return 1
	fi
	echo "$*" >"$stamp"
}

fetch_micromamba() {
	local platform url sum file=$tools/micromamba
	case $(uname -sm) in
	"Linux x86_64") platform=linux-64 ;;
	"Linux aarch64") platform=linux-aarch64 ;;
	"Darwin x86_64") platform=osx-64 ;;
	"Darwin arm64") platform=osx-arm64 ;;
	*) die "cannot fetch micromamba for $(uname -sm); put micromamba, mamba or conda on PATH" ;;
	esac
	url=$micromamba_releases/$micromamba_version/micromamba-$platform
	echo "Fetching $url" >&2
	if ! sum=$(curl -fsSL --connect-timeout 15 "$url.sha256") || ! curl -fsSL --connect-timeout 15 -o "$file.part" "$url"; then
		die "could not fetch micromamba; check the network, or put micromamba, mamba or conda on PATH"
	fi
	if [ "${sum:0:64}" != "$({ sha256sum "$file.part" 2>/dev/null || shasum -a 256 "$file.part"; } | cut -c 1-64)" ]; then
		rm -f "$file.part"
		die "the fetched micromamba does not match its checksum; try again"
	fi
	chmod +x "$file.part"
	mv "$file.part" "$file"
}

install_packages() {
	local conda
	conda=$(type -P micromamba || type -P mamba || type -P conda || true)
	if [ -z "$conda" ]; then
		conda=$tools/micromamba
		[ -x "$conda" ] || fetch_micromamba
		export MAMBA_ROOT_PREFIX=$tools/mamba
	fi
	echo "Installing from conda-forge into .tools/env: $*" >&2
	# An empty history makes the folder an environment, so that one command serves the first time and after a failure.
	mkdir -p "$prefix/conda-meta"
	touch "$prefix/conda-meta/history"
	"$conda" install --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
		die "${conda##*/} could not install them; its output is above"
}

need_npm() {
	if ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null || ! type -P npm >/dev/null; then
		install_packages nodejs=22
	fi
}

# from_npm FOLDER PACKAGE VERSION
from_npm() {
	if ! grep -qs "\"version\": \"$3\"" "$tools/$1/node_modules/$2/package.json"; then
		need_npm
		echo "Installing $2 from npm into .tools/$1" >&2
		PATH=$prefix/bin:$PATH npm install --prefix "$tools/$1" --ignore-scripts --no-audit --no-fund --loglevel=error "$2@$3" >&2 ||
			die "npm could not install $2; its output is above"
	fi
}

# link TARGET NAME
link() {
	[ "$(readlink "$2" || true)" = "$1" ] || ln -sfn "$1" "$2"
}

mkdir -p "$tools/bin" "$tools/checked/home" "$tools/mirror"
wanted=()
for program in $programs; do
	read -r floor packages <<<"$(spec "$program")"
	path=$(on_path "$program")
	if [ -e "$prefix/bin/$program" ] || [ -z "$path" ] || ! usable "$path" "$floor"; then
		path=$prefix/bin/$program
		for package in $packages; do
			installed "$package" || wanted+=("$package")
		done
	fi
	# Links, because the environment's bin folder also holds a python, an openssl and more that would hide the system's.
	link "$path" "$tools/bin/$program"
done
for provider in $providers; do
	installed "terraform-provider-$provider" || wanted+=("terraform-provider-$provider")
done
if [ ${#wanted[@]} -gt 0 ]; then
	install_packages "${wanted[@]}"
fi

# Azurite, Microsoft's emulator of Azure Storage, is only on npm.
if [ "${1:-all}" = all ]; then
	from_npm azurite azurite 3.37.0
	link "$tools/azurite/node_modules/.bin/azurite-blob" "$prefix/bin/azurite-blob"
fi

if [[ ${1:-all} =~ ^(lint|ci|all)$ ]]; then
	from_npm typescript typescript "$typescript_version"
fi

# The browser tests need Chromium, which conda-forge lacks, and axe-core from npm.
if [[ ${1:-all} =~ ^(test|ci|all)$ ]]; then
	from_npm axe axe-core "$axe_version"
	if [ -z "${TERRACE_TEST_CHROMIUM:-}" ] && ! type -P chromium >/dev/null; then
		if [ "$(id -u)" = 0 ] && type -P apt-get >/dev/null; then
			echo "Installing Chromium with apt" >&2
			{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core; } >&2 ||
				die "apt could not install Chromium; its output is above"
		else
			echo "tools.sh: the browser tests need chromium on PATH, or a browser's path in TERRACE_TEST_CHROMIUM" >&2
		fi
	fi
fi

# Each engine looks under its own registry's name, and follows a link only at the platform's folder.
plugins=$prefix/plugins/registry.terraform.io
find "$tools/mirror" -type l ! -exec test -e {} \; -delete
for package in "$plugins"/*/*/*/*_*; do
	[ -d "$package" ] || continue
	for host in registry.terraform.io registry.opentofu.org; do
		name=$tools/mirror/$host/${package#"$plugins"/}
		mkdir -p "${name%/*}"
		link "$package" "$name"
	done
done
cat >"$tools/terraformrc" <<END
provider_installation {
  filesystem_mirror {
    path = "$tools/mirror"
  }
}
END

quoted() {
	printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"
}
cat >"$tools/env.sh" <<END
# Written by scripts/tools.sh. Source it to get bin/terrace, the tools and the local provider mirror.
export PATH=$(quoted "${tools%/*}/bin"):$(quoted "$tools/bin"):"\$PATH"
export TF_CLI_CONFIG_FILE=$(quoted "$tools/terraformrc")
export CHECKPOINT_DISABLE=1
END

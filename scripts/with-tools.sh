#!/usr/bin/env bash
# Runs COMMAND with everything that keyferry's build and tests need, installing what is missing first.
#
#   scripts/with-tools.sh COMMAND...
#
# Programs are kept outside the checkout, in KEYFERRY_CACHE (default: ~/.cache/keyferry).
# KEYFERRY_KUBERNETES chooses another version of Kubernetes.
set -euo pipefail

export KEYFERRY_KUBERNETES=${KEYFERRY_KUBERNETES:-1.34}
conda_packages=(nodejs=24 kubernetes-{server,node,client}="$KEYFERRY_KUBERNETES" etcd crane)
# Only tests use this, and it brings a Python of its own.
moto_packages=(moto=5.1)
# The chart is tested with both. They cannot share a prefix.
helm3_packages=(kubernetes-helm=3)
helm4_packages=(kubernetes-helm=4)
# Only the node tier uses these, and it needs root too.
node_tier_packages=(containerd runc containernetworking-plugins iproute2 iptables busybox-static)

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${KEYFERRY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keyferry}
export KEYFERRY_CACHE=$cache
# Named by its contents, so that checkouts with different lists can share the cache.
prefix_for() { echo "$cache/conda-$(echo "$*" | cksum | cut -d' ' -f1)"; }
conda_prefix=$(prefix_for "${conda_packages[@]}")
moto_prefix=$(prefix_for "${moto_packages[@]}")
debian_prefix=$cache/debian

say() { echo "keyferry: $*" >&2; }
fail() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }
need() { have "$1" || fail "$1 is needed to $2, and is not on the PATH"; }

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || { echo "$output" >&2; fail "failed to run $*"; }
}

install_from_conda() {
  local prefix
  prefix=$(prefix_for "$@")
  [ ! -e "$prefix/.complete" ] || return 0
  need micromamba "install $* from conda-forge"
  say "installing $* from conda-forge in $prefix"
  rm -rf "$prefix"
  quietly micromamba create --yes --root-prefix "$cache/mamba" --prefix "$prefix" \
    --override-channels --channel conda-forge "$@"
  touch "$prefix/.complete"
}

# Unpacked rather than installed: that needs no root, and starts no system-wide service.
# Each program is in the package of its name.
unpack_from_debian() {
  local program work=$cache/apt
  local apt=(apt-get -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")
  for program in "$@"; do
    ! have "$program" || continue
    need apt-get "download Debian's $program"
    say "unpacking Debian's $program in $debian_prefix"
    rm -rf "$work"
    mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$debian_prefix/usr/bin"
    quietly "${apt[@]}" update
    (cd "$work" && quietly "${apt[@]}" download "$program")
    dpkg -x "$work/$program"_*.deb "$work/files"
    mv "$work"/files/usr/bin/* "$debian_prefix/usr/bin"
    rm -rf "$work"
  done
}

install_node_tier_packages() {
  [ "$EUID" = 0 ] || return 0
  need apt-get "install Debian's ${node_tier_packages[*]}"
  local package installed missing=()
  installed=$(dpkg-query --show --showformat '${Package}:${db:Status-Status}\n' "${node_tier_packages[@]}" 2>/dev/null || true)
  for package in "${node_tier_packages[@]}"; do
    grep -qx "$package:installed" <<<"$installed" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]} from Debian"
  quietly apt-get update
  # Never at the cost of a package that is there, such as Docker's own containerd.
  DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes --no-install-recommends --no-remove "${missing[@]}"
}

install_node_modules() {
  # Also true when node_modules is missing.
  [ "$repo/package-lock.json" -nt "$repo/node_modules/.package-lock.json" ] || return 0
  say "installing npm packages in $repo/node_modules"
  (cd "$repo" && quietly npm ci --ignore-scripts --no-audit --no-fund)
}

[ $# -gt 0 ] || fail "usage: $0 COMMAND..."
[ "$(uname)" = Linux ] || fail "Linux is needed to run Kubernetes' server programs"
need flock "keep two set-ups apart"
need setpriv "tie test servers to the life of their test"

export PATH=$repo/node_modules/.bin:$conda_prefix/bin:$debian_prefix/usr/bin:$PATH:/usr/sbin:/sbin
# Kept off the PATH, where its Python would hide the machine's.
export KEYFERRY_MOTO=$moto_prefix/bin/moto_server
KEYFERRY_HELM3=$(prefix_for "${helm3_packages[@]}")/bin/helm
KEYFERRY_HELM4=$(prefix_for "${helm4_packages[@]}")/bin/helm
export KEYFERRY_HELM3 KEYFERRY_HELM4
export AWS_EC2_METADATA_DISABLED=true
export CDK8S_CHECK_UPGRADE=false
export PULUMI_SKIP_UPDATE_CHECK=true PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true
export npm_config_update_notifier=false

mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
# The lock is closed for the installers, so that a service started by one does not hold it.
{
  install_from_conda "${conda_packages[@]}"
  [ "$1" != vitest ] || install_from_conda "${moto_packages[@]}"
  [ "$1" != vitest ] || install_from_conda "${helm3_packages[@]}"
  [ "$1" != vitest ] || install_from_conda "${helm4_packages[@]}"
  [ "$1" != vitest ] || unpack_from_debian prometheus promtool
  # npm's scripts only build and check, and start no registry or node.
  [ "$1" = npm ] || unpack_from_debian docker-registry
  [ "$1" = npm ] || install_node_tier_packages
  install_node_modules
} 9>&-
exec "$@" 9>&-

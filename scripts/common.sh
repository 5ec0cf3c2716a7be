# shellcheck shell=bash
# What the scripts share. They read these variables:
#   RESIDUA_BUILD_DIR           where to build (default: build/ in the source tree)
#   CMAKE_BUILD_PARALLEL_LEVEL  how many jobs to run (default: one per core, as far as memory allows)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_root=${RESIDUA_BUILD_DIR:-$root/build}
[[ $build_root == /* ]] || build_root=$PWD/$build_root

have() { command -v "$1" >/dev/null; }

# A compiler or clang-tidy working through Eigen can take 3 GiB.
default_jobs() {
  local cores affordable
  cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
  affordable=$(awk '/^MemTotal/ { print int($2 / 3000000) }' /proc/meminfo 2>/dev/null) || affordable=$cores
  echo $((affordable < 1 ? 1 : affordable < cores ? affordable : cores))
}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(default_jobs)}

# stage NAME COMMAND...: runs the command, and says how long it took.
stage() {
  local name=$1 start=$SECONDS
  shift
  echo "== $name"
  "$@"
  echo "== $name took $((SECONDS - start)) s"
}

# apt_install PACKAGE...: fails where there is no apt, or no right to use it.
apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  have apt-get || return 1
  if ((EUID != 0)); then
    have sudo || return 1
    if [[ -t 0 ]]; then apt=(sudo "${apt[@]}"); else apt=(sudo --non-interactive "${apt[@]}"); fi
  fi
  echo "Installing with apt: $*"
  "${apt[@]}" update || true # the lists at hand may do
  "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null
}

# install_packages PACKAGE...: installs those of Debian's packages that are missing.
install_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  if ((${#missing[@]})); then apt_install "${missing[@]}"; fi
}

# Debian 12's own CMake and GCC are too old, so apt is asked for neither.
install_tools() {
  if ! have cmake || ! have "${CXX:-c++}"; then
    echo "Please install CMake 4.4 and GCC 16. conda-forge has them as cmake and gxx." >&2
    exit 1
  fi
  if ! have ninja && ! have make && ! apt_install ninja-build; then
    echo "Please install ninja or make." >&2
    exit 1
  fi
  if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
}

# install_dependencies PACKAGE...: installs the build tools, and each of these CMake packages that is not found.
install_dependencies() {
  local probe missing
  install_tools
  probe=$(mktemp -d)
  missing=$(cmake -S "$root/cmake/probe" -B "$probe" -DPACKAGES="$(IFS=';' && echo "$*")" |
    sed -n 's/^-- missing: //p' | sed 's/Eigen3/libeigen3-dev/; s/xsimd/libxsimd-dev/; s/Catch2/catch2/' | xargs)
  rm -rf "$probe"
  # shellcheck disable=SC2086 # one word for each package
  if [[ -n $missing ]] && ! apt_install $missing; then
    echo "Could not install $missing with apt. CMake will download pinned versions."
  fi
}

# configure PRESET [CMAKE OPTION...]: configures $build_root/PRESET.
configure() {
  cmake -S "$root" --preset "$1" -B "$build_root/$1" -DRESIDUA_FETCH_DEPENDENCIES=ON "${@:2}"
}

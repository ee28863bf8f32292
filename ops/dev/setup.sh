# shellcheck shell=bash
# Sourced by the scripts in ops/: installs what is missing, and builds.
# Everything is said on stderr, so that stdout belongs to the command that follows.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/backlot
venv=$cache/venv

say() { echo "backlot: $*" >&2; }
die() { say "$*"; exit 1; }

# Runs a command, and shows the end of its output only if it fails.
quietly() {
  local log status=0
  log=$(mktemp)
  "$@" >"$log" 2>&1 || status=$?
  ((status == 0)) || tail -n 40 "$log" >&2
  rm -f "$log"
  ((status == 0)) || die "failed: $*"
}

installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# install_packages NAME...: a NAME may be "a|b|c", which any of them satisfies; the first that apt has is installed.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "this system has no apt; assuming that it has the equivalents of: $*"
    return
  fi
  local wanted name missing=() chosen=() as_root=()
  for wanted in "$@"; do
    for name in ${wanted//|/ }; do installed "$name" && continue 2; done
    missing+=("$wanted")
  done
  ((${#missing[@]})) || return 0

  say "installing with apt: ${missing[*]%%|*}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "that needs root and there is no sudo; install them as root and try again"
    sudo -v || die "that needs root; install them as root and try again"
    as_root=(sudo)
  fi
  quietly "${as_root[@]}" apt-get update
  for wanted in "${missing[@]}"; do
    for name in ${wanted//|/ }; do apt-cache show "$name" 2>/dev/null | grep '^Version' >/dev/null && break; done
    chosen+=("$name")
  done
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${chosen[@]}"
}

# install_python ops/dev/requirements/NAME.txt, once for each version of that file.
install_python() {
  local requirements=$root/ops/dev/requirements/$1.txt stamp=$venv/$1.installed
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    install_packages python3-venv
    quietly python3 -m venv --clear "$venv"
  fi
  cmp -s "$requirements" "$stamp" && return
  say "installing into $venv: $(grep -v '^#' "$requirements" | xargs)"
  quietly "$venv/bin/python" -m pip install -r "$requirements"
  cp "$requirements" "$stamp"
}

install_build_tools() {
  # Debian 12's plain Boost is too old, and Ubuntu 24.04 has no 1.81.
  install_packages g++ cmake ninja-build pkg-config ccache lld ca-certificates redis-server \
    libcaf-dev libhiredis-dev 'libboost1.81-dev|libboost1.83-dev' nlohmann-json3-dev libcli11-dev libspdlog-dev \
    libfmt-dev libcurl4-openssl-dev libssl-dev libpcre2-dev libutf8proc-dev libtomlplusplus-dev catch2 \
    libavcodec-dev libavformat-dev libswscale-dev libswresample-dev libjpeg-dev libpng-dev libwebp-dev libyaml-cpp-dev \
    libheif-dev libtiff-dev liblcms2-dev zlib1g-dev libsentencepiece-dev libcsv-dev libjemalloc-dev
  install_libtorch
}

install_packaging_tools() { install_packages dpkg-dev file git; }

install_linters() {
  install_packages shellcheck clang-format-14 "$(any_llvm clang-tidy-%s)"
  install_python test
  install_python bench
  install_python demo
}

# Other people's clients, for tests/e2e/test_peers.py. Only they see this folder, so its pins clash with no others.
install_peers() {
  local requirements=$root/ops/dev/requirements/peers.txt folder=$cache/peers
  cmp -s "$requirements" "$folder/installed.txt" && return
  say "installing SGLang's and LiteLLM's clients into $folder"
  rm -rf "$folder"
  quietly "$venv/bin/python" -m pip install --no-deps --no-compile --only-binary :all: --target "$folder" -r "$requirements"
  cp "$requirements" "$folder/installed.txt"
}

# any_llvm PATTERN is "a|b|c" for each version that will do. Clang 14, Debian 12's default, lacks std::source_location.
any_llvm() {
  local version names=()
  for version in 22 20 19 18; do names+=("${1/\%s/$version}"); done
  (IFS='|' && echo "${names[*]}")
}

# Sets `clang`, for the sanitizers and the fuzzers. It builds with them in a third of GCC's time.
install_clang() {
  install_packages "$(any_llvm clang-%s)" "$(any_llvm libclang-rt-%s-dev)"
  for clang in $(any_llvm clang++-%s | tr '|' ' ') clang++; do command -v "$clang" >/dev/null && return; done
  die "the sanitizers need Clang 18 or later; put clang++ on the PATH"
}

# Sets TORCH_ROOT.
install_libtorch() {
  if [[ -z ${TORCH_ROOT:-} ]]; then
    install_python torch
    TORCH_ROOT=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/torch
  fi
  [[ -f $TORCH_ROOT/lib/libtorch_cpu.so ]] ||
    die "TORCH_ROOT=$TORCH_ROOT has no lib/libtorch_cpu.so; point it at libtorch 2.11, or unset it to use the wheel"
  export TORCH_ROOT
}

# install_conda PROGRAM [PACKAGE] puts on the PATH a program for the tests that Debian lacks, or has too old.
install_conda() {
  PATH=$cache/$1/bin:$PATH
  [[ -x $cache/$1/bin/$1 ]] && return
  if command -v micromamba >/dev/null; then
    say "installing conda-forge's ${2:-$1} into $cache/$1"
    quietly micromamba create -y -p "$cache/$1" -c conda-forge "${2:-$1}"
  elif ! command -v "$1" >/dev/null; then
    say "the tests that need $1 will be skipped; to run them, install micromamba or put $1 on the PATH"
  fi
}

# Puts promtool, which checks the metrics and the alert rules, on the PATH. Installing its package would start a server.
install_promtool() {
  PATH=$PATH:$cache/prometheus/usr/bin
  command -v promtool >/dev/null && return
  command -v apt-get >/dev/null || die "the tests need promtool, which comes with Prometheus; put it on the PATH"
  say "unpacking apt's prometheus into $cache/prometheus"
  mkdir -p "$cache/prometheus"
  (
    cd "$cache/prometheus" || exit
    quietly apt-get download prometheus
    dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb
  )
}

# configure FOLDER [CMAKE_OPTION...], unless the folder is already configured just so.
configure() {
  local folder=$root/$1 options=("-DTORCH_ROOT=$TORCH_ROOT" "${@:2}")
  [[ -f $folder/build.ninja && $(cat "$folder/options" 2>/dev/null) == "${options[*]}" ]] && return
  quietly cmake --fresh -S "$root" -B "$folder" -G Ninja "${options[@]}"
  echo "${options[*]}" >"$folder/options"
}

# build FOLDER [TARGET...]
build() {
  ninja -C "$root/$1" -n "${@:2}" | grep 'no work to do' >/dev/null && return
  say "building in $1/ (the first build takes about 7 minutes on two cores)"
  ninja -C "$root/$1" -j "${JOBS:-$(nproc)}" "${@:2}" >&2 || die "the build failed"
}

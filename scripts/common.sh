# Sourced by the other scripts, which then run from the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the named Debian packages that are missing. Elsewhere, CMake fetches the libraries.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local missing=() as_root=() package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing Debian packages: ${missing[*]}" >&2
  { "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "${missing[@]}" >/dev/null; } ||
    echo "Could not install them. Going on: CMake fetches the libraries that it does not find." >&2
}

# GCC 16 and CMake 4.4 must be there already.
install_build_packages() {
  install_packages make git pkg-config ca-certificates libeigen3-dev nlohmann-json3-dev libcli11-dev \
    libcurl4-openssl-dev libssl-dev libcsv-dev zlib1g-dev libgtest-dev libgmock-dev libbenchmark-dev
}

# unpack_packages FOLDER TARGET: extracts the Debian packages in FOLDER. It leaves out the links to shared libraries that
# are not among them, so that the static ones are found.
unpack_packages() {
  local package
  mkdir -p "$2"
  for package in "$1"/*.deb; do dpkg -x "$package" "$2" || return; done
  find "$2" -type l \( -xtype l -o -lname '/*' \) -delete
}

# build FOLDER [TARGET...] [-DOPTION...]
build() {
  local folder=$1 options=() targets=() argument
  shift
  for argument in "$@"; do
    if [[ $argument == -* ]]; then options+=("$argument"); else targets+=(--target "$argument"); fi
  done
  cmake -S . -B "$folder" --log-level=WARNING -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${options[@]}"
  cmake --build "$folder" --parallel "$(getconf _NPROCESSORS_ONLN)" "${targets[@]}"
}

# python_tools REQUIREMENT...: puts a Python that has them first on the PATH. Only the project's checks use it.
python_tools() {
  install_packages python3-venv
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  build/venv/bin/pip install --quiet "$@"
  PATH=$PWD/build/venv/bin:$PATH
}

# link_models ID...: downloads each checkpoint and links it at build/models/ID. In CI a failure is an error.
link_models() {
  local id folder
  for id in "$@"; do
    mkdir -p "$(dirname "build/models/$id")"
    if folder=$(build/bin/attend info --model "$id" | sed -n 's/^ *folder:* *//p'); then
      ln -sfn "$folder" "build/models/$id"
    elif [[ -n ${CI:-} ]]; then
      return 1
    else
      echo "The tests on $id will be skipped." >&2
    fi
  done
}

# shellcheck shell=bash
# Sourced by the other scripts: the Debian packages that Weft needs, and how to get them.

# shellcheck disable=SC2034
{
  build_packages=(g++ cmake ninja-build pkg-config libasio-dev libcli11-dev libconcurrentqueue-dev
    libfmt-dev libhwy-dev libibumad-dev libspdlog-dev libsystemd-dev nlohmann-json3-dev
    prometheus-cpp-dev libsodium-dev libcereal-dev libzstd-dev)
  simulator_packages=(ibsim-utils libumad2sim0 infiniband-diags)
  test_packages=(libgtest-dev libgmock-dev libibmad-dev libbenchmark-dev
    opensm ibutils)
  guest_tool_packages=(qemu-system-x86 busybox-static cpio dpkg-dev e2fsprogs file genext2fs kmod
    libelf1 make mmdebstrap)
  lint_packages=(clang-format clang-tidy-22 shellcheck)
}

# install_missing PACKAGE...
install_missing() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not a Debian system; carrying on as if it had the likes of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  # Debian starts a service on installing it, and an OpenSM that nobody asked for could take over
  # this host's fabric.
  if [[ " ${missing[*]} " == *" opensm "* && -d /run/systemd/system ]]; then
    "${as_root[@]}" systemctl mask opensm.service opensm@.service
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

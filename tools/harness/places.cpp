#include "harness/places.hpp"

#include <glob.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "weft/base/text.hpp"
#include "weft/state/marks_name.hpp"

namespace weft::harness {
namespace {

namespace fs = std::filesystem;

// The build tree or the installation's prefix.
fs::path own_prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::string_view where_to_get(std::string_view program) {
  if (program == "ibsim") return "; install Debian's ibsim-utils";
  if (program == "opensm") return "; install Debian's opensm";
  if (program.starts_with("ib") || program == "sminfo")
    return "; install Debian's infiniband-diags";
  return "";
}

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
  std::vector<std::string> paths{found.gl_pathv, found.gl_pathv + found.gl_pathc};
  globfree(&found);
  return paths;
}

// A weftsm that is killed leaves them for its next start, which will not come.
void remove_marks_of(const std::string& cache_folder) {
  for (const std::string& path : files_matching("/dev/shm" + marks_name(cache_folder, "*")))
    unlink(path.c_str());
}

}  // namespace

Result<std::unique_ptr<ScratchFolder>> ScratchFolder::create() {
  std::error_code error;
  std::string path = fs::absolute(fs::temp_directory_path(error) / "weft-XXXXXX");
  if (!error && mkdtemp(path.data()) == nullptr) error = {errno, std::generic_category()};
  if (error) return fail("cannot create a temporary folder: {}; check TMPDIR", error.message());
  return std::make_unique<ScratchFolder>(std::move(path));
}

ScratchFolder::~ScratchFolder() {
  remove_marks_of(path_);
  for (const std::string& inner : files_matching(path_ + "/*/")) remove_marks_of(inner);
  // A process that is still dying may rename a file midway, and `remove_all` then gives up.
  std::error_code error;
  for (int attempt = 0; attempt < 5; ++attempt) {
    fs::remove_all(path_, error);
    if (!error) break;
  }
}

Result<> ScratchFolder::write(std::string_view name, std::string_view content) const {
  const fs::path path = path_of(name);
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  if (std::ofstream file{path, std::ios::binary}; file << content << std::flush) return {};
  return fail("{}: cannot write: {}", path.string(), std::generic_category().message(errno));
}

std::string contents_of(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return std::move(bytes).str();
}

Result<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (is_program(name)) return fs::absolute(name).string();
    return fail("{} is not a program", name);
  }
  const char* path = std::getenv("PATH");
  const std::string folders =
      fmt::format("{0}/bin:{0}/sbin:{1}:/usr/sbin", own_prefix().string(), path ? path : "");
  for (const fs::path folder : split(folders, ":")) {
    if (is_program(folder / name)) return fs::absolute(folder / name).string();
  }
  return fail("cannot find {}{}", name, where_to_get(name));
}

Result<std::string> find_helper(std::string_view name) {
  const std::string path = own_prefix() / "lib/weft" / name;
  if (access(path.c_str(), R_OK) == 0) return path;
  return fail("{} is missing; build or install Weft in full", path);
}

Result<std::string> find_umad2sim() {
  const auto paths = files_matching("/usr/{lib/*,lib,lib64}/umad2sim/libumad2sim.so");
  if (paths.empty()) return Error{"cannot find libumad2sim.so; install Debian's libumad2sim0"};
  return paths.front();
}

}  // namespace weft::harness

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weft/base/result.hpp"

namespace weft::harness {

/// A new temporary folder, removed with all that is in it, and with the shared memory of any weftsm
/// that had its cache there.
class ScratchFolder {
 public:
  static Result<std::unique_ptr<ScratchFolder>> create();

  explicit ScratchFolder(std::string path) : path_{std::move(path)} {}
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  std::string path_of(std::string_view name) const { return fmt::format("{}/{}", path_, name); }

  /// Creates the folders on the way too.
  Result<> write(std::string_view name, std::string_view content) const;

 private:
  std::string path_;
};

/// A file's bytes; none if it cannot be read.
std::string contents_of(const std::string& path);

/// A program's absolute path. A bare name is sought among Weft's own programs, on the PATH and in
/// /usr/sbin. The error names the Debian package that has it.
Result<std::string> find_program(const std::string& name);

/// One of the files in lib/weft.
Result<std::string> find_helper(std::string_view name);

/// The library that attaches a program to ibsim.
Result<std::string> find_umad2sim();

}  // namespace weft::harness

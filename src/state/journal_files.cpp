#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "weft/base/text_file.hpp"
#include "weft/state/journal.hpp"
#include "weft/state/journal_store.hpp"
#include "weft/state/marks_name.hpp"

namespace weft {
namespace {

Error system_failure(std::string_view action, const std::string& name, int code = errno) {
  return fail("cannot {} {}: {}", action, name, std::generic_category().message(code));
}

}  // namespace

JournalFiles::JournalFiles(std::string cache_folder, Guid port) : folder_{std::move(cache_folder)} {
  marks_name_ = marks_name(folder_, fmt::format("{}", port));
  mapped_ = map_marks();
}

JournalFiles::~JournalFiles() {
  if (!mapped_) return;
  if (marks_->term == 0) shm_unlink(marks_name_.c_str());
  munmap(marks_, sizeof(Marks));
}

// Shared memory, because a store to a mapped file can wait for the disk.
Result<> JournalFiles::map_marks() {
  const int descriptor = shm_open(marks_name_.c_str(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return system_failure("open the shared memory", marks_name_);
  struct stat status {};
  const bool is_ours = fstat(descriptor, &status) == 0 && status.st_uid == geteuid();
  // Reserved now, so that a full /dev/shm cannot raise SIGBUS later.
  int code = is_ours ? posix_fallocate(descriptor, 0, sizeof(Marks)) : EACCES;
  if (code == 0) {
    void* memory = mmap(nullptr, sizeof(Marks), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    memory != MAP_FAILED ? void(marks_ = static_cast<Marks*>(memory)) : void(code = errno);
  }
  close(descriptor);
  if (code != 0) return system_failure("map the shared memory", marks_name_, code);
  return {};
}

Result<std::string> JournalFiles::read_journal() {
  if (!mapped_) return mapped_.error();
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path(), error);
  if (error == std::errc::no_such_file_or_directory) return std::string{};
  if (error) return system_failure("read", path(), error.value());
  if (size > kMaxJournalBytes) return system_failure("read", path(), EFBIG);
  std::string bytes(size, '\0');
  if (!std::ifstream{path(), std::ios::binary}.read(bytes.data(), std::ssize(bytes))) {
    return system_failure("read", path());
  }
  return bytes;
}

Result<> JournalFiles::replace_journal(std::string_view bytes) {
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  return replace_file(path(), bytes, FileAccess::kOwnerOnly);
}

// Not synced: only a reboot could lose it, and that takes the marks that vouch for it too.
Result<> JournalFiles::extend_journal(std::string_view bytes) {
  std::fstream file{path(), std::ios::binary | std::ios::in | std::ios::out | std::ios::ate};
  if (!file.write(bytes.data(), std::ssize(bytes)).flush()) return system_failure("write", path());
  return {};
}

}  // namespace weft

#include "weft/base/text_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "weft/base/text.hpp"

namespace weft {
namespace {

Error file_error(const std::string& path, std::string_view action) {
  return fail("{}: cannot {}: {}", printable(path), action, std::generic_category().message(errno));
}

Error binary_file_error(const std::string& path, std::size_t line) {
  return fail("{}:{}: holds a NUL byte, so it is binary or UTF-16; save it as UTF-8",
              printable(path), line);
}

// Text that was copied from a web page has no-break spaces, and from a terminal, colour codes.
std::string as_typed(std::string text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  constexpr std::string_view kEscape = "\x1B[";
  if (text.find(kNoBreakSpace) == text.npos && text.find(kEscape) == text.npos) return text;
  std::string typed;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t end = rest.starts_with(kEscape)
                                ? rest.find_first_not_of("0123456789;", kEscape.size())
                                : rest.npos;
    if (end != rest.npos && (rest[end] == 'm' || rest[end] == 'K')) {
      rest.remove_prefix(end + 1);
    } else if (rest.starts_with(kNoBreakSpace)) {
      typed += ' ';
      rest.remove_prefix(kNoBreakSpace.size());
    } else {
      typed += rest.front();
      rest.remove_prefix(1);
    }
  }
  return typed;
}

bool write_all(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    content.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
  return true;
}

// Makes a rename survive a power cut.
void sync_folder_of(const std::string& path) {
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

std::string_view Line::without_comment() const { return trim(text.substr(0, text.find('#'))); }

Result<TextFile> TextFile::read(const std::string& path, std::size_t max_bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file{std::fopen(path.c_str(), "re"), std::fclose};
  if (!file) return file_error(path, "read");
  std::string content;
  if (struct stat status{}; fstat(fileno(file.get()), &status) == 0)
    content.reserve(std::min(static_cast<std::size_t>(status.st_size), max_bytes));
  std::array<char, 1 << 16> buffer;
  while (const std::size_t got = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    const std::size_t checked = content.size();
    content.append(buffer.data(), got);
    if (const std::size_t nul = content.find('\0', checked); nul != std::string::npos) {
      return binary_file_error(path, 1 + std::size_t(std::count(&content[0], &content[nul], '\n')));
    }
    if (content.size() > max_bytes)
      return fail("{}: larger than {} MiB", printable(path), max_bytes >> 20);
  }
  if (std::ferror(file.get()) != 0) return file_error(path, "read");
  return TextFile{path, std::move(content)};
}

TextFile::TextFile(std::string name, std::string content)
    : name_{std::move(name)}, content_{as_typed(std::move(content))} {}

std::vector<Line> TextFile::lines() const {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::size_t kLinesReserved = 1 << 20;
  std::vector<Line> lines;
  std::string_view rest = content_;
  lines.reserve(std::min(rest.size() / 32, kLinesReserved));
  // Searching for one letter is many times faster than for either of two.
  const bool has_returns = rest.find('\r') != rest.npos;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    // Files that were joined with cat have marks in the middle too.
    if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
    const auto ends_line = [](char letter) { return letter == '\n' || letter == '\r'; };
    const std::string_view line =
        has_returns ? std::string_view{rest.begin(), std::ranges::find_if(rest, ends_line)}
                    : rest.substr(0, rest.find('\n'));
    if (const std::string_view text = trim(line); !text.empty()) lines.push_back({number, text});
    rest.remove_prefix(line.size());
    if (rest.starts_with('\r')) rest.remove_prefix(1);
    if (rest.starts_with('\n')) rest.remove_prefix(1);
  }
  return lines;
}

bool TextFile::ends_with_newline() const {
  const std::size_t last = content_.find_last_not_of(" \t");
  return last != std::string::npos && (content_[last] == '\n' || content_[last] == '\r');
}

Error TextFile::error_at(const Line& line, std::string_view cause) const {
  return fail("{}:{}: {}", printable(name_), line.number, cause);
}

void LineWarnings::add(const Line& line, std::string_view cause) {
  constexpr std::size_t kMaxNamed = 20;
  if (++count_ <= kMaxNamed) return list_.push_back(file_.error_at(line, cause).message);
  if (count_ == kMaxNamed + 1) {
    tally_place_ = list_.size();
    list_.emplace_back();
  }
  list_[tally_place_] =
      fmt::format("{}: {} more lines with faults", printable(file_.name()), count_ - kMaxNamed);
}

void LineWarnings::skip(const Line& line, std::string_view cause) {
  add(line, fmt::format("{}; line skipped", cause));
}

Result<> scan_lines(const std::string& path, const std::function<Result<>(const Line&)>& visit) {
  constexpr std::size_t kPieceBytes = std::size_t{1} << 20;
  const std::unique_ptr<FILE, int (*)(FILE*)> file{std::fopen(path.c_str(), "re"), std::fclose};
  if (!file) return file_error(path, "read");
  std::string pending;
  for (std::size_t lines_before = 0; std::feof(file.get()) == 0;) {
    const std::size_t kept = pending.size();
    pending.resize(kept + kPieceBytes);
    pending.resize(kept + std::fread(&pending[kept], 1, kPieceBytes, file.get()));
    if (std::ferror(file.get()) != 0) return file_error(path, "read");
    // A final CR may be half of a CRLF. With no line end at all, the whole buffer is one line.
    const std::size_t last_end =
        pending.find_last_of("\r\n", pending.size() - 1 - pending.ends_with('\r'));
    const bool whole = std::feof(file.get()) != 0 || last_end == std::string::npos;
    const std::size_t cut = whole ? pending.size() : last_end + 1;
    // The added line tells how many came before it, blank ones included.
    const TextFile piece{path, pending.substr(0, cut) + (whole ? "\n." : ".")};
    std::vector<Line> lines = piece.lines();
    for (Line& line : lines) line.number += lines_before;
    lines_before = lines.back().number - 1;
    lines.pop_back();
    for (const Line& line : lines) {
      if (line.text.find('\0') != std::string::npos) return binary_file_error(path, line.number);
      if (line.text.size() >= kPieceBytes / 2) return piece.error_at(line, "the line is too long");
      if (const Result<> seen = visit(line); !seen)
        return piece.error_at(line, seen.error().message);
    }
    pending.erase(0, cut);
  }
  return {};
}

Result<> replace_file(const std::string& path, std::string_view content, FileAccess access) {
  return replace_file_in_pieces(
      path, [content](const TextSink& sink) { sink(content); }, access);
}

Result<> replace_file_in_pieces(const std::string& path,
                                const std::function<void(const TextSink&)>& produce,
                                FileAccess access) {
  std::string temporary = path + ".XXXXXX";
  const int descriptor = mkostemp(temporary.data(), O_CLOEXEC);
  if (descriptor < 0) return file_error(path, "write");
  Result<> outcome;
  const auto require = [&](bool done) {
    if (!done) outcome = file_error(path, "write");
  };
  require(fchmod(descriptor, access == FileAccess::kOwnerOnly ? 0600 : 0644) == 0);
  produce([&](std::string_view piece) {
    if (outcome) require(write_all(descriptor, piece));
  });
  if (outcome) require(fsync(descriptor) == 0 && std::rename(temporary.c_str(), path.c_str()) == 0);
  if (!outcome) unlink(temporary.c_str());
  close(descriptor);
  if (outcome) sync_folder_of(path);
  return outcome;
}

}  // namespace weft

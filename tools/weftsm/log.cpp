#include "log.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <system_error>

namespace weft {
namespace {

constexpr std::size_t kQueuedLogLines = 4096;

std::uint8_t log_flag_of(spdlog::level::level_enum level) {
  if (level >= spdlog::level::warn) return log_flag::kError;
  if (level == spdlog::level::info) return log_flag::kInfo;
  return level == spdlog::level::debug ? log_flag::kVerbose : log_flag::kDebug;
}

/// Runs on the logging thread alone, but for the atomics.
class OpenSmLogSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  OpenSmLogSink(const LogOptions& options, std::function<std::size_t()> count_dropped)
      : path_{options.file},
        prefix_{options.prefix.empty() ? "" : options.prefix + ": "},
        count_dropped_{std::move(count_dropped)} {}
  ~OpenSmLogSink() override { close(descriptor_); }

  /// The old file stays in use if the new one cannot be opened.
  Result<> open_file(int more_flags) {
    const int stream = path_ == "stdout" || path_ == "-" ? STDOUT_FILENO
                       : path_ == "stderr"               ? STDERR_FILENO
                                                         : -1;
    const int descriptor =
        stream >= 0
            ? fcntl(stream, F_DUPFD_CLOEXEC, 3)
            : ::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | more_flags, 0644);
    if (descriptor < 0)
      return fail("{}: cannot open the log: {}", path_, std::generic_category().message(errno));
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = descriptor;
    struct stat status {};
    is_plain_file_ = stream < 0 && lstat(path_.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    echoes_ = stream < 0 && !path_.starts_with("/dev/std");
    return {};
  }

  std::atomic<std::uint8_t> flags{0};
  std::atomic<std::uint64_t> max_bytes{0};
  std::atomic<bool> reopen_wanted{false};

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (reopen_wanted.exchange(false)) {
      if (const auto opened = open_file(0); !opened)
        write_line(message, log_flag::kError, opened.error().message);
    }
    // One line a second at most, or an overloaded disk would get two lines for each.
    if (const std::size_t dropped = count_dropped_();
        dropped != dropped_ && message.time >= next_drop_report_) {
      write_line(message, log_flag::kError,
                 fmt::format("The log fell behind and lost {} lines", dropped - dropped_));
      dropped_ = dropped;
      next_drop_report_ = message.time + std::chrono::seconds{1};
    }
    std::string text = prefix_;
    text.append(message.payload.begin(), message.payload.end());
    std::replace_if(
        text.begin(), text.end(),
        [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, ' ');
    if (is_for_syslog(std::string_view{text}.substr(prefix_.size()))) {
      write_line(message, log_flag::kSystem, text);
      syslog(LOG_INFO, "%s", text.c_str());
      if (echoes_) dprintf(STDOUT_FILENO, "%s\n", text.c_str());
    } else if (const std::uint8_t flag = log_flag_of(message.level); (flag & flags) != 0) {
      write_line(message, flag, text);
    }
  }

  void flush_() override {}

  bool is_for_syslog(std::string_view text) {
    if (text.starts_with("Entering ")) subnet_is_up_ = false;
    if (text.starts_with("SUBNET UP")) return !std::exchange(subnet_is_up_, true);
    constexpr std::array<std::string_view, 6> kBeginnings{
        "Weft " WEFT_VERSION,           "Entering ",      "SM port is ",
        "Errors during initialization", "Reload refused", "Exiting SM"};
    return std::any_of(kBeginnings.begin(), kBeginnings.end(),
                       [text](std::string_view each) { return text.starts_with(each); });
  }

  void write_line(const spdlog::details::log_msg& message, std::uint8_t flag,
                  std::string_view text) {
    const auto since_epoch =
        std::chrono::duration_cast<std::chrono::microseconds>(message.time.time_since_epoch());
    const std::string line =
        fmt::format("{:%b %d %H:%M:%S} {:06} [{:04X}] {:#04x} -> {}\n",
                    fmt::localtime(std::chrono::system_clock::to_time_t(message.time)),
                    since_epoch.count() % 1'000'000, message.thread_id, flag, text);
    make_room(line.size());
    const bool failed = write(descriptor_, line.data(), line.size()) < 0;
    if (failed && !failing_) syslog(LOG_ERR, "cannot write %s: %m", path_.c_str());
    failing_ = failed;
  }

  void make_room(std::size_t bytes) {
    struct stat status {};
    if (max_bytes == 0 || fstat(descriptor_, &status) != 0 ||
        static_cast<std::size_t>(status.st_size) + bytes <= max_bytes)
      return;
    if (is_plain_file_ && std::rename(path_.c_str(), (path_ + ".old").c_str()) == 0 && open_file(0))
      return;
    if (echoes_ && ftruncate(descriptor_, 0) != 0) max_bytes = 0;
  }

  std::string path_;
  std::string prefix_;
  std::function<std::size_t()> count_dropped_;
  int descriptor_ = -1;
  bool is_plain_file_ = false;
  /// The log is not on the terminal, so the syslog lines are shown there.
  bool echoes_ = false;
  bool failing_ = false;
  bool subnet_is_up_ = false;
  std::size_t dropped_ = 0;
  spdlog::log_clock::time_point next_drop_report_;
};

class ThreadedLog final : public Log {
 public:
  explicit ThreadedLog(const LogOptions& options)
      : sink_{std::make_shared<OpenSmLogSink>(
            options, [pool = thread_.get()] { return pool->overrun_counter(); })} {}

  ~ThreadedLog() override {
    spdlog::set_default_logger(std::make_shared<spdlog::logger>("closed"));
    thread_.reset();
  }

  Result<> start(const LogOptions& options) {
    if (const auto opened = sink_->open_file(options.append ? 0 : O_TRUNC); !opened) {
      return fail("{}; name another with -f", opened.error().message);
    }
    openlog("weftsm", LOG_PID, LOG_USER);
    spdlog::set_default_logger(std::make_shared<spdlog::async_logger>(
        "weftsm", sink_, thread_, spdlog::async_overflow_policy::overrun_oldest));
    reconfigure(options);
    return {};
  }

  void reconfigure(const LogOptions& options) override {
    sink_->flags = options.flags;
    sink_->max_bytes = std::uint64_t{options.max_megabytes} << 20;
    // Information always reaches the sink, which picks the syslog lines out of it.
    spdlog::set_level((options.flags & log_flag::kDebug) != 0     ? spdlog::level::trace
                      : (options.flags & log_flag::kVerbose) != 0 ? spdlog::level::debug
                                                                  : spdlog::level::info);
  }

  void reopen() override {
    sink_->reopen_wanted = true;
    spdlog::info("Reopened the log");
  }

 private:
  std::shared_ptr<spdlog::details::thread_pool> thread_ =
      std::make_shared<spdlog::details::thread_pool>(kQueuedLogLines, 1);
  std::shared_ptr<OpenSmLogSink> sink_;
};

}  // namespace

Result<std::unique_ptr<Log>> Log::open(const LogOptions& options) {
  auto log = std::make_unique<ThreadedLog>(options);
  if (const auto started = log->start(options); !started) return started.error();
  return std::unique_ptr<Log>{std::move(log)};
}

}  // namespace weft

#include "harness/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <set>

#include "harness/places.hpp"
#include "weft/base/text.hpp"

namespace weft::harness {
namespace {

Words with_inherited(Words settings) {
  for (char** entry = environ; *entry != nullptr; ++entry) settings.emplace_back(*entry);
  std::set<std::string> names;
  std::erase_if(settings, [&](const std::string& setting) {
    return !names.insert(setting.substr(0, setting.find('='))).second;
  });
  return settings;
}

std::vector<char*> null_terminated(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Result<ProcessPtr> Process::start(const Launch& launch) {
  Words command = launch.command;
  const Result<std::string> program = find_program(command.at(0));
  if (!program) return program.error();
  command[0] = *program;
  Words environment = with_inherited(launch.environment);
  const std::vector<char*> arguments = null_terminated(command);
  const std::vector<char*> variables = null_terminated(environment);

  // A socket, because writing to a dead child's pipe would raise SIGPIPE.
  std::array<int, 2> input{-1, -1};
  const int output =
      open(launch.output_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
  const bool ready =
      output >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input.data()) == 0;
  const pid_t parent = getpid();
  const pid_t id = ready ? fork() : -1;
  if (id == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGHUP, SIG_DFL);
    if (getppid() == parent && chdir(launch.folder.c_str()) == 0 && dup2(input[1], 0) == 0 &&
        dup2(output, 1) == 1 && dup2(output, 2) == 2) {
      execve(arguments[0], arguments.data(), variables.data());
    }
    _exit(127);
  }
  const int cause = errno;
  close(output);
  close(input[1]);
  if (id < 0) {
    close(input[0]);
    return fail("cannot start {}: {}", *program, std::generic_category().message(cause));
  }
  setpgid(id, id);  // whichever of the two runs first
  return std::make_unique<Process>(id, input[0], launch);
}

Process::Process(pid_t id, int input, const Launch& launch)
    : id_{id},
      input_{input},
      name_{
          std::filesystem::path{launch.name.empty() ? launch.command[0] : launch.name}.filename()},
      output_path_{launch.output_path} {}

// The child is reaped only here, so its id cannot have gone to another process.
Process::~Process() {
  kill(-id_, SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
  close(input_);
}

std::optional<int> Process::status() const {
  siginfo_t info{};
  waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOHANG | WNOWAIT);
  if (info.si_pid == 0) return std::nullopt;
  return info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
}

std::optional<int> Process::wait(Clock::duration limit) const {
  return wait_until([this] { return status().has_value(); }, limit) ? status() : std::nullopt;
}

std::optional<int> Process::stop(Clock::duration limit) const {
  signal(SIGTERM);
  return wait(limit);
}

void Process::signal(int number) const { kill(id_, number); }

bool Process::type(const std::string& line) const {
  const std::string whole = line + '\n';
  return send(input_, whole.data(), whole.size(), MSG_NOSIGNAL) == std::ssize(whole);
}

std::string Process::output() const { return contents_of(output_path_); }

Error Process::failure() const {
  const int code = status().value_or(-1);
  const std::string end = code < 0     ? "did not finish in time"
                          : code > 128 ? fmt::format("died of signal {}", code - 128)
                                       : fmt::format("exited with status {}", code);
  const std::string text = output();
  const auto lines = split(text, "\r\n");
  if (lines.empty()) return fail("{} {}", name_, end);
  return fail("{} {}: {}", name_, end, printable(lines.back().substr(0, 300)));
}

Clock::duration Process::cpu_time() const {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(id_, &clock) == 0) clock_gettime(clock, &used);
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

bool Process::is_runnable() const {
  std::error_code error;
  std::filesystem::directory_iterator thread{fmt::format("/proc/{}/task", id_), error};
  for (; !error && thread != end(thread); thread.increment(error)) {
    const std::string status = contents_of(thread->path() / "stat");
    if (status.find(") R ") != std::string::npos || status.find(") D ") != std::string::npos)
      return true;
  }
  return false;
}

double Process::peak_megabytes() const {
  const std::string text = contents_of(fmt::format("/proc/{}/status", id_));
  const auto words = split(text, " \t\n");
  const auto key = std::find(words.begin(), words.end(), "VmHWM:");
  if (words.end() - key < 2) return 0;
  return static_cast<double>(parse_unsigned(key[1], 10).value_or(0)) / 1024;
}

Subreaper::Subreaper() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

// One at a time, since each that dies may leave children of its own.
Subreaper::~Subreaper() {
  const std::string children = fmt::format("/proc/self/task/{}/children", getpid());
  for (pid_t child = 0; std::ifstream{children} >> child;) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

Result<std::string> output_of(const Launch& launch, Clock::duration limit) {
  const Result<ProcessPtr> process = Process::start(launch);
  if (!process) return process.error();
  if ((*process)->wait(limit) != 0) return (*process)->failure();
  return (*process)->output();
}

}  // namespace weft::harness

#include "weftsim/run.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "model/traffic_watch.hpp"
#include "weft/base/text_file.hpp"
#include "weft/fabric/topology_file.hpp"
#include "weftsim/server.hpp"

namespace weft::sim {
namespace {

constexpr int kExitCannotRun = 127;

/// Removes a file or directory when the model ends.
struct Leftover {
  ~Leftover() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  std::string path;
};

void prepend_to_variable(const char* name, const std::string& value) {
  const char* old = std::getenv(name);
  if (old != nullptr && std::string_view{old}.find(value) != std::string_view::npos) return;
  setenv(name, (old != nullptr ? value + ":" + old : value).c_str(), 1);
}

Result<OwnedFd> listen_privately(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_socket(path, ignored) && !connect_to(path) && errno == ECONNREFUSED) {
    unlink(path.c_str());  // left by a model that was killed
  }
  const mode_t usual = umask(0077);
  OwnedFd listener = listen_at(path);
  umask(usual);
  if (!listener) return fail("cannot listen at {}: {}", path, std::strerror(errno));
  return listener;
}

/// Passes signals on to the child, and returns once it has ended. With none, any signal ends it.
int serve_child(Server& server, const OwnedFd& signals, pid_t child) {
  while (true) {
    server.run_until_readable(signals.get());
    signalfd_siginfo caught{};
    if (read(signals.get(), &caught, sizeof caught) != sizeof caught) continue;
    if (child == 0) return 0;
    int status = 0;
    if (caught.ssi_signo != SIGCHLD) {
      kill(child, static_cast<int>(caught.ssi_signo));
    } else if (waitpid(child, &status, WNOHANG) == child) {
      return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
  }
}

/// False if there was none.
bool report_harm(const model::TrafficWatch& watch) {
  for (const std::string& complaint : watch.complaints) fmt::print("{}\n", complaint);
  fmt::print("In {} Sets, {} links left Active and {} paths were lost\n", watch.sets,
             watch.bounced.size(), watch.paths_lost);
  return !watch.complaints.empty();
}

}  // namespace

Error exec_attached(const std::string& socket, const std::string& attachment,
                    const std::vector<std::string>& command) {
  const auto folder = std::filesystem::canonical("/proc/self/exe").parent_path();
  const auto preload = (folder / WEFTSIM_PRELOAD).lexically_normal();
  if (access(preload.c_str(), R_OK) != 0)
    return fail("{}: {}", preload.string(), std::strerror(errno));
  // LD_PRELOAD cannot hold a path with a space in it, but the search path can.
  prepend_to_variable("LD_LIBRARY_PATH", preload.parent_path());
  prepend_to_variable("LD_PRELOAD", preload.filename());
  prepend_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
  setenv(kSocketVariable, std::filesystem::absolute(socket).c_str(), 1);
  setenv(kPortVariable, attachment.c_str(), 1);

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  return fail("cannot run {}: {}", command[0], std::strerror(errno));
}

Result<Reply> ask_model(const std::string& socket, const std::vector<std::string>& words) {
  if (socket.empty()) return fail("no model named: give --socket, or set {}", kSocketVariable);
  std::string line;
  for (const std::string& word : words) line += word + kWordEnd;
  const OwnedFd fd = connect_to(socket);
  auto reply = fd ? ask(fd.get(), kCommand, line) : std::nullopt;
  if (!reply) return fail("no model answers at {}: {}", socket, std::strerror(errno));
  if (reply->code == kExitBadUsage) return Error{std::move(reply->body)};
  return Reply{reply->code, std::move(reply->body)};
}

Result<int> run_model(const RunOptions& options) {
  const Result<Topology> topology = load_fabric(options.fabric, options.generator);
  if (!topology) return topology.error();
  model::Fabric fabric{*topology, options.generator.seed};
  fabric.conditions = options.conditions;
  const auto named = options.port.empty() ? fabric.manager_port() : fabric.find(options.port);
  if (!named) return named.error();
  const model::PortId home = fabric.end_port_of(*named);

  sigset_t handled;
  sigset_t usual;
  sigemptyset(&handled);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR1}) sigaddset(&handled, number);
  sigprocmask(SIG_BLOCK, &handled, &usual);
  const OwnedFd signals{signalfd(-1, &handled, SFD_CLOEXEC)};

  std::string pattern = std::filesystem::temp_directory_path() / "weftsim-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) return fail("{}: {}", pattern, std::strerror(errno));
  const Leftover scratch{pattern};
  const std::string path = options.socket.empty() ? scratch.path + "/socket" : options.socket;
  Result<OwnedFd> listener = listen_privately(path);
  if (!listener) return listener.error();
  const Leftover socket{path};

  const pid_t child = options.command.empty() ? 0 : fork();
  if (child < 0) return fail("cannot start {}: {}", options.command[0], std::strerror(errno));
  if (options.command.empty()) {
    fmt::print("export {}={}\n", kSocketVariable, socket.path);
    std::fflush(stdout);
  } else if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &usual, nullptr);
    const Error failure = exec_attached(socket.path, attachment_text(home), options.command);
    fmt::print(stderr, "weftsim: {}\n", failure.message);
    _exit(kExitCannotRun);
  }
  Console console{fabric, home};
  Server server{fabric, console, *std::move(listener), scratch.path};
  std::optional<model::TrafficWatch> watch;
  if (options.watches_traffic) watch.emplace(fabric);
  const int status = serve_child(server, signals, child);
  if (!options.stats_file.empty()) {
    if (Result<> saved = replace_file(options.stats_file, console.stats()); !saved)
      return saved.error();
  }
  return watch && report_harm(*watch) && status == 0 ? kExitUnhealthy : status;
}

}  // namespace weft::sim

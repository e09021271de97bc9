#include "daemon_link.hpp"

#include "weft/base/text.hpp"
#include "weft/control/socket.hpp"

namespace weft::cli {
namespace {

Result<std::string> socket_of(const DaemonLink& link) {
  if (!link.socket.empty()) return link.socket;
  if (link.guid.empty()) return find_control_socket(default_control_folder());
  const auto guid = parse_unsigned(link.guid, 16);
  if (!guid) return fail("--guid must be a port GUID in hex, not \"{}\"", printable(link.guid));
  return control_socket_in(default_control_folder(), Guid{*guid});
}

}  // namespace

std::vector<Argument> DaemonLink::arguments(std::vector<Argument> others) {
  others.push_back({"-g,--guid", &guid, "The daemon's port, if several are running"});
  others.push_back(
      {"--socket", &socket, "The daemon's control socket, if not in the default place"});
  return others;
}

Result<> DaemonLink::listen(const std::vector<std::string>& words, std::chrono::seconds patience,
                            const std::function<bool(const Json&)>& take) const {
  const auto path = socket_of(*this);
  if (!path) return path.error();
  const Json request{{"command", words.front()},
                     {"arguments", std::vector(words.begin() + 1, words.end())}};
  Result<> outcome;
  const auto asked = ask_daemon(*path, request.dump(-1, ' ', true, Json::error_handler_t::replace),
                                patience, [&](std::string_view line) {
                                  if (line.empty()) return true;
                                  const Json answer = Json::parse(line);
                                  if (answer.contains("error"))
                                    outcome = Error{plain(answer["error"])};
                                  return outcome && take(answer);
                                });
  return asked ? outcome : asked;
}

Result<Json> DaemonLink::ask(const std::vector<std::string>& words,
                             std::chrono::seconds patience) const {
  Json only;
  const auto heard = listen(words, patience, [&only](const Json& answer) {
    only = answer;
    return false;
  });
  if (!heard) return heard.error();
  return only;
}

std::string plain(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string describe_sweep(const Json& sweep) {
  const std::string summary = sweep.at("summary");
  return fmt::format("{} ({}) {} {:.1f} ms, {} LFT blocks, {} paths moved{}{}",
                     plain(sweep.at("number")), plain(sweep.at("cause")),
                     sweep.at("succeeded") ? "took" : "FAILED after",
                     sweep.at("ms").at("total").get<double>(), plain(sweep.at("lft_blocks")),
                     plain(sweep.at("paths_moved")), summary.empty() ? "" : ": ", summary);
}

}  // namespace weft::cli

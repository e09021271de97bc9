#include "daemon_link.hpp"

#include <deque>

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

Result<> DaemonLink::read_lines(const std::vector<std::string>& words,
                                std::chrono::seconds patience,
                                const std::function<bool(std::string_view)>& take) const {
  const auto path = socket_of(*this);
  if (!path) return path.error();
  const Json request{{"command", words.front()},
                     {"arguments", std::vector(words.begin() + 1, words.end())},
                     {"flags", flags}};
  Result<> outcome;
  bool is_first = true;
  const auto asked =
      ask_daemon(*path, request.dump(-1, ' ', true, Json::error_handler_t::replace), patience,
                 [&](std::string_view line) {
                   if (std::exchange(is_first, false) && line.starts_with(R"({"error")"))
                     outcome = Error{plain(Json::parse(line).at("error"))};
                   return outcome && take(line);
                 });
  return asked ? outcome : asked;
}

Result<> DaemonLink::listen(const std::vector<std::string>& words, std::chrono::seconds patience,
                            const std::function<bool(const Json&)>& take) const {
  return read_lines(words, patience,
                    [&](std::string_view line) { return line.empty() || take(Json::parse(line)); });
}

Result<DaemonLink::Document> DaemonLink::fetch(const std::vector<std::string>& words) const {
  Document document;
  std::optional<std::size_t> size;
  const auto heard = read_lines(words, std::chrono::seconds{10}, [&](std::string_view line) {
    if (size) {
      document.text.append(line).push_back('\n');
    } else {
      const Json heading = Json::parse(line);
      document.tells_of_fault = heading.at("fault");
      size = heading.at("bytes").get<std::size_t>();
      document.text.reserve(*size);
    }
    return document.text.size() < *size;
  });
  if (!heard) return heard.error();
  return document;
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

Command question_command(Question question) {
  struct State {
    DaemonLink link;
    std::deque<std::string> words;
    /// A list, so that an empty word, as from an unset shell variable, differs from none.
    std::vector<std::string> optional_words;
    std::map<std::string, bool> flags;
  };
  const auto state = std::make_shared<State>();
  state->words.push_back(question.name);
  for (Argument& argument : question.arguments) {
    if (argument.name.starts_with("--")) {
      argument.value = &state->flags[argument.name.substr(2)];
    } else if (argument.required) {
      argument.value = &state->words.emplace_back();
    } else {
      argument.value = &state->optional_words;
    }
  }
  return {question.name, question.summary, state->link.arguments(question.arguments),
          [state, question](bool json) -> Result<int> {
            constexpr std::chrono::seconds kLongestSweep{600};
            std::vector words(state->words.begin(), state->words.end());
            words.insert(words.end(), state->optional_words.begin(), state->optional_words.end());
            for (const auto& [flag, is_set] : state->flags) {
              if (is_set) state->link.flags.push_back(flag);
            }
            const auto answer = question.waits_for_sweep ? state->link.ask(words, kLongestSweep)
                                                         : state->link.ask(words);
            if (!answer) return answer.error();
            (json ? print_json : question.print)(*answer);
            return question.tells_of_fault && question.tells_of_fault(*answer) ? kFoundFault : 0;
          }};
}

std::string describe_node(const Json& node) {
  return fmt::format("\"{}\" ({})", plain(node.at("name")), plain(node.at("guid")));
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

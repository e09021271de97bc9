#include "command.hpp"
#include "json.hpp"
#include "weft/base/text.hpp"
#include "weft/config/configuration.hpp"

namespace weft::cli {

Result<int> check_configuration(const std::string& path, bool json) {
  const auto loaded = load_configuration({.config_file = path}, Places::from_environment());
  if (!loaded) {
    const std::string& message = loaded.error().message;
    json ? print_json({{"accepted", false}, {"error", message}})
         : fmt::print(stderr, "weftsm would refuse to start: {}\n", message);
    return kFoundFault;
  }
  const std::string partitions = loaded->partitions_file.empty()
                                     ? "no file, so every port is a full member of the default one"
                                     : loaded->partitions_file;
  Json keys = Json::array();
  for (const auto& [assignment, verdict, explanation] : loaded->keys) {
    const std::string value = printable(assignment.value);
    keys.push_back({{"key", assignment.key},
                    {"value", value},
                    {"where", assignment.origin},
                    {"verdict", verdict},
                    {"explanation", explanation}});
    if (!json)
      fmt::print("{:12}{:44} {}\n", verdict, fmt::format("{} {}", assignment.key, value),
                 explanation);
  }
  if (json) {
    print_json({{"accepted", true},
                {"keys", keys},
                {"notices", loaded->notices},
                {"partitions_file", loaded->partitions_file.empty() ? Json{} : Json(partitions)}});
    return 0;
  }
  for (const std::string& notice : loaded->notices) fmt::print("Notice: {}\n", notice);
  fmt::print("Partitions: {}\nweftsm would accept {}\n", partitions, path);
  return 0;
}

}  // namespace weft::cli

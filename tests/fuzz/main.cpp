// weft_fuzz --target=NAME [--seed=CORPUS] [libFuzzer's flags] CORPUS
// With no target it lists them. Give absolute paths: it works in a temporary folder.

#include <spdlog/sinks/null_sink.h>
#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>
#include <span>

#include "target.hpp"

namespace {

weft::fuzz::Target chosen_target;
std::string scratch_folder;

std::string flag_value(std::span<char*> arguments, std::string_view flag) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(flag)) return std::string{argument.substr(flag.size())};
  }
  return {};
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** values) {
  using namespace weft::fuzz;
  const std::span arguments{*values, static_cast<std::size_t>(*count)};
  std::vector<Target> targets = file_targets();
  targets.push_back(sa_target());
  targets.push_back(smp_target());
  targets.push_back(state_target());
  targets.push_back(mirror_target());
  const std::string name = flag_value(arguments, "--target=");
  for (const Target& target : targets) {
    if (name.empty()) std::puts(target.name.c_str());
    if (name == target.name) chosen_target = target;
  }
  if (name.empty()) std::exit(0);
  require(chosen_target.name == name, "the target exists");

  // Messages are still formatted, since that too handles what came from outside.
  spdlog::set_default_logger(spdlog::null_logger_mt("fuzz"));
  scratch_folder = std::filesystem::temp_directory_path() / "weft-fuzz-XXXXXX";
  require(mkdtemp(scratch_folder.data()) != nullptr, "there is a temporary folder");
  std::atexit([] { std::filesystem::remove_all(scratch_folder); });
  std::filesystem::current_path(scratch_folder);

  if (const std::string corpus = flag_value(arguments, "--seed="); !corpus.empty()) {
    unsigned number = 0;
    for (const std::string& seed : chosen_target.seeds()) {
      std::ofstream{fmt::format("{}/seed-{}", corpus, ++number)} << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  chosen_target.run({data, size});
  return 0;
}

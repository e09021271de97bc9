#include "bench/command_words.hpp"

#include <utility>

#include "weft/base/text.hpp"

namespace weft::bench {

Result<harness::Words> command_words(std::string_view line) {
  harness::Words words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (quote == 0 && (letter == ' ' || letter == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = quote == 0 ? letter : '\0';
    } else {
      const bool escapes = letter == '\\' && quote != '\'' && at + 1 < line.size();
      words.back() += escapes ? line[++at] : letter;
    }
  }
  if (quote != 0) return fail("a quote is left open in: {}", printable(line));
  if (words.empty()) return Error{"a manager's command is empty"};
  return words;
}

}  // namespace weft::bench

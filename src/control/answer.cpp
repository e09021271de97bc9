#include "control/answer.hpp"

namespace weft {

std::string as_text(const Answer& answer) {
  return answer.dump(-1, ' ', true, Answer::error_handler_t::replace);
}

std::string as_line(const Answer& answer) { return as_text(answer) + '\n'; }

void add_element(std::string& text, const Answer& element) {
  if (text.back() != '[') text += ',';
  text += as_text(element);
}

std::string error_answer(std::string_view message) { return as_line({{"error", message}}); }

std::string document_answer(std::string lines, bool tells_of_fault) {
  lines.insert(0, as_line({{"bytes", lines.size()}, {"fault", tells_of_fault}}));
  return lines;
}

std::string_view state_word(SmState state) {
  constexpr std::array<std::string_view, 4> kWords{"inactive", "discovering", "standby", "master"};
  const auto index = static_cast<std::size_t>(state);
  return index < kWords.size() ? kWords[index] : "invalid";
}

void add_follower(std::vector<ControlReply>& followers, ControlReply follower) {
  std::erase_if(followers, [](const ControlReply& each) { return !each("\n"); });
  followers.push_back(std::move(follower));
}

}  // namespace weft

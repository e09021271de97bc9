#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "weft/state/subnet_state.hpp"

// A journal is a series of batches. The first holds a whole state and each later one what changed.
// A batch is cut into frames, which are compressed and checksummed one by one.

namespace weft {

/// Raise it whenever the encoding changes. Managers mirror each other only if theirs agree.
inline constexpr std::uint8_t kJournalVersion = 2;
inline constexpr std::size_t kMaxJournalBytes = std::size_t{256} << 20;

struct JournalBatch {
  struct Frame {
    std::string bytes;
    /// It holds keys and nothing else, and the batch can be read without it.
    bool is_secret = false;
  };
  std::vector<Frame> frames;
  /// Before compression.
  std::size_t plain_size = 0;
};

/// Give an empty `before` for a journal's first batch.
JournalBatch encode_changes(const SubnetState& before, const SubnetState& after);

/// In a file or a stream, each frame follows its length.
void append_frame(std::string& stream, std::string_view frame);
/// Nothing if `stream` does not begin with a whole frame.
std::optional<std::string_view> take_frame(std::string_view& stream);

/// What a file begins with.
std::string journal_header(unsigned version = kJournalVersion);

/// Builds a state from frames that may hold anything.
class JournalReader {
 public:
  /// A batch takes effect with its last frame. After a failure the reader is of no more use.
  Result<> take(std::string_view frame);
  /// As of the last whole batch, and checked.
  Result<SubnetStatePtr> state();
  std::size_t batches() const { return batches_; }

 private:
  class Decoder;

  SubnetState state_;
  std::weak_ptr<const SubnetState> last_;
  std::vector<std::string> waiting_;
  /// The parts that no state handed out shares, and that may therefore be changed in place.
  std::set<const void*> unshared_;
  std::size_t batches_ = 0;
  std::size_t plain_size_ = 0;
};

/// Reads a whole file. A last batch that was cut short is left out.
Result<SubnetStatePtr> read_journal(std::string_view file);
/// A file up to the end of its last batch before any damage. Empty if there is no such batch.
std::string_view undamaged_part(std::string_view file);

}  // namespace weft

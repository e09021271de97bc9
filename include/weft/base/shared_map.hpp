#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace weft {

/// A sorted map whose copies share their entries, in chunks. A copy takes one pointer, and a change
/// copies only what is still shared of its chunk and of the list, so publishing often stays cheap.
template <class Key, class Value>
class SharedMap {
 public:
  using Entry = std::pair<Key, Value>;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  /// Null if absent. Valid until this copy changes.
  const Value* find(const Key& key) const {
    if (empty()) return nullptr;
    const Chunk& chunk = *chunks()[chunk_for(key)];
    const std::size_t at = place_in(chunk, key);
    return at < chunk.size() && chunk[at].first == key ? &chunk[at].second : nullptr;
  }

  /// The first entry whose key is not below `key`, or null. With `after`, it lets a walk pause.
  const Entry* from(const Key& key) const {
    if (empty()) return nullptr;
    const Chunk& chunk = *chunks()[chunk_for(key)];
    const std::size_t at = place_in(chunk, key);
    return at < chunk.size() ? &chunk[at] : nullptr;
  }

  /// The entry that follows one of this map's, or null.
  const Entry* after(const Entry& entry) const {
    const std::size_t index = chunk_for(entry.first);
    if (&entry != &chunks()[index]->back()) return &entry + 1;
    return index + 1 < chunks().size() ? &chunks()[index + 1]->front() : nullptr;
  }

  /// Calls `visit(key, value)` in rising order of key.
  template <class Visit>
  void for_each(Visit&& visit) const {
    if (empty()) return;
    for (const auto& chunk : chunks()) {
      for (const Entry& entry : *chunk) visit(entry.first, entry.second);
    }
  }

  void set(const Key& key, Value value) {
    if (empty()) chunks_ = std::make_shared<Chunks>(1, std::make_shared<Chunk>());
    const std::size_t index = chunk_for(key);
    Chunk& chunk = own(own(chunks_)[index]);
    const std::size_t at = place_in(chunk, key);
    if (at < chunk.size() && chunk[at].first == key) {
      chunk[at].second = std::move(value);
      return;
    }
    chunk.emplace(advanced(chunk, at), key, std::move(value));
    ++size_;
    if (chunk.size() < kChunkSize) return;
    const auto middle = advanced(chunk, kChunkSize / 2);
    chunks_->insert(advanced(*chunks_, index + 1), std::make_shared<Chunk>(middle, chunk.end()));
    chunk = Chunk(chunk.begin(), middle);
  }

  void erase(const Key& key) {
    if (find(key) == nullptr) return;
    const std::size_t index = chunk_for(key);
    Chunk& chunk = own(own(chunks_)[index]);
    chunk.erase(advanced(chunk, place_in(chunk, key)));
    --size_;
    if (chunk.empty()) chunks_->erase(advanced(*chunks_, index));
  }

 private:
  using Chunk = std::vector<Entry>;
  using Chunks = std::vector<std::shared_ptr<Chunk>>;
  static constexpr std::size_t kChunkSize = 64;

  const Chunks& chunks() const { return *chunks_; }

  // `use_count` orders nothing, but dropping the extra pointer orders what follows after the reads
  // of whichever thread let go last.
  template <class Part>
  static Part& own(std::shared_ptr<Part>& part) {
    if (std::shared_ptr<Part>{part}.use_count() > 2) part = std::make_shared<Part>(*part);
    return *part;
  }

  template <class Vector>
  static auto advanced(Vector& vector, std::size_t count) {
    return vector.begin() + static_cast<std::ptrdiff_t>(count);
  }

  std::size_t chunk_for(const Key& key) const {
    const auto ends_before = [&key](const auto& chunk) { return chunk->back().first < key; };
    const auto found = std::partition_point(chunks().begin(), chunks().end() - 1, ends_before);
    return static_cast<std::size_t>(found - chunks().begin());
  }

  static std::size_t place_in(const Chunk& chunk, const Key& key) {
    const auto is_before = [&key](const Entry& entry) { return entry.first < key; };
    const auto found = std::partition_point(chunk.begin(), chunk.end(), is_before);
    return static_cast<std::size_t>(found - chunk.begin());
  }

  std::shared_ptr<Chunks> chunks_;
  std::size_t size_ = 0;
};

}  // namespace weft

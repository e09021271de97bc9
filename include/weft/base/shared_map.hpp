#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace weft {

/// A sorted map whose copies share their entries, in immutable chunks. A change copies one chunk
/// and a copy takes a pointer for each chunk, so publishing it after every change stays cheap.
template <class Key, class Value>
class SharedMap {
 public:
  using Entry = std::pair<Key, Value>;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  /// Null if absent. Valid until this copy changes.
  const Value* find(const Key& key) const {
    if (empty()) return nullptr;
    const Chunk& chunk = *chunks_[chunk_for(key)];
    const std::size_t at = place_in(chunk, key);
    return at < chunk.size() && chunk[at].first == key ? &chunk[at].second : nullptr;
  }

  /// The first entry whose key is not below `key`, or null. With `after`, it lets a walk pause.
  const Entry* from(const Key& key) const {
    if (empty()) return nullptr;
    const Chunk& chunk = *chunks_[chunk_for(key)];
    const std::size_t at = place_in(chunk, key);
    return at < chunk.size() ? &chunk[at] : nullptr;
  }

  /// The entry that follows one of this map's, or null.
  const Entry* after(const Entry& entry) const {
    const std::size_t index = chunk_for(entry.first);
    if (&entry != &chunks_[index]->back()) return &entry + 1;
    return index + 1 < chunks_.size() ? &chunks_[index + 1]->front() : nullptr;
  }

  /// Calls `visit(key, value)` in rising order of key.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const auto& chunk : chunks_) {
      for (const Entry& entry : *chunk) visit(entry.first, entry.second);
    }
  }

  void set(const Key& key, Value value) {
    if (empty()) chunks_.push_back(std::make_shared<const Chunk>());
    const std::size_t index = chunk_for(key);
    Chunk chunk;
    chunk.reserve(chunks_[index]->size() + 1);
    chunk = *chunks_[index];
    const std::size_t at = place_in(chunk, key);
    if (at < chunk.size() && chunk[at].first == key) {
      chunk[at].second = std::move(value);
    } else {
      chunk.emplace(advanced(chunk, at), key, std::move(value));
      ++size_;
    }
    if (chunk.size() > kChunkSize) {
      const auto middle = advanced(chunk, kChunkSize / 2);
      chunks_.insert(advanced(chunks_, index + 1),
                     std::make_shared<const Chunk>(middle, chunk.end()));
      chunk = Chunk(chunk.begin(), middle);
    }
    chunks_[index] = std::make_shared<const Chunk>(std::move(chunk));
  }

  void erase(const Key& key) {
    if (find(key) == nullptr) return;
    const std::size_t index = chunk_for(key);
    Chunk chunk = *chunks_[index];
    chunk.erase(advanced(chunk, place_in(chunk, key)));
    --size_;
    if (chunk.empty()) {
      chunks_.erase(advanced(chunks_, index));
    } else {
      chunks_[index] = std::make_shared<const Chunk>(std::move(chunk));
    }
  }

 private:
  using Chunk = std::vector<Entry>;
  static constexpr std::size_t kChunkSize = 64;

  template <class Vector>
  static auto advanced(Vector& vector, std::size_t count) {
    return vector.begin() + static_cast<std::ptrdiff_t>(count);
  }

  std::size_t chunk_for(const Key& key) const {
    const auto ends_before = [&key](const auto& chunk) { return chunk->back().first < key; };
    const auto found = std::partition_point(chunks_.begin(), chunks_.end() - 1, ends_before);
    return static_cast<std::size_t>(found - chunks_.begin());
  }

  static std::size_t place_in(const Chunk& chunk, const Key& key) {
    const auto is_before = [&key](const Entry& entry) { return entry.first < key; };
    const auto found = std::partition_point(chunk.begin(), chunk.end(), is_before);
    return static_cast<std::size_t>(found - chunk.begin());
  }

  std::vector<std::shared_ptr<const Chunk>> chunks_;
  std::size_t size_ = 0;
};

}  // namespace weft

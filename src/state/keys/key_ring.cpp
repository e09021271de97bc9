#include "weft/state/keys/key_ring.hpp"

#include <sodium.h>

#include <algorithm>
#include <array>
#include <vector>

#include "weft/config/key_book_entries.hpp"

namespace weft {
namespace {

constexpr std::uint64_t kMostPending = 0x40;

/// As for NVIDIA's manager, these two values of `m_key` ask for a random seed.
bool wants_random_seed(const KeyOptions& options) {
  return options.m_key_per_port &&
         (options.m_key == SecretKey{} || options.m_key == SecretKey{~std::uint64_t{0}});
}

/// One port's key tells nothing of the seed, nor of another's.
SecretKey derived_key(SecretKey seed, Guid port) {
  std::array<std::uint8_t, crypto_shorthash_KEYBYTES> secret{};
  std::array<std::uint8_t, 8> message{};
  std::array<std::uint8_t, crypto_shorthash_BYTES> hash{};
  Bits{0, 64}.write(secret.data(), seed.value());
  Bits{0, 64}.write(message.data(), port.value());
  crypto_shorthash(hash.data(), message.data(), message.size(), secret.data());
  return SecretKey{std::max<std::uint64_t>(Bits{0, 64}.read(hash.data()), 1)};
}

std::optional<SecretKey> secret_in_force(const KeyOptions& options, const KeyBook& book) {
  if (!wants_random_seed(options)) return options.m_key;
  const auto seed = book.m_keys.find(kRandomSeedEntry);
  return seed != book.m_keys.end() ? std::optional{seed->second} : std::nullopt;
}

bool has_pending(const KeyBook& book) {
  return !book.m_keys.empty() && book.m_keys.rbegin()->first >= kFirstPendingKey;
}

void note_pending(KeyBook& book, const KeyOptions& options) {
  const SecretKey secret = *secret_in_force(options, book);
  if (secret == SecretKey{}) return;
  const Guid first = options.m_key_per_port ? kFirstPendingSeed : kFirstPendingKey;
  for (std::uint64_t place = 0; place < kMostPending; ++place) {
    if (book.m_keys.try_emplace(Guid{first.value() + place}, secret).first->second == secret)
      return;
  }
}

}  // namespace

std::optional<SecretKey> wanted_m_key(const KeyOptions& options, const KeyBook& book, Guid port) {
  const std::optional<SecretKey> secret = secret_in_force(options, book);
  return secret && options.m_key_per_port ? derived_key(*secret, port) : secret;
}

SecretKey stored_key(const KeyOptions& options, const KeyBook& book, Guid port) {
  // These entries are no port's, whatever GUID a device claims.
  if (port >= kRandomSeedEntry) return {};
  // A change of key that was cut short must be finished, whatever the options say.
  if (!options.m_key_lookup && !options.m_key_per_port && !has_pending(book)) return {};
  const auto entry = book.m_keys.find(port);
  return entry == book.m_keys.end() ? SecretKey{} : entry->second;
}

SecretKey key_to_try(const KeyOptions& options, const KeyBook& book, Guid port, SecretKey first,
                     std::uint32_t attempt, SecretKey last) {
  if (attempt == 0 && first != SecretKey{}) return first;
  std::vector<SecretKey> likely;
  // Zero is never worth a retry: a port without a key accepts any.
  const auto add = [&likely](SecretKey key) {
    if (key != SecretKey{} && std::ranges::count(likely, key) == 0) likely.push_back(key);
  };
  add(first);
  if (port != Guid{} || !options.m_key_per_port) {
    add(wanted_m_key(options, book, port).value_or(SecretKey{}));
  }
  add(stored_key(options, book, port));
  for (auto at = book.m_keys.lower_bound(kFirstPendingKey); at != book.m_keys.end(); ++at) {
    if (at->first < kFirstPendingSeed) add(at->second);
    if (at->first >= kFirstPendingSeed && port != Guid{}) add(derived_key(at->second, port));
  }
  // Whatever answers sees the key, so one port's own is never tried on another.
  if (!options.m_key_per_port) add(last);
  return likely.empty() ? SecretKey{} : likely[attempt % likely.size()];
}

KeyBook updated_key_book(KeyBook book, const Topology& topology, const KeyOptions& options) {
  if (!secret_in_force(options, book)) {
    std::uint64_t seed = 0;
    randombytes_buf(&seed, sizeof seed);
    book.m_keys[kRandomSeedEntry] = SecretKey{seed | 1};
  }
  bool all_hold_theirs = true;
  topology.for_each_node([&](NodeRef, const Node& node) {
    const PortInfo& own = node.end_port().info;
    const SecretKey shown = own.get(PortInfo::kMKey);
    const bool is_hidden = shown == SecretKey{} && own.get(PortInfo::kMKeyProtection) != 0;
    if (node.lid != kNoLid) {
      SecretKey& stored = book.m_keys[node.port_guid()];
      if (!is_hidden) stored = shown;
      all_hold_theirs = all_hold_theirs && stored == wanted_m_key(options, book, node.port_guid());
    }
    for (std::size_t at = 0; at < node.ports.size(); ++at) {
      const Port& port = node.ports[at];
      if (const Node* peer = topology.find(port.peer)) {
        book.neighbors[{node.port_guid(), node.number_of(at)}] = {peer->port_guid(),
                                                                  port.peer_port};
      }
    }
  });
  if (all_hold_theirs) {
    book.m_keys.erase(book.m_keys.lower_bound(kFirstPendingKey), book.m_keys.end());
  } else {
    note_pending(book, options);
  }
  return book;
}

}  // namespace weft

#pragma once

#include <cstdint>
#include <optional>

#include "weft/config/options.hpp"
#include "weft/fabric/stored_state.hpp"
#include "weft/fabric/topology.hpp"

// Which M_Key a port should have, and which it may have.
//
// The book always leads to every port's key, whenever the manager may crash: before a new secret
// reaches any port it is noted there as pending, with the cables, and it stays until every port
// holds the key that follows from it.

namespace weft {

/// Nothing if it is to come from a random seed that has not been drawn yet.
std::optional<SecretKey> wanted_m_key(const KeyOptions& options, const KeyBook& book, Guid port);

/// A wrong M_Key looks like a lost SMP, so each attempt takes the next likely key, beginning with
/// `first`. `last` is tried when all ports share a key. Either may be zero, and so may `port`.
SecretKey key_to_try(const KeyOptions& options, const KeyBook& book, Guid port, SecretKey first,
                     std::uint32_t attempt, SecretKey last = {});

/// Zero if the book has none, or if `m_key_lookup` rules it out.
SecretKey stored_key(const KeyOptions& options, const KeyBook& book, Guid port);

/// The book with the keys and cables that the topology shows. Ports that are away keep their
/// entries, since they keep their keys.
KeyBook updated_key_book(KeyBook book, const Topology& topology, const KeyOptions& options);

}  // namespace weft

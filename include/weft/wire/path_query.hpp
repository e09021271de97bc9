#pragma once

#include <algorithm>

#include "weft/wire/path_record.hpp"
#include "weft/wire/sa_mad.hpp"

namespace weft {

/// A Get of the path between two LIDs.
inline Mad path_query(std::uint32_t transaction, Lid source, Lid destination) {
  const SaHeader header = SaHeader::request(Method::kGet, SaAttribute::kPathRecord)
                              .set(SaHeader::kTransactionIdLow, transaction)
                              .set(SaHeader::kComponentMask,
                                   path_component::kSourceLid | path_component::kDestinationLid);
  const PathRecord record = PathRecord{}
                                .set(PathRecord::kSourceLid, source)
                                .set(PathRecord::kDestinationLid, destination);
  Mad mad;
  std::copy(record.bytes.begin(), record.bytes.end(),
            std::copy(header.bytes.begin(), header.bytes.end(), mad.bytes.begin()));
  return mad;
}

}  // namespace weft

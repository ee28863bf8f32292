#include "workers/group/blob.hpp"

#include <string>
#include <vector>

#include "tests/support/catch.hpp"

namespace backlot {

TEST_CASE("each blob of a series keeps just its own bytes, however their sizes vary") {
  const std::vector<std::size_t> sizes{9000, 9000, 9000, 11'000, 50'000, 10, 0, 4096, 1};
  const auto text_for = [&](std::size_t index) { return std::string(sizes[index], static_cast<char>('a' + index)); };
  BlobSeries series;
  std::vector<Blob> blobs(sizes.size());
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    const std::string text = text_for(index);
    blobs[index] = series.copy_of(std::as_bytes(std::span{text}));
  }

  for (std::size_t index = 0; index < sizes.size(); ++index) CHECK(blobs[index].text() == text_for(index));
}

}  // namespace backlot

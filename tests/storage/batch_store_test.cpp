#include "storage/jobs/batch_store.hpp"

#include "storage/jobs/finishing_store.hpp"
#include "storage/jobs/kept_objects.hpp"
#include "storage/objects/folder_store.hpp"
#include "tests/storage/rendering.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot::test {
namespace {

struct Batches {
  TestRedis redis;
  JobStore store = redis.store(std::chrono::seconds{10});
  BatchStore batches{store.scripts()};
  NewJob job{.request = {.tenant = "a", .profile = "h3", .spec = {"a ball", {64, 64}, 124, 4}, .batch = "b"},
             .work = {562, 4, 124}};

  void submit(int count) { REQUIRE(batches.submit({"b", std::vector(count, job)}, {}).batch); }
};

TEST_CASE_METHOD(Batches, "a batch does not outrun the finishers, nor go before other jobs there") {
  job.request.formats = {{FileFormat::webm}};
  submit(200);
  while (batches.feed({})) {
  }
  for (const BatchItem& item : batches.find("a", "b", 0, 20).items) render_job(store, item.video);
  batches.feed({});
  CHECK(store.overview().waiting == 44);

  redis.advance(1000);
  job.id = "single";
  job.request.batch.clear();
  store.submit(job, {});
  render_job(store, "single");
  CHECK(FinishingStore{store.scripts()}.claim(true).value().status.id == "single");
}

TEST_CASE_METHOD(Batches, "a batch keeps its LoRAs for as long as it can be retried") {
  const TempDir folder;
  FolderStore objects{folder.path()};
  const Content file{std::string{"weights"}};
  job.request.spec.loras = {
      {.name = "style", .weights = keep_lora_file(store.scripts(), objects, file, file.sha256())}};
  submit(1);
  batches.change("a", "b", "cancel");
  const auto doomed_in_ten_days = [&] {
    redis.advance(std::chrono::milliseconds{std::chrono::days{10}}.count());
    return doomed_objects(store.scripts(), {});
  };
  CHECK(doomed_in_ten_days().empty());

  batches.change("a", "b", "delete");
  batches.tidy({});
  CHECK(doomed_in_ten_days() == std::vector{job.request.spec.loras.front().weights.key});
}

}  // namespace
}  // namespace backlot::test

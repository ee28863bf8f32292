#pragma once

#include "storage/jobs/batch_store.hpp"
#include "storage/jobs/finishing_store.hpp"
#include "tests/simulation/worker_host.hpp"

namespace backlot::test {

/// An API node's feeder and finisher. It decides as they do, and can crash or fall asleep between deciding and acting.
class WorkflowNode {
public:
  WorkflowNode(World& world, JobStore& store, MemoryStore& objects) : world_{world}, store_{store}, objects_{objects} {}

  std::map<std::string, std::set<std::string>> published;  ///< The fences that were told "done", by job.

  void act();

private:
  void feed();
  void finish();

  World& world_;
  JobStore& store_;
  MemoryStore& objects_;
  int wakes_at_ = 0;
  std::optional<Job> claimed_;
  int ticks_of_work_ = 0;
  std::optional<Finished> made_;
};

/// Orders a sequence and retakes it, a batch and retries it, and a take that pauses and has other formats.
class WorkflowClient {
public:
  WorkflowClient(World& world, JobStore& store);

  void act();
  /// It has no more to ask for, and its batch has ended.
  bool is_done();
  /// Checks what came of it all.
  void last_look();

private:
  NewJob clip(const std::string& id);
  void order_sequence();
  void order_retake();
  void order_batch();
  void order_take();
  void check_sequence(const Job& sequence);
  void check_batch();

  World& world_;
  JobStore& store_;
  NewJob sequence_;
  std::optional<NewJob> retake_;
  NewBatch batch_;
  NewJob take_;
  std::set<std::string> accepted_;
  bool asked_to_continue_ = false;
  bool continued_ = false;
  bool retried_ = false;
};

}  // namespace backlot::test

#include "tests/support/ranks/ranks.hpp"

#include <array>
#include <cstdlib>
#include <mutex>
#include <thread>

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "tests/support/ranks/kernel_set.hpp"
#include "tests/support/skip.hpp"
#include "workers/engine/trials/lineup.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::test {
namespace {

constexpr const char* placement_variable = "BACKLOT_TEST_PLACEMENT";

// Before any test, since one on the CPU may use ATen before one on the GPU does.
const tensor::GpuList gpus = [] {
  tensor::GpuList list = tensor::visible_gpus();
  if (list.gpus.empty()) return list;
  tensor::load_cuda_backend();
  // For the tests that load no model, and so hold no trials.
  tensor::Lineup lineup = tensor::Lineup::of({{{"kernels", kernel_set()}}}, {}, /*on_gpu=*/true);
  lineup.with_nvidia = false;
  tensor::KernelChoice choice = tensor::KernelChoice::built_in();
  for (auto& [operation, ranked] : choice.ranked) ranked = lineup.candidates(operation);
  tensor::use_kernels(choice);
  return list;
}();

}  // namespace

Sockets::Sockets(int ranks) : peers_(ranks, std::vector(ranks, -1)) {
  for (int a = 0; a < ranks; ++a) {
    for (int b = 0; b < a; ++b) {
      std::array<int, 2> pair{};
      if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()) != 0)
        throw_errno(Blame::group, errc::internal_error, "socketpair");
      peers_[a][b] = pair[0];
      peers_[b][a] = pair[1];
    }
  }
}

Sockets::~Sockets() {
  for (const auto& of_rank : peers_) {
    for (const int socket : of_rank) close(socket);
  }
}

void Sockets::hang_up(int rank) {
  for (const int socket : peers_.at(rank)) shutdown(socket, SHUT_RDWR);
}

void on_ranks(int ranks, const std::function<void(const Placement&)>& work) {
  Sockets sockets{ranks};
  std::once_flag first;
  std::exception_ptr failure;
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      try {
        work(sockets.placement(rank));
      } catch (...) {
        std::call_once(first, [&] { failure = std::current_exception(); });
      }
      sockets.hang_up(rank);
    });
  }
  threads.clear();
  if (failure) std::rethrow_exception(failure);
}

int on_rank_processes(int ranks, const char* name) {
  Sockets sockets{ranks};
  std::vector<pid_t> children(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    setenv(placement_variable, to_text(sockets.placement(rank)).c_str(), 1);
    const std::array<const char*, 3> arguments{"/proc/self/exe", name, nullptr};
    errno = posix_spawn(&children[rank], arguments[0], nullptr, nullptr, const_cast<char**>(arguments.data()), environ);
    if (errno != 0) throw_errno(Blame::group, errc::internal_error, "starting a rank");
  }

  int failed = 0;
  while (!children.empty()) {
    int status = 0;
    std::erase(children, wait(&status));
    if (status == 0) continue;
    ++failed;
    for (const pid_t child : children) kill(child, SIGKILL);  // They may be waiting for it inside NCCL.
  }
  return failed;
}

Placement inherited_placement() {
  const char* text = std::getenv(placement_variable);
  if (!text)
    throw Failure{Blame::group, errc::internal_error, "this test case is started by another, once for each rank"};
  return Json::parse(text);
}

bool have_gpu() {
  if (gpus.gpus.empty()) note_skip("it needs a GPU");
  return !gpus.gpus.empty();
}

bool have_kernels() {
  if (!tensor::built_with_cuda()) note_skip("it needs a build with nvcc");
  return tensor::built_with_cuda() && have_gpu();
}

bool have_hopper() {
  if (!have_kernels()) return false;
  const bool is_hopper = gpus.gpus.front().generation == tensor::GpuInfo::hopper && kernel_set() != "portable";
  if (!is_hopper) note_skip("it needs the kernels of an H100 or H200");
  return is_hopper;
}

}  // namespace backlot::test

#include "scheduler/base/cores.hpp"

#include <thread>

#include <sched.h>

#include "scheduler/base/cgroups.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::test {
namespace {

struct CgroupFiles {
  TempDir root;

  void put(const std::string& path, const std::string& content) const {
    std::filesystem::create_directories((root / path).parent_path());
    write_file(root / path, content + "\n");
  }

  std::optional<double> quota() const { return Cores::here(root.path()).quota; }
};

}  // namespace

TEST_CASE_METHOD(CgroupFiles, "the CPU quota in cgroup v2 is the tightest from the mount down to the process") {
  put("proc/self/mountinfo",
      "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
      "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 master:2 - cgroup2 cgroup2 rw,nsdelegate");
  put("proc/self/cgroup", "0::/pods/a:b/worker");
  put("sys/fs/cgroup/pods/a:b/worker/cpu.max", "max 100000");
  put("sys/fs/cgroup/pods/other/cpu.max", "50000 100000");
  CHECK(quota() == std::nullopt);

  put("sys/fs/cgroup/pods/cpu.max", "1600000 100000");
  CHECK(quota() == 16);
  put("sys/fs/cgroup/pods/a:b/worker/cpu.max", "125000 50000");
  CHECK(quota() == 2.5);
  put("sys/fs/cgroup/pods/a:b/cpu.max", "200000 100000");
  CHECK(quota() == 2);
}

TEST_CASE_METHOD(CgroupFiles, "usable memory is the machine's, unless a cgroup of either version allows less") {
  const std::uint64_t machine = usable_memory(root.path());
  CHECK(machine > 100'000'000);
  put("proc/self/mountinfo",
      "30 22 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
      "31 22 0:27 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory");
  put("proc/self/cgroup", "4:memory:/old\n0::/pods/worker");
  put("sys/fs/cgroup/unified/pods/worker/memory.max", "max");
  put("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "9223372036854771712");
  CHECK(usable_memory(root.path()) == machine);

  put("sys/fs/cgroup/unified/pods/memory.max", "90000000");
  CHECK(usable_memory(root.path()) == 90'000'000);
  put("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "80000000");
  CHECK(usable_memory(root.path()) == 80'000'000);
}

TEST_CASE_METHOD(CgroupFiles, "the CPU quota of a container with its own cgroup namespace is at the mount's top") {
  put("proc/self/mountinfo", "30 22 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw");
  put("sys/fs/cgroup/cpu.max", "400000 100000");
  put("proc/self/cgroup", "0::/");
  CHECK(quota() == 4);

  put("proc/self/cgroup", "0::/../elsewhere");
  CHECK(quota() == std::nullopt);
}

TEST_CASE_METHOD(CgroupFiles, "the CPU quota in cgroup v1 is found where only the container's part is mounted") {
  put("proc/self/mountinfo",
      "35 30 0:31 /docker/1f /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
      "36 30 0:32 /docker/1f /my\\040cgroups/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
      "37 30 0:33 / /sys/fs/cgroup/unified ro - cgroup2 cgroup2 rw");
  put("proc/self/cgroup", "5:cpuset:/docker/1f/other\n4:cpu,cpuacct:/docker/1f/inner\n0::/");
  const auto limit = [&](const std::string& folder, const std::string& time) {
    put("my cgroups/cpu,cpuacct/" + folder + "cpu.cfs_quota_us", time);
    put("my cgroups/cpu,cpuacct/" + folder + "cpu.cfs_period_us", "100000");
  };
  limit("", "-1");
  limit("inner/", "-1");
  limit("other/", "100000");
  CHECK(quota() == std::nullopt);

  limit("", "800000");
  CHECK(quota() == 8);
  limit("inner/", "50000");
  CHECK(quota() == 0.5);

  put("proc/self/cgroup", "4:cpu,cpuacct:/docker/1fa");
  CHECK(quota() == std::nullopt);
}

TEST_CASE_METHOD(CgroupFiles, "files that are missing or make no sense set no CPU quota") {
  CHECK(quota() == std::nullopt);
  put("proc/self/mountinfo", "\nnonsense\n30 22 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw");
  put("proc/self/cgroup", "0::/");
  put("sys/fs/cgroup/cpu.max", GENERATE("", "many", "100000", "100000 0"));
  CHECK(quota() == std::nullopt);
}

TEST_CASE("the usable cores are the fewer of the affinity's and the CPU quota's, rounded up") {
  CHECK(Cores{64}.usable() == 64);
  CHECK(Cores{64, 2.5}.usable() == 3);
  CHECK(Cores{64, 0.1}.usable() == 1);
  CHECK(Cores{4, 1e12}.usable() == 4);
  CHECK(Cores{64, 16}.is_rationed());
  CHECK_FALSE(Cores{16, 16}.is_rationed());

  Cores pinned{0};
  std::thread{[&] {
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    if (::sched_setaffinity(0, sizeof one, &one) == 0) pinned = Cores::here();
  }}.join();
  CHECK(pinned.allowed == 1);
}

}  // namespace backlot::test

#include "workers/tensor/nvidia_sparse.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include <dlfcn.h>
#include <fmt/core.h>

#include "workers/tensor/gpus.hpp"
#include "workers/tensor/launch.hpp"
#include "workers/tensor/nvidia_interface.hpp"

namespace backlot::tensor {
namespace {

struct NvidiaLibrary {
  decltype(&backlot_nvidia_fits) fits;
  decltype(&backlot_nvidia_attend) attend;
};

std::string named_nvidia_library() {
  const char* const name = std::getenv("BACKLOT_NVIDIA_KERNELS");
  return name ? name : "";
}

/// Empty in a build without our own kernels.
std::filesystem::path usual_nvidia_library() {
  const std::filesystem::path ours = own_kernel_library();
  return ours.empty() ? ours : std::filesystem::absolute(ours).replace_filename("libbacklot_nvidia.so");
}

Failure unusable_library(const std::filesystem::path& file, std::string_view cause) {
  const std::string_view otherwise = named_nvidia_library().empty() ? "remove it" : "unset BACKLOT_NVIDIA_KERNELS";
  return {Blame::group, errc::bad_option,
          fmt::format("NVIDIA's kernels cannot be loaded from {}: {}; build that file with this release's "
                      "ops/build-nvidia-kernels, or {}",
                      file.string(), cause, otherwise)};
}

/// It stays open, since a CUDA runtime cannot be unloaded safely.
NvidiaLibrary open_nvidia_library(const std::filesystem::path& file) {
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw unusable_library(file, dlerror());
  const auto function = [&](const char* name) {
    if (void* const found = dlsym(library, name)) return found;
    throw unusable_library(file, fmt::format("it is some other library, with no {}", name));
  };
  const int version = reinterpret_cast<decltype(&backlot_nvidia_version)>(function("backlot_nvidia_version"))();
  if (version != backlot_nvidia_interface) {
    throw unusable_library(file, fmt::format("its interface has version {}, and this backlot needs {}", version,
                                             backlot_nvidia_interface));
  }
  return {reinterpret_cast<decltype(NvidiaLibrary::fits)>(function("backlot_nvidia_fits")),
          reinterpret_cast<decltype(NvidiaLibrary::attend)>(function("backlot_nvidia_attend"))};
}

/// Null if there is none. Once it is loaded, what becomes of its file does not matter.
const NvidiaLibrary* loaded_nvidia_library() {
  static std::mutex mutex;
  static std::map<std::string, NvidiaLibrary> by_name;
  const std::scoped_lock lock{mutex};
  const std::string name = named_nvidia_library();
  if (!by_name.contains(name)) {
    const std::filesystem::path file = nvidia_library();
    if (file.empty()) return nullptr;
    by_name.emplace(name, open_nvidia_library(file));
  }
  return &by_name.at(name);
}

/// So many heads at a time keep within the working memory, in passes of about one size.
int heads_in_a_pass(int heads, const Tiles& tiles) {
  constexpr std::int64_t working_bytes = 512 << 20;
  constexpr std::int64_t padded_bytes = 4 * Tiles::slots * cuda::TiledHeads::head_size * 2;  // q, k, v and the result
  static_assert(working_bytes / padded_bytes <= BacklotNvidiaAttention::max_tiles);
  const std::int64_t head_bytes = tiles.count() * (padded_bytes + 4 * (Tiles::slots + tiles.count() + 2));
  const std::int64_t most = std::max<std::int64_t>(working_bytes / head_bytes, 1);
  const std::int64_t passes = (heads + most - 1) / most;
  return static_cast<int>((heads + passes - 1) / passes);
}

/// The library sees these heads as one long head, whose lists keep them apart. So the order of the work is ours to
/// choose, and both architectures get the same arrays, with the smallest strides.
bool attend_heads_by(const NvidiaLibrary& library, const cuda::TiledHeads& heads, const Tensor& qkv,
                     const Tensor& chosen, const Tensor& out) {
  const int tiles = heads.count * heads.tiles.count;
  const Tensor padded = qkv.new_empty({4, tiles, Tiles::slots, cuda::TiledHeads::head_size});
  const Tensor log_sums = qkv.new_empty({tiles, Tiles::slots}, at::kFloat);
  const Tensor sizes = qkv.new_empty({tiles}, at::kInt);
  const Tensor lists = qkv.new_empty({tiles, heads.tiles.count}, at::kInt);
  const Tensor lengths = qkv.new_empty({tiles}, at::kInt);

  const cuda::PadTiles pad{.heads = heads,
                           .qkv = data(qkv, at::kBFloat16),
                           .chosen = data<std::int32_t>(chosen, at::kInt),
                           .padded = padded.data_ptr(),
                           .sizes = data<std::int32_t>(sizes, at::kInt),
                           .lists = data<std::int32_t>(lists, at::kInt),
                           .lengths = data<std::int32_t>(lengths, at::kInt)};
  if (!launched(pad, qkv)) return false;

  const BacklotNvidiaAttention attention{.tiles = tiles,
                                         .list_stride = heads.tiles.count,
                                         .queries = padded[0].data_ptr(),
                                         .keys = padded[1].data_ptr(),
                                         .values = padded[2].data_ptr(),
                                         .out = padded[3].data_ptr(),
                                         .log_sums = floats(log_sums),
                                         .sizes = pad.sizes,
                                         .lists = pad.lists,
                                         .lengths = pad.lengths};
  if (const char* error = library.attend(&attention, qkv.get_device(), current_stream(qkv.device()).native_handle())) {
    throw Failure{Blame::group, errc::engine_error,
                  fmt::format("launching NVIDIA's sparse attention: {}; update the driver, or go without "
                              "libbacklot_nvidia.so",
                              error)};
  }
  return launched(cuda::UnpadTiles{.heads = heads, .padded = attention.out, .out = out.data_ptr()}, qkv);
}

}  // namespace

std::filesystem::path nvidia_library() {
  std::error_code unreadable;
  if (const std::string name = named_nvidia_library(); !name.empty()) {
    // With no slash in a name, dlopen would look elsewhere.
    std::filesystem::path file = std::filesystem::absolute(name);
    if (std::filesystem::is_regular_file(file, unreadable)) return file;
    throw unusable_library(file, unreadable ? unreadable.message() : "it is not a file");
  }
  const std::filesystem::path file = usual_nvidia_library();
  return std::filesystem::is_regular_file(file, unreadable) ? file : "";
}

Tensor attend_tiles_by_nvidia(const Tensor& qkv, const Tiles& tiles, const Tensor& chosen) {
  const NvidiaLibrary* const library = loaded_nvidia_library();
  if (!library || !qkv.is_cuda() || !library->fits(qkv.get_device())) return {};
  if (qkv.scalar_type() != at::kBFloat16 || qkv.size(2) != cuda::TiledHeads::head_size || qkv.numel() == 0) return {};
  if (tiles.count() > BacklotNvidiaAttention::max_tiles) return {};

  const int heads = size(qkv, 1) / 3;
  const int at_once = heads_in_a_pass(heads, tiles);
  Tensor out = qkv.new_empty({qkv.size(0), heads * qkv.size(2)});
  for (int first = 0; first < heads; first += at_once) {
    const cuda::TiledHeads some{table_of(tiles), heads, first, std::min(at_once, heads - first)};
    if (!attend_heads_by(*library, some, qkv, chosen, out)) return {};
  }
  return out;
}

}  // namespace backlot::tensor

// libtorch has cuDNN plan anew for each length, and so for each prompt. Here a plan is told the length as it runs.

#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <cudnn.h>

#include "workers/tensor/cuda/kernels.hpp"

namespace backlot::tensor::cuda {
namespace {

void require(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> reason{};
  cudnnGetLastErrorString(reason.data(), reason.size());
  throw std::runtime_error{std::string{"cuDNN's attention: "} + cudnnGetErrorString(status) + ". " + reason.data()};
}

void require(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error{std::string{"cuDNN's attention: "} + cudaGetErrorString(error)};
}

/// One of cuDNN's descriptors. It keeps those alive that it refers to.
class Node {
public:
  explicit Node(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    require(cudnnBackendCreateDescriptor(type, &made));
    own_.reset(made, cudnnBackendDestroyDescriptor);
  }

  cudnnBackendDescriptor_t get() const { return own_.get(); }

  template <class Value>
  Node& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const std::vector<Value>& values) {
    require(cudnnBackendSetAttribute(get(), name, type, std::ssize(values), static_cast<const void*>(values.data())));
    return *this;
  }
  Node& set(cudnnBackendAttributeName_t name, const std::vector<std::int64_t>& values) {
    return set(name, CUDNN_TYPE_INT64, values);
  }
  Node& refer(cudnnBackendAttributeName_t name, const Node& other) {
    referred_.push_back(other);
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{other.get()});
  }
  Node& finish() {
    require(cudnnBackendFinalize(get()));
    return *this;
  }

private:
  std::vector<Node> referred_;
  std::shared_ptr<void> own_;
};

enum Id : std::int64_t { queries = 1, keys, values, results, scale, length, qkv_offsets, result_offsets };

Node array_node(Id id, cudnnDataType_t type, const std::vector<std::int64_t>& sizes,
                const std::vector<std::int64_t>& strides = {1, 1, 1, 1}) {
  return Node{CUDNN_BACKEND_TENSOR_DESCRIPTOR}
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{type})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16});
}

/// For one sequence of up to `most` rows. Its arrays are ragged, so they need hold no more than the rows there are.
Node attention_graph(cudnnHandle_t handle, std::int64_t heads, std::int64_t head_size, std::int64_t most) {
  const auto offsets = [](Id id) { return array_node(id, CUDNN_DATA_INT64, {2, 1, 1, 1}).finish(); };
  const Node of_qkv = offsets(qkv_offsets);
  const auto rows = [&](Id id, std::int64_t row_values, const Node& ragged) {
    return array_node(id, CUDNN_DATA_BFLOAT16, {1, heads, most, head_size},
                      {most * row_values, head_size, row_values, 1})
        .refer(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, ragged)
        .finish();
  };
  const std::int64_t width = heads * head_size;
  const Node lengths = array_node(length, CUDNN_DATA_INT32, {1, 1, 1, 1}).finish();
  const Node factor = array_node(scale, CUDNN_DATA_FLOAT, {1, 1, 1, 1})
                          .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, std::vector<char>{1})
                          .finish();
  const Node operation = Node{CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR}
                             .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, rows(queries, 3 * width, of_qkv))
                             .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, rows(keys, 3 * width, of_qkv))
                             .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, rows(values, 3 * width, of_qkv))
                             .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, rows(results, width, offsets(result_offsets)))
                             .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, factor)
                             .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_QDESC, lengths)
                             .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_KVDESC, lengths)
                             .finish();
  return Node{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR}
      .refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle})
      .finish();
}

/// With the engine that cuDNN's heuristics put first.
Node plan_for(cudnnHandle_t handle, const Node& graph) {
  const Node heuristics = Node{CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR}
                              .refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                              .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, std::vector{CUDNN_HEUR_MODE_A})
                              .finish();
  const Node engine{CUDNN_BACKEND_ENGINECFG_DESCRIPTOR};
  cudnnBackendDescriptor_t filled = engine.get();
  std::int64_t found = 0;
  require(cudnnBackendGetAttribute(heuristics.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                   &found, static_cast<void*>(&filled)));
  if (found == 0) require(CUDNN_STATUS_NOT_SUPPORTED);
  return Node{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR}
      .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle})
      .refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine)
      .finish();
}

/// For one stream at a time, since its runs share their workspace and their Extent.
class RaggedPlan {
public:
  RaggedPlan(cudnnHandle_t handle, const AttendRows& job, std::int64_t most)
      : handle_{handle},
        graph_{attention_graph(handle, job.heads, job.head_size, most)},
        plan_{plan_for(handle, graph_)} {
    std::int64_t bytes = 0;
    require(cudnnBackendGetAttribute(plan_.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                                     nullptr, &bytes));
    require(cudaMalloc(reinterpret_cast<void**>(&extent_), sizeof(Extent) + bytes));
  }
  RaggedPlan(const RaggedPlan&) = delete;
  RaggedPlan& operator=(const RaggedPlan&) = delete;
  ~RaggedPlan() { cudaFree(extent_); }

  void run(const AttendRows& job, cudaStream_t stream) {
    const std::int64_t width = std::int64_t{job.heads} * job.head_size;
    if (std::exchange(rows_, job.length) != job.length) {
      const Extent extent{{0, 3 * width * rows_}, {0, width * rows_}, rows_};
      require(cudaMemcpyAsync(extent_, &extent, sizeof extent, cudaMemcpyHostToDevice, stream));
    }
    auto* const qkv = static_cast<std::uint16_t*>(const_cast<void*>(job.qkv));
    float factor = 1 / std::sqrt(static_cast<float>(job.head_size));
    const Node arrays =
        Node{CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR}
            .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS,
                 {queries, keys, values, results, scale, length, qkv_offsets, result_offsets})
            .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                 std::vector<void*>{qkv, qkv + width, qkv + 2 * width, job.out, &factor, &extent_->rows,
                                    &extent_->of_qkv, &extent_->of_results})
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, std::vector<void*>{extent_ + 1})
            .finish();
    require(cudnnSetStream(handle_, stream));
    require(cudnnBackendExecute(handle_, plan_.get(), arrays.get()));
  }

private:
  /// On the GPU, where the workspace follows it.
  struct alignas(256) Extent {
    std::array<std::int64_t, 2> of_qkv;  ///< Where the sequence starts and ends, in values.
    std::array<std::int64_t, 2> of_results;
    std::int32_t rows;
  };

  cudnnHandle_t handle_;
  Node graph_;
  Node plan_;
  Extent* extent_ = nullptr;
  std::int32_t rows_ = 0;
};

struct RaggedPlans {
  cudnnHandle_t handle = nullptr;
  std::map<std::array<std::int64_t, 2>, std::unique_ptr<RaggedPlan>> by_heads_and_rows;  ///< Null: there is none.
};

}  // namespace

bool launch(const AttendRowsByCudnn& job, void* stream) {
  if (job.type != Type::bfloat16 || job.head_size != 128 || job.sequences != 1) return false;
  // Never freed, since CUDA may be gone by the time that a thread ends.
  thread_local auto* const plans = new RaggedPlans;
  if (!plans->handle) require(cudnnCreate(&plans->handle));

  const auto most = static_cast<std::int64_t>(std::bit_ceil(static_cast<unsigned>(job.length)));
  const auto [entry, is_new] = plans->by_heads_and_rows.try_emplace({job.heads, most});
  try {
    if (is_new) entry->second = std::make_unique<RaggedPlan>(plans->handle, job, most);
  } catch (const std::runtime_error&) {
    return false;  // Whatever kept cuDNN from planning, the next kernel can serve this length.
  }
  if (entry->second) entry->second->run(job, static_cast<cudaStream_t>(stream));
  return entry->second != nullptr;
}

}  // namespace backlot::tensor::cuda

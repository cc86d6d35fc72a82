// flags: -gencode arch=compute_100a,code=compute_100a
// Blocks that cancel others and do their work. Usage: work_stealing MODE BLOCKS.
// Prints how many tiles were not done exactly once, and how many blocks started.
#include <cuda/ptx>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace ptx = cuda::ptx;

enum Mode { kFixed, kOverlapped, kNoBarrier, kTriesAgain, kTrustsIndex, kClusters, kByHand, kByHandEarly };
const char* const kModes[] = {"fixed",        "overlapped", "no_barrier", "tries_again",
                              "trusts_index", "clusters",   "by_hand",    "by_hand_early"};

constexpr int kMostTiles = 1024;
__managed__ int done[kMostTiles], last_seen[kMostTiles], started;
__managed__ float total;

struct Request {
  uint4 response;
  uint64_t barrier;
  __device__ void set_up() { ptx::mbarrier_init(&barrier, 1); }
  __device__ void expect() {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, 16);
  }
  __device__ void wait(int round) {
    while (!ptx::mbarrier_try_wait_parity(&barrier, round % 2)) {
    }
  }
  __device__ void send() {
    expect();
    ptx::fence_proxy_async(ptx::space_shared);
    ptx::clusterlaunchcontrol_try_cancel(&response, &barrier);  // the request
  }
};

__device__ void work_on(int tile) {
  if (threadIdx.x != 0) return;
  done[tile] += 1;  // the work
}

__global__ void steal(Mode mode) {
  __shared__ Request request;
  if (threadIdx.x == 0) atomicAdd(&started, 1), request.set_up();
  atomicAdd(&total, 1.0f / (blockIdx.x + threadIdx.x + 1));  // depends on the order
  __syncthreads();
  for (int round = 0, tile = blockIdx.x;; ++round) {
    if (threadIdx.x == 0) request.send();
    work_on(tile);
    request.wait(round);
    const uint4 response = request.response;
    // To read the index is harmless, if it is not used.
    tile = ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_x<int>(response);
    const bool cancelled = ptx::clusterlaunchcontrol_query_cancel_is_canceled(response);
    if (mode != kNoBarrier) __syncthreads();
    if (cancelled) continue;
    if (mode == kTrustsIndex && threadIdx.x == 0) atomicAdd(&last_seen[tile], 1);
    if (mode == kTriesAgain && threadIdx.x == 0) request.send(), request.wait(round + 1);
    return;
  }
}

// Two requests are in flight at once, so the second may be sent after the first has failed.
__global__ void steal_two() {
  __shared__ Request requests[2];
  atomicAdd(&started, 1);
  for (Request& request : requests) request.set_up(), request.send();
  work_on(blockIdx.x);
  for (Request& request : requests) {
    request.wait(0);
    if (ptx::clusterlaunchcontrol_query_cancel_is_canceled(request.response))
      work_on(ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_x<int>(request.response));
  }
}

// As in the PTX manual: one thread asks for the cluster, with generic addresses, and the barrier is relaxed.
__global__ void __cluster_dims__(2, 1, 1) steal_clusters() {
  __shared__ Request request;
  const unsigned member = blockIdx.x % 2;
  if (threadIdx.x == 0) atomicAdd(&started, 1), request.set_up();
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  unsigned first[4] = {blockIdx.x - member, blockIdx.y, blockIdx.z};
  for (int round = 0;; ++round) {
    if (threadIdx.x == 0) request.expect();
    if (threadIdx.x == 0 && member == 0) {
      asm volatile(
          "clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [%0], "
          "[%1];" ::"l"(&request.response),
          "l"(&request.barrier)
          : "memory");
    }
    work_on((first[2] * gridDim.y + first[1]) * gridDim.x + first[0] + member);
    request.wait(round);
    const uint4 response = request.response;
    asm volatile(
        "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;"
        "barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
        "fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster;" ::
            : "memory");
    if (!ptx::clusterlaunchcontrol_query_cancel_is_canceled(response)) return;
    ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid(first, response);
  }
}

// As in CUTLASS, a whole warp writes a last response of zeros, and one lane completes the mbarrier's bytes.
__global__ void end_by_hand(bool too_early) {
  __shared__ Request request;
  if (threadIdx.x == 0) atomicAdd(&started, 1), request.set_up(), request.expect();
  __syncthreads();
  const auto complete = [&] {
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
    if (threadIdx.x == 0)
      asm volatile("mbarrier.complete_tx.relaxed.cta.b64 [%0], 16;" ::"l"(&request.barrier) : "memory");
  };
  if (threadIdx.x < 32) {
    if (too_early) complete();
    request.response = {};
    if (!too_early) complete();
  } else {
    request.wait(0);
    if (!ptx::clusterlaunchcontrol_query_cancel_is_canceled(request.response) && threadIdx.x == 32)
      done[blockIdx.x] += 1;
  }
}

int main(int, char** words) {
  int mode = 0;
  while (words[1] != std::string(kModes[mode])) ++mode;
  const int blocks = std::atoi(words[2]);
  if (mode == kClusters) {
    steal_clusters<<<dim3(4, 2, blocks / 8), 64>>>();
  } else if (mode == kByHand || mode == kByHandEarly) {
    end_by_hand<<<blocks, 64>>>(mode == kByHandEarly);
  } else if (mode == kOverlapped) {
    steal_two<<<blocks, 1>>>();
  } else {
    steal<<<blocks, 64>>>(static_cast<Mode>(mode));
  }
  int wrong = cudaDeviceSynchronize() != cudaSuccess;
  for (int tile = 0; tile < kMostTiles; ++tile) wrong += done[tile] != (tile < blocks);
  std::printf("%d wrong, %d started\n", wrong, started);
}

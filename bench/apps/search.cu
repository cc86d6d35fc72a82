// A breadth-first search of a road-like graph, with one short launch for each level.
#include <cstdio>
#include <string>
#include <vector>

constexpr int kSide = 700, kNodes = kSide * kSide, kSources = 4, kUnseen = -1;

struct Graph {
  std::vector<int> first_edge{0}, neighbours;
};

// A grid with a fifth of its streets closed.
Graph make_graph() {
  Graph graph;
  const auto is_open = [](unsigned a, unsigned b) { return (((a + b) * 2654435761u) >> 16) % 5 != 0; };
  for (int node = 0; node < kNodes; ++node) {
    const int x = node % kSide;
    for (const int other : {x > 0 ? node - 1 : -1, x < kSide - 1 ? node + 1 : -1, node - kSide, node + kSide}) {
      if (other >= 0 && other < kNodes && is_open(node, other)) graph.neighbours.push_back(other);
    }
    graph.first_edge.push_back(graph.neighbours.size());
  }
  return graph;
}

__global__ void expand(const int* first_edge, const int* neighbours, int* levels, const int* frontier, int count,
                       int* next, int* next_count, int level) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  for (int edge = first_edge[frontier[i]]; edge < first_edge[frontier[i] + 1]; ++edge) {
    const int other = neighbours[edge];
    if (atomicCAS(&levels[other], kUnseen, level) == kUnseen) next[atomicAdd(next_count, 1)] = other;
  }
}

int* on_device(const std::vector<int>& values) {
  int* copy = nullptr;
  cudaMalloc(&copy, values.size() * sizeof(int));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice);
  return copy;
}

std::vector<int> on_gpu(const Graph& graph, int source) {
  std::vector<int> levels(kNodes, kUnseen);
  levels[source] = 0;
  int *first_edge = on_device(graph.first_edge), *neighbours = on_device(graph.neighbours), *seen = on_device(levels);
  int *frontier = on_device(std::vector(kNodes, source)), *next = on_device(levels), *next_count = on_device({0});
  for (int count = 1, level = 1; count > 0; ++level) {
    cudaMemset(next_count, 0, sizeof(int));
    expand<<<(count + 127) / 128, 128>>>(first_edge, neighbours, seen, frontier, count, next, next_count, level);
    cudaMemcpy(&count, next_count, sizeof(int), cudaMemcpyDeviceToHost);
    std::swap(frontier, next);
  }
  cudaMemcpy(levels.data(), seen, kNodes * sizeof(int), cudaMemcpyDeviceToHost);
  for (int* buffer : {first_edge, neighbours, seen, frontier, next, next_count}) cudaFree(buffer);
  return levels;
}

std::vector<int> on_cpu(const Graph& graph, int source) {
  std::vector<int> levels(kNodes, kUnseen), queue = {source};
  levels[source] = 0;
  for (size_t head = 0; head < queue.size(); ++head) {
    for (int edge = graph.first_edge[queue[head]]; edge < graph.first_edge[queue[head] + 1]; ++edge) {
      const int other = graph.neighbours[edge];
      if (levels[other] == kUnseen) levels[other] = levels[queue[head]] + 1, queue.push_back(other);
    }
  }
  return levels;
}

// Each node that was reached is one step further than its nearest neighbour, and all of those were reached too.
bool are_distances(const Graph& graph, const std::vector<int>& levels, int source) {
  for (int node = 0; node < kNodes; ++node) {
    if (levels[node] == kUnseen) continue;
    bool has_parent = node == source;
    for (int edge = graph.first_edge[node]; edge < graph.first_edge[node + 1]; ++edge) {
      const int other = levels[graph.neighbours[edge]];
      if (other < levels[node] - 1 || other == kUnseen) return false;
      has_parent = has_parent || other == levels[node] - 1;
    }
    if (!has_parent) return false;
  }
  return levels[source] == 0;
}

int main(int argc, char** argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode != "gpu" && mode != "cpu") return fputs("usage: search gpu|cpu\n", stderr), 2;
  const Graph graph = make_graph();
  for (int i = 1; i <= kSources; ++i) {
    const int source = i * (kNodes / (kSources + 1)) + kSide / 3;
    if (!are_distances(graph, (mode == "gpu" ? on_gpu : on_cpu)(graph, source), source)) return puts("wrong"), 1;
  }
  puts("ok");
}

// Each thread builds a search tree of nodes made with new, looks keys up in it, and adds its count to one total.
#include <cstdio>
#include <string>

#define HD __host__ __device__
constexpr int kTrees = 1024, kKeys = 48, kLookups = 6000;

struct Node {
  unsigned key;
  Node* children[2];
};

HD unsigned next(unsigned& seed) { return (seed = seed * 747796405u + 2891336453u) >> 24; }

HD void destroy(Node* node) {
  while (node != nullptr) {
    Node* const lower = node->children[0];
    Node* const successor = lower != nullptr ? lower : node->children[1];
    if (lower != nullptr) {
      node->children[0] = lower->children[1];
      lower->children[1] = node;
    } else {
      delete node;
    }
    node = successor;
  }
}

HD int count_hits(unsigned seed) {
  Node* root = nullptr;
  for (int i = 0; i < kKeys; ++i) {
    Node* const node = new Node{next(seed), {}};
    Node** place = &root;
    while (*place != nullptr) place = &(*place)->children[node->key > (*place)->key];
    *place = node;
  }
  int hits = 0;
  for (int i = 0; i < kLookups; ++i) {
    const unsigned key = next(seed);
    const Node* node = root;
    while (node != nullptr && node->key != key) node = node->children[key > node->key];
    hits += node != nullptr;
  }
  destroy(root);
  return hits;
}

__global__ void search_all(int* total) { atomicAdd(total, count_hits(blockIdx.x * blockDim.x + threadIdx.x)); }

int main(int argc, char** argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode != "gpu" && mode != "cpu") return fputs("usage: forest gpu|cpu\n", stderr), 2;
  int total = 0;
  if (mode == "gpu") {
    int* sum = nullptr;
    cudaMalloc(&sum, sizeof total);
    cudaMemset(sum, 0, sizeof total);
    search_all<<<kTrees / 64, 64>>>(sum);
    cudaMemcpy(&total, sum, sizeof total, cudaMemcpyDeviceToHost);
    cudaFree(sum);
  } else {
    for (int tree = 0; tree < kTrees; ++tree) total += count_hits(tree);
  }
  const double share = static_cast<double>(total) / kTrees / kLookups;  // 48 draws from 256 keys give 17% of them
  if (share < 0.168 || share > 0.174) return printf("wrong: %f of the lookups hit\n", share), 1;
  puts("ok");
}

// Finds the nearest dictionary word to each of many misspelt ones, with a row of edit distances in each thread.
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#define HD __host__ __device__
constexpr int kWords = 256, kQueries = 4096, kLongest = 15;

struct Word {
  uint8_t length;
  char letters[kLongest];
};

__constant__ Word dictionary[kWords];

HD __noinline__ int distance(const Word& a, const Word& b) {
  uint8_t row[kLongest + 1];
  for (int j = 0; j <= b.length; ++j) row[j] = j;
  for (int i = 1; i <= a.length; ++i) {
    int diagonal = row[0];
    row[0] = i;
    for (int j = 1; j <= b.length; ++j) {
      const int replaced = diagonal + (a.letters[i - 1] != b.letters[j - 1]);
      diagonal = row[j];
      row[j] = min(replaced, min(diagonal, int{row[j - 1]}) + 1);
    }
  }
  return row[b.length];
}

HD int nearest(const Word* words, Word query) {
  int best = 0, least = kLongest + 1;
  for (int i = 0; i < kWords; ++i) {
    if (const int found = distance(words[i], query); found < least) least = found, best = i;
  }
  return best;
}

__global__ void correct(int* answers, const Word* queries) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  answers[i] = nearest(dictionary, queries[i]);
}

int main(int argc, char** argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode != "gpu" && mode != "cpu") return fputs("usage: spelling gpu|cpu\n", stderr), 2;
  unsigned seed = 1;
  const auto below = [&](unsigned limit) { return ((seed = seed * 747796405u + 2891336453u) >> 8) % limit; };
  std::vector<Word> words(kWords), queries(kQueries);
  for (Word& word : words) {
    word.length = 7 + below(kLongest - 6);
    for (char& letter : word.letters) letter = 'a' + below(26);
  }
  for (int i = 0; i < kQueries; ++i) {
    queries[i] = words[i % kWords];
    queries[i].letters[below(queries[i].length)] = '?';
  }
  std::vector<int> answers(kQueries);
  if (mode == "gpu") {
    int* found;
    Word* asked;
    cudaMalloc(&found, kQueries * sizeof(int)), cudaMalloc(&asked, kQueries * sizeof(Word));
    cudaMemcpyToSymbol(dictionary, words.data(), sizeof dictionary);
    cudaMemcpy(asked, queries.data(), kQueries * sizeof(Word), cudaMemcpyHostToDevice);
    correct<<<kQueries / 64, 64>>>(found, asked);
    cudaMemcpy(answers.data(), found, kQueries * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(found), cudaFree(asked);
  } else {
    for (int i = 0; i < kQueries; ++i) answers[i] = nearest(words.data(), queries[i]);
  }
  for (int i = 0; i < kQueries; ++i) {
    if (answers[i] != i % kWords) return printf("wrong at %d\n", i), 1;
  }
  puts("ok");
}

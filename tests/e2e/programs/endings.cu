// Programs that hang, give up, or never use the device. The argument chooses one.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

__global__ void hang(float* out, int never) {
  printf("got this far\n");
  float x = 1;
  while (x != never) x = x * 0.5f + 1;
  *out = x;
}

__global__ void overrun(float* out) { out[1] = 1; }  // the overrun

__global__ void spread(char* bytes) { bytes[blockIdx.x * 4096] = 1; }

std::atomic<bool> about_to_wait = false;

// Any sooner, and the main thread's call would come after CUDA has shut down.
void exit_once_main_waits() {
  for (std::string id, name, state; state != "S"; usleep(1000)) {
    if (about_to_wait) std::ifstream("/proc/self/stat") >> id >> name >> state;
  }
  exit(0);
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  float* cell = nullptr;
  cudaMalloc(&cell, sizeof *cell);
  if (mode == "bug" || mode == "bug-then-sleep") overrun<<<1, 1>>>(cell);
  if (mode == "hang" || mode == "watchdog" || mode == "give-up") hang<<<1, 1>>>(cell, -1);
  if (mode == "give-up") return 7;
  if (mode == "watchdog") std::thread(exit_once_main_waits).detach();
  // Until the device has no more, or margay has none for itself.
  for (char* bytes = nullptr; mode == "hoard" && cudaMalloc(&bytes, 64 << 10) == cudaSuccess;) spread<<<16, 1>>>(bytes);
  about_to_wait = true;
  cudaDeviceSynchronize();
  if (mode == "bug-then-sleep") sleep(100);
  cudaFree(cell);
}

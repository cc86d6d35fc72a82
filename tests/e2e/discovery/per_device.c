// Speaks as a GoogleTest program does, with a test for each device. That of the second fails.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int count_devices(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  int count = 0;
  if (driver == NULL) return 0;
  ((int (*)(unsigned))dlsym(driver, "cuInit"))(0);
  ((int (*)(int*))dlsym(driver, "cuDeviceGetCount"))(&count);
  return count;
}

int main(int count, char** words) {
  if (count < 2 || strcmp(words[1], "--gtest_list_tests") != 0) return count > 1 && strstr(words[1], "Device1") != NULL;
  puts("Suite.\n  Plain");
  for (int device = 0; device < count_devices(); ++device) printf("  Device%d\n", device);
  return 0;
}
